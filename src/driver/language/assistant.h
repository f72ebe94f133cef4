// A language model that is ready to talk: the one API for the command line, Python and the server.
#pragma once

#include <map>
#include <mutex>

#include "base/reporter.h"
#include "driver/language/facts.h"
#include "driver/options.h"
#include "llm/chat_format.h"
#include "llm/generation.h"

namespace headrace {

class Executable;

struct AdapterSource {
  std::string name;
  std::string folder;  // as PEFT saves it
};

// With the name of its folder.
AdapterSource adapter_in(const std::string& folder);

// Reads `[NAME=]DIR`. Throws Error `usage` if either part is empty.
AdapterSource parse_adapter_source(const std::string& argument);

struct Request {
  std::vector<Message> messages;
  std::optional<std::string> raw_prompt;  // instead of messages: text to continue, with no chat format
  std::string adapter;                    // empty for the base model
  GenerationOptions generation;
  bool may_reason = true;  // false has a model that reasons aloud answer at once
};

// As `load`, but a Hugging Face folder is quantized in memory.
Program load_to_generate(const ModelSource& source, const Options& options, Reporter& reporter);

// Any number of threads may call it at once, and it generates for one at a time. A reply depends only on its
// request. The base model and each adapter keep a KV cache, so a chat's earlier turns are not read again.
class Assistant {
 public:
  // A reply that its caller takes a token at a time.
  struct Stream {
    std::shared_ptr<DecoderSession> decoder;
    Generation generation;
  };

  // From whatever load_to_generate takes. Throws Error `usage` for two adapters of one name.
  Assistant(const ModelSource& source, const Options& options, std::span<const AdapterSource> adapters,
            Reporter& reporter);
  // Throws Error `file-kind` unless it is a language model's.
  Assistant(std::shared_ptr<const Executable> executable, int threads);

  // These never wait for a generation.
  const LanguageFacts& facts() const { return facts_; }
  const ChatFormat& chat_format() const { return chat_format_; }
  std::string engine() const;                 // "avx2, 2 threads"
  std::vector<std::string> adapters() const;  // their names, in order
  // The tokens that the model would read. Throws the chat format's errors.
  std::vector<Token> prompt_of(const Request& request) const;
  // Throws Error `lora-name` for an adapter that is not loaded.
  void check_adapter(const std::string& name) const;
  // Throws what `generate` would for a bad request: Error `usage`, `context-length`, `lora-name`, and the
  // chat format's errors.
  void check(const Request& request) const;

  // It replaces any other of that name.
  void load_adapter(const AdapterSource& adapter, Reporter& reporter);

  // Any error of `check` comes before the listener's first call. The listener may throw, and may not
  // generate.
  Reply generate(const Request& request, TextListener listener = {});

  // The same in steps, between which others may generate. `begin` throws as `check` does.
  Stream begin(const Request& request) const;
  std::string advance(Stream& stream, FunctionRef<bool()> goes_on = {});

  // Drops the oldest turns, but no system message and not the last message, until the prompt leaves room for
  // `reply_tokens`. Returns how many messages it dropped.
  int64_t make_room(Request& request, int64_t reply_tokens) const;

  // float32 [tokens, vocabulary]: what the model expects after each token of a text.
  Tensor logits(std::span<const Token> tokens, const std::string& adapter);

 private:
  std::shared_ptr<DecoderSession> decoder_for(const std::string& adapter) const;

  std::shared_ptr<const Executable> executable_;
  int threads_;
  LanguageFacts facts_;
  Tokenizer tokenizer_;
  ChatFormat chat_format_;
  mutable std::mutex decoders_mutex_;
  std::map<std::string, std::shared_ptr<DecoderSession>> decoders_;  // by adapter
  std::mutex turn_mutex_;
};

}  // namespace headrace
