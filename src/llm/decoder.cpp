#include "llm/decoder.h"

#include <algorithm>
#include <array>

namespace headrace {

DecoderSizes decoder_sizes(const Program& program) {
  const auto entry_point = [&](std::string_view name) -> const Function& {
    const auto found = std::ranges::find(program.functions, name, &Function::name);
    if (found != program.functions.end() && found->inputs.size() == 2 && found->outputs.size() == 1 &&
        !program.states.empty()) {
      const Type& logits = found->type(found->outputs[0].value);
      const Shape& tokens = found->type(found->inputs[0].value).shape;
      if (logits.dtype == DType::float32 && logits.shape.rank() == 2 && tokens.rank() == 1 && tokens[0] > 0)
        return *found;
    }
    throw Error("file-kind", cat(ticked(program.name), " is not a language model"),
                "give a Hugging Face folder, or the program that `headrace compile` made of one");
  };
  entry_point("decode");
  entry_point("score");
  const Function& prefill = entry_point("prefill");
  return {.context_length = program.states.front().type.shape.rows(),
          .vocabulary = prefill.type(prefill.outputs[0].value).shape[1],
          .chunk = prefill.type(prefill.inputs[0].value).shape[0]};
}

DecoderSession::DecoderSession(std::shared_ptr<const Executable> executable, int threads,
                               std::span<const NamedTensor> adapter)
    : sizes_(decoder_sizes(executable->program())), session_(std::move(executable), threads) {
  for (const auto& [slot, weights] : adapter) session_.bind(slot, weights);
}

// Attention reads no row of the cache beyond its own token's, so what is forgotten need not be cleared.
int64_t DecoderSession::rewind_to(std::span<const Token> text) {
  if (!text.empty()) text = text.first(text.size() - 1);
  tokens_.erase(std::ranges::mismatch(tokens_, text).in1, tokens_.end());
  return std::ssize(tokens_);
}

std::span<const float> DecoderSession::append(std::span<const Token> more, GoesOn goes_on,
                                              Observer observer) {
  ensure(!more.empty(), "there is no token to read");
  check_tokens(more);
  const std::string_view entry = more.size() == 1 ? "decode" : "prefill";
  std::span<const float> logits;
  while (!more.empty()) {
    if (goes_on && !goes_on()) return {};
    const size_t count = std::min<size_t>(more.size(), sizes_.chunk);
    const View& result = run(entry, more.first(count), observer);
    logits = {result.as<float>(), static_cast<size_t>(result.shape.elements())};
    more = more.subspan(count);
  }
  return logits;
}

void DecoderSession::score(std::span<const Token> text, LogitsListener listener) {
  tokens_.clear();
  check_tokens(text);
  for (int64_t first = 0; first < std::ssize(text); first += sizes_.chunk)
    listener(first, run("score", text.subspan(first, std::min(sizes_.chunk, std::ssize(text) - first)), {}));
}

void DecoderSession::check_tokens(std::span<const Token> more) const {
  if (const int64_t total = std::ssize(tokens_) + std::ssize(more); total > sizes_.context_length) {
    throw Error("context-length",
                cat("the text has ", total, " tokens, but the context holds ", sizes_.context_length),
                "shorten it, or compile with a larger --context-length");
  }
  for (const Token token : more) {
    if (token < 0 || token >= sizes_.vocabulary)
      throw Error("index-range",
                  cat("token ", token, " is not among the ", sizes_.vocabulary, " of the vocabulary"));
  }
}

const View& DecoderSession::run(std::string_view entry, std::span<const Token> chunk, Observer observer) {
  const int64_t position = std::ssize(tokens_);
  const std::array inputs = {View::dense(DType::int64, {std::ssize(chunk)}, chunk.data()),
                             View::dense(DType::int64, {}, &position)};
  const View& logits = session_.run(inputs, observer, entry).front();
  const Shape wanted = {entry == "score" ? std::ssize(chunk) : 1, sizes_.vocabulary};
  if (logits.shape != wanted) {
    throw Error("program-invalid",
                cat("the program is not valid: ", ticked(entry), " gives ", logits.shape, ", not ", wanted),
                "compile it again");
  }
  tokens_.insert(tokens_.end(), chunk.begin(), chunk.end());
  return logits;
}

}  // namespace headrace
