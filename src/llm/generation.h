// The generation loop: read the prompt in chunks, then draw a token at a time.
#pragma once

#include "base/fields.h"
#include "base/function_ref.h"
#include "llm/reply_text.h"
#include "llm/sampler.h"

namespace headrace {

class DecoderSession;

// At an end token or a stop string; at the token limit or the end of the context; at the caller's wish.
HEADRACE_ENUM(FinishReason, stop, length, cancelled)

struct GenerationOptions {
  Sampling sampling;
  std::vector<std::string> stop;      // the reply ends before the first of these
  std::optional<int64_t> max_tokens;  // by default, as many as the context has room for
};

struct Reply {
  std::string text;  // valid UTF-8: all that the listener was given
  FinishReason reason = FinishReason::stop;
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;  // of the prompt, which did not have to be read again
  int64_t new_tokens = 0;     // with the end token, if there was one
  double prompt_seconds = 0;  // until the first new token
  double generation_seconds = 0;
};

// Gets the reply in pieces of whole characters, and returns false to cancel. It is called at least once for
// each token and each chunk of the prompt, so a piece may be empty.
using TextListener = FunctionRef<bool(std::string_view text)>;

// Throws Error `usage` for a setting out of range.
void check_generation_options(const GenerationOptions& options);

// One reply in the making. It holds its own text, so the decoder may read others between its steps.
class Generation {
 public:
  // Throws Error `usage` for a bad setting or an empty prompt, and `context-length` unless the context has
  // room for the prompt and one token more.
  Generation(Tokenizer tokenizer, std::vector<Token> prompt, int64_t context_length,
             const GenerationOptions& options);

  bool is_over() const { return is_over_; }

  // Reads what the decoder lacks of the text, draws a token, and returns the characters that this settles.
  // `goes_on` is asked before each run of the model, and may cancel the reply.
  std::string step(DecoderSession& decoder, FunctionRef<bool()> goes_on = {});

  // Steps until it is over.
  const Reply& run(DecoderSession& decoder, TextListener listener);

 private:
  std::string accept(Token token);
  void end(FinishReason reason);

  Tokenizer tokenizer_;
  std::vector<Token> tokens_;  // the prompt, and the reply so far
  int64_t most_tokens_;
  Sampler sampler_;
  ReplyText text_;
  Reply reply_;
  bool is_over_ = false;
};

}  // namespace headrace
