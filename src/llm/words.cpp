#include "llm/words.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <limits>

#include "llm/unicode.h"

namespace headrace {
namespace {

// As tokenizer.json spells it.
std::string pattern_of(WordRule rule) {
  if (rule == WordRule::each_digit) return R"(\p{N})";
  if (rule == WordRule::digit_runs) return R"(\p{N}+)";
  if (rule == WordRule::gpt2)
    return R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  return cat(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})",
             rule == WordRule::llama3 ? "{1,3}" : "",
             R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)");
}

// PCRE2 counts U+180E as white space, and Unicode does not.
std::string with_unicode_spaces(std::string pattern) {
  const auto replace = [&](std::string_view from, const std::string& to) {
    for (size_t at = pattern.find(from); at != std::string::npos; at = pattern.find(from))
      pattern.replace(at, from.size(), to);
  };
  const std::string spaces = R"(\t-\r\x{85}\p{Z})";
  replace(R"([^\s)", "[^" + spaces);
  replace(R"(\s)", "[" + spaces + "]");
  replace(R"(\S)", "[^" + spaces + "]");
  return pattern;
}

template <class T>
std::shared_ptr<T> owned_by_pcre(T* object, void (*release)(T*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

}  // namespace

class WordCutter::Pattern {
 public:
  explicit Pattern(WordRule rule)
      : limits_(owned_by_pcre(pcre2_match_context_create(nullptr), pcre2_match_context_free)) {
    const std::string pattern = with_unicode_spaces(pattern_of(rule));
    int fault = 0;
    PCRE2_SIZE place = 0;
    pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.c_str()), pattern.size(),
                                     PCRE2_UTF | PCRE2_UCP, &fault, &place, nullptr);
    ensure(code != nullptr, "PCRE2 refuses the pattern ", rule, " with error ", fault);
    code_ = owned_by_pcre(code, pcre2_code_free);
    // Where this fails, matching is only slower.
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    // The patterns take linear time, so a long word must not count as a runaway.
    pcre2_set_match_limit(limits_.get(), std::numeric_limits<uint32_t>::max());
  }

  // Into the matches, and what lies between them.
  std::vector<std::string_view> cut(const std::vector<std::string_view>& texts) const {
    const auto match = owned_by_pcre(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
    std::vector<std::string_view> words;
    for (std::string_view text : texts) {
      while (text.size() > 1) {  // so a byte that is not UTF-8 never reaches the library
        const int found = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(&text.front()), text.size(),
                                      0, PCRE2_NO_UTF_CHECK, match.get(), limits_.get());
        if (found == PCRE2_ERROR_NOMATCH) break;
        ensure(found > 0, "PCRE2 failed with error ", found);
        if (bounds[0] > 0) words.push_back(text.substr(0, bounds[0]));
        words.push_back(text.substr(bounds[0], bounds[1] - bounds[0]));
        text.remove_prefix(bounds[1]);
      }
      if (!text.empty()) words.push_back(text);
    }
    return words;
  }

 private:
  std::shared_ptr<pcre2_match_context> limits_;
  std::shared_ptr<pcre2_code> code_;
};

std::optional<WordRule> word_rule_of(std::string_view pattern) {
  for (size_t index = 0; index < enum_count<WordRule>(); ++index) {
    if (const auto rule = static_cast<WordRule>(index); pattern_of(rule) == pattern) return rule;
  }
  return std::nullopt;
}

WordCutter::WordCutter(std::span<const WordRule> rules) {
  if (rules.size() > kMostRules) throw damaged_tokenizer(cat(rules.size(), " rules for words"));
  for (const WordRule rule : rules) patterns_.push_back(std::make_shared<const Pattern>(rule));
}

std::vector<std::string_view> WordCutter::words(std::string_view text) const {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    words.push_back(text.substr(0, std::max<size_t>(valid_utf8_prefix(text), 1)));
    text.remove_prefix(words.back().size());
  }
  for (const auto& pattern : patterns_) words = pattern->cut(words);
  return words;
}

}  // namespace headrace
