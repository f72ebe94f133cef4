#include "llm/generation.h"

#include <algorithm>
#include <chrono>

#include "llm/decoder.h"

namespace headrace {

void check_generation_options(const GenerationOptions& options) {
  check_sampling(options.sampling);
  check_stop_strings(options.stop);
  if (options.max_tokens && *options.max_tokens < 1)
    throw Error("usage",
                cat("the limit on a reply's tokens is ", *options.max_tokens, ", but must be 1 or more"));
}

Generation::Generation(Tokenizer tokenizer, std::vector<Token> prompt, int64_t context_length,
                       const GenerationOptions& options)
    : tokenizer_(std::move(tokenizer)),
      tokens_(std::move(prompt)),
      most_tokens_(
          std::min(options.max_tokens.value_or(context_length), context_length - std::ssize(tokens_))),
      sampler_(options.sampling, tokens_),
      text_(options.stop),
      reply_{.prompt_tokens = std::ssize(tokens_)} {
  check_generation_options(options);
  if (tokens_.empty()) throw Error("usage", "the prompt is empty, so there is nothing to continue");
  if (reply_.prompt_tokens >= context_length) {
    throw Error("context-length",
                cat("the prompt has ", reply_.prompt_tokens, " tokens, but the context holds ",
                    context_length, ", with the reply"),
                "shorten it, or compile with a larger --context-length");
  }
}

std::string Generation::step(DecoderSession& decoder, FunctionRef<bool()> goes_on) {
  if (is_over_) return {};
  const auto start = std::chrono::steady_clock::now();
  const bool reads_prompt = reply_.new_tokens == 0;
  const int64_t cached = decoder.rewind_to(tokens_);
  if (reads_prompt) reply_.cached_tokens = cached;
  const std::span<const float> logits = decoder.append(std::span(tokens_).subspan(cached), goes_on);
  if (logits.empty()) end(FinishReason::cancelled);
  std::string piece = logits.empty() ? "" : accept(sampler_.next(logits));
  reply_.text += piece;
  (reads_prompt ? reply_.prompt_seconds : reply_.generation_seconds) +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return piece;
}

const Reply& Generation::run(DecoderSession& decoder, TextListener listener) {
  while (!is_over_) {
    const std::string piece =
        step(decoder, [&] { return !listener || reply_.new_tokens > 0 || listener({}); });
    if (reply_.reason == FinishReason::cancelled) break;
    if (listener && !listener(piece) && !is_over_) end(FinishReason::cancelled);
  }
  return reply_;
}

std::string Generation::accept(Token token) {
  tokens_.push_back(token);
  const bool is_end = tokenizer_.is_end(token);
  const bool is_last = ++reply_.new_tokens == most_tokens_;
  std::string piece = is_end || tokenizer_.is_special(token) ? "" : text_.add(tokenizer_.bytes(token));
  if (is_end || is_last) piece += text_.finish();
  if (is_end || text_.has_stopped()) {
    end(FinishReason::stop);
  } else if (is_last) {
    end(FinishReason::length);
  }
  return piece;
}

void Generation::end(FinishReason reason) {
  reply_.reason = reason;
  is_over_ = true;
}

}  // namespace headrace
