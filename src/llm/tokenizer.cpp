#include "llm/tokenizer.h"

#include <algorithm>
#include <bitset>
#include <set>

#include "base/function_ref.h"
#include "llm/byte_pairs.h"
#include "llm/unicode.h"
#include "llm/words.h"
#include "program/program.h"

namespace headrace {

// The added tokens that are looked for at one step: before normalization, or after it.
class AddedTokens {
 public:
  AddedTokens(const StoredTokenizer& stored, bool is_normalized) {
    for (const AddedToken& added : stored.added) {
      if (added.is_normalized != is_normalized) continue;
      const std::string text = is_normalized && stored.composes ? to_nfc(added.text) : added.text;
      first_bytes_.set(static_cast<uint8_t>(text[0]));
      lengths_.insert(text.size());
      by_text_.emplace(text, added);
    }
  }

  // Takes the leftmost and then the longest. What lies between them goes to `encode_rest`.
  void encode(std::string_view text, SpecialTokens special, std::vector<Token>& tokens,
              FunctionRef<void(std::string_view)> encode_rest) const {
    size_t done = 0;
    for (size_t at = 0; at < text.size();) {
      const auto [added, length] = opening(text.substr(at));
      if (added != nullptr && (!added->is_special || special == SpecialTokens::recognised)) {
        if (at > done) encode_rest(text.substr(done, at - done));
        tokens.push_back(added->token);
        done = at + length;
      }
      at += length;
    }
    if (done < text.size()) encode_rest(text.substr(done));
  }

 private:
  std::pair<const AddedToken*, size_t> opening(std::string_view text) const {
    if (!first_bytes_[static_cast<uint8_t>(text[0])]) return {nullptr, 1};
    for (const size_t length : lengths_) {
      const auto found = by_text_.find(std::string(text.substr(0, length)));
      if (found != by_text_.end()) return {&found->second, found->first.size()};
    }
    return {nullptr, 1};
  }

  std::bitset<256> first_bytes_;
  std::set<size_t, std::greater<>> lengths_;
  std::unordered_map<std::string, AddedToken> by_text_;
};

namespace {

void check_against_logits(const Program& program, int64_t tokens) {
  if (program.functions.empty()) return;  // calibration needs the tokenizer before there are any
  const Function& main = program.main();
  for (const auto& output : main.outputs) {
    const Shape& logits = main.values[output.value].type.shape;
    if (logits.rank() == 0 || logits.channels() < tokens)
      throw damaged_tokenizer(cat(tokens, " tokens, for logits of shape ", logits));
  }
}

}  // namespace

struct Tokenizer::Parts {
  explicit Parts(const StoredTokenizer& stored)
      : pairs(stored),
        cutter(stored.word_rules),
        added_as_written(stored, false),
        added_as_normalized(stored, true),
        composes(stored.composes),
        begin(stored.begin_token),
        ends(stored.end_tokens.begin(), stored.end_tokens.end()) {
    if (begin && !pairs.has(*begin)) throw damaged_tokenizer(cat("the begin token ", *begin));
  }

  BytePairs pairs;  // first, since it checks the added tokens
  WordCutter cutter;
  AddedTokens added_as_written;
  AddedTokens added_as_normalized;
  bool composes;
  std::optional<Token> begin;
  std::vector<Token> ends;
};

Tokenizer::Tokenizer(const Program& program)
    : parts_(std::make_shared<const Parts>(stored_tokenizer(program))) {
  check_against_logits(program, size());
}

std::vector<Token> Tokenizer::encode(std::string_view text, SpecialTokens special) const {
  std::vector<Token> tokens;
  const auto encode_words = [&](std::string_view part) {
    for (const std::string_view word : parts_->cutter.words(part)) parts_->pairs.encode(word, tokens);
  };
  parts_->added_as_written.encode(text, special, tokens, [&](std::string_view part) {
    const std::string normal = parts_->composes ? to_nfc(part) : std::string(part);
    parts_->added_as_normalized.encode(normal, special, tokens, encode_words);
  });
  return tokens;
}

std::vector<Token> Tokenizer::encode_prompt(std::string_view text) const {
  std::vector<Token> tokens = encode(text, SpecialTokens::recognised);
  if (const std::optional<Token> begin = parts_->begin; begin && (tokens.empty() || tokens[0] != *begin))
    tokens.insert(tokens.begin(), *begin);
  return tokens;
}

std::string_view Tokenizer::bytes(Token token) const { return parts_->pairs.bytes(token); }

bool Tokenizer::is_special(Token token) const { return parts_->pairs.is_special(token); }

int64_t Tokenizer::size() const { return parts_->pairs.size(); }

std::optional<Token> Tokenizer::begin_token() const { return parts_->begin; }

bool Tokenizer::is_end(Token token) const {
  return std::find(parts_->ends.begin(), parts_->ends.end(), token) != parts_->ends.end();
}

}  // namespace headrace
