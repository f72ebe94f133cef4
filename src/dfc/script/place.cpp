#include "dfc/script/place.h"

#include <algorithm>
#include <array>

namespace headrace {
namespace {

struct LookAlikes {
  char plain;
  std::string_view forms;         // in UTF-8
  std::string_view legacy_bytes;  // in Windows-1252
};

constexpr std::array<LookAlikes, 12> kLookAlikes = {{
    {' ', "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", "\xa0"},
    {'\n', "\u0085\u2028\u2029", ""},
    {'"', "\u201c\u201d\u201e\u00ab\u00bb\u2033\uff02", "\x93\x94\x84"},
    {'\'', "\u2018\u2019\u201a\u2032", "\x91\x92"},
    {'-', "\u2010\u2011\u2012\u2013\u2014\u2212", "\x96\x97"},
    {',', "\uff0c", ""},
    {'(', "\uff08", ""},
    {')', "\uff09", ""},
    {'[', "\uff3b\u3010", ""},
    {']', "\uff3d\u3011", ""},
    {'=', "\uff1d", ""},
    {TypedCharacter::kInvisible, "\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", ""},
}};

// A line may have tens of thousands of characters.
constexpr size_t kShownAround = 70;

// One string for each character that shows.
std::vector<std::string> shown_characters(std::string_view text) {
  std::vector<std::string> shown;
  while (!text.empty()) {
    const auto [plain, bytes] = first_character(text);
    const std::string_view raw = text.substr(0, bytes);
    if (plain != TypedCharacter::kInvisible)
      shown.emplace_back(plain == '\t' || plain == ' ' ? " " : printable(raw) == raw ? raw : "?");
    text.remove_prefix(bytes);
  }
  return shown;
}

size_t line_start(const TextPlace& place) {
  return place.text.substr(0, place.offset).find_last_of("\r\n") + 1;
}

std::vector<std::string> shown_before(const TextPlace& place) {
  return shown_characters(place.text.substr(0, place.offset).substr(line_start(place)));
}

}  // namespace

TypedCharacter first_character(std::string_view text) {
  if (text.empty()) return {};
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {text[0], 1};
  size_t bytes = 1;
  const size_t expected = lead < 0xC0 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  while (bytes < std::min(expected, text.size()) && continues_character(text[bytes])) ++bytes;
  for (const auto& [plain, forms, legacy_bytes] : kLookAlikes) {
    if ((bytes == 1 ? legacy_bytes : forms).find(text.substr(0, bytes)) != std::string_view::npos)
      return {plain, bytes};
  }
  return {TypedCharacter::kOther, bytes};
}

std::string TextPlace::position() const {
  int64_t line = 1;
  for (size_t at = 0; at < offset; ++at) {
    if (text[at] == '\n' || (text[at] == '\r' && text.substr(at, 2) != "\r\n")) ++line;
  }
  return cat(printable(file), ":", line, ":", shown_before(*this).size() + 1);
}

Diagnostic TextPlace::locate(Diagnostic diagnostic) const {
  const std::string_view rest = text.substr(offset, text.find_first_of("\r\n", offset) - offset);
  std::vector<std::string> before = shown_before(*this);
  std::vector<std::string> after = shown_characters(rest);
  if (before.size() > kShownAround) {
    before.erase(before.begin(), before.end() - kShownAround);
    std::fill_n(before.begin(), 3, ".");
  }
  if (after.size() > kShownAround) {
    after.resize(kShownAround);
    std::fill_n(after.rbegin(), 3, ".");
  }
  const size_t carets = std::clamp<size_t>(shown_characters(rest.substr(0, length)).size(), 1, kShownAround);
  diagnostic.details.insert(diagnostic.details.begin(),
                            {position(), cat("| ", join(before, ""), join(after, "")),
                             cat("| ", std::string(before.size(), ' '), std::string(carets, '^'))});
  return diagnostic;
}

Error TextPlace::error(std::string code, std::string message, std::string help) const {
  return Error(locate({.code = std::move(code), .message = std::move(message), .help = std::move(help)}));
}

std::string suggestion(std::string_view wanted, std::span<const std::string> candidates) {
  const std::vector<std::string> near = near_matches(wanted.substr(0, 200), candidates, 1);
  return near.empty() ? "" : cat("did you mean ", ticked(near[0]), "?");
}

}  // namespace headrace
