// Text to tokens and back, by byte-level BPE: docs/text.md.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace headrace {

struct Program;

// As a program's `tokens` input takes it.
using Token = int64_t;

// What becomes of the likes of "<|im_end|>" in a text.
enum class SpecialTokens : uint8_t { as_text, recognised };

// It never changes, so any number of threads may use it. Copies are cheap, and it outlives its program.
class Tokenizer {
 public:
  // Throws Error `file-kind` if the program has no tokenizer, and `program-invalid` if that is damaged.
  explicit Tokenizer(const Program& program);

  // Adds no begin token. Each byte that is not UTF-8 stands for itself.
  std::vector<Token> encode(std::string_view text, SpecialTokens special = SpecialTokens::as_text) const;
  // A text to continue, with no chat format: special tokens are recognised, and it has the begin token once.
  std::vector<Token> encode_prompt(std::string_view text) const;

  // They need not be whole characters. Empty for a token that the model has and the tokenizer does not.
  std::string_view bytes(Token token) const;
  // A reply does not show these. Qwen3's "<think>" is not one.
  bool is_special(Token token) const;
  // At most the model's vocabulary.
  int64_t size() const;

  // What the tokenizer puts before a text. Of the supported families, only Llama 3 has one.
  std::optional<Token> begin_token() const;
  // Whether it ends a reply, by generation_config.json, config.json or the chat format.
  bool is_end(Token token) const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace headrace
