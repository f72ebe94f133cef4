// A session of a language model, and the text that its KV cache holds.
#pragma once

#include "llm/tokenizer.h"
#include "runtime/session.h"

namespace headrace {

struct DecoderSizes {
  int64_t context_length = 0;
  int64_t vocabulary = 0;
  int64_t chunk = 0;  // the most tokens that one run reads
};

// Throws Error `file-kind` unless the program has a language model's entry points.
DecoderSizes decoder_sizes(const Program& program);

// A token's logits are the same bits however the text before it was read: from the cache, in chunks, or a
// token at a time. One thread uses a decoder at a time.
class DecoderSession {
 public:
  // Called before each run. Returns false to cancel.
  using GoesOn = FunctionRef<bool()>;
  // Gets dense float32 [count, vocabulary]: what the model expects after each of the tokens from `first` on.
  using LogitsListener = FunctionRef<void(int64_t first, const View& logits)>;

  // `adapter` has weights by the name of their slot. Throws as decoder_sizes and Session::bind do.
  DecoderSession(std::shared_ptr<const Executable> executable, int threads,
                 std::span<const NamedTensor> adapter = {});

  const DecoderSizes& sizes() const { return sizes_; }
  int threads() const { return session_.threads(); }

  // Keeps as much of the cache as `text` begins with, but for the last token, whose logits are not stored.
  // Returns how many tokens it kept. With no text it forgets everything.
  int64_t rewind_to(std::span<const Token> text);

  // Reads at least one more token, and returns the logits after the last, which hold until the next run. If
  // it is cancelled it returns none, and keeps what it has read. The observer sees the layers of `decode` for
  // one token, and of `prefill` for more. Throws Error `context-length` or `index-range`.
  std::span<const float> append(std::span<const Token> more, GoesOn goes_on = {}, Observer observer = {});

  // Forgets everything, and reads `text` a chunk at a time. Throws as append does.
  void score(std::span<const Token> text, LogitsListener listener);

 private:
  void check_tokens(std::span<const Token> more) const;
  const View& run(std::string_view entry, std::span<const Token> chunk, Observer observer);

  DecoderSizes sizes_;
  Session session_;
  std::vector<Token> tokens_;
};

}  // namespace headrace
