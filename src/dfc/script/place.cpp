#include "dfc/script/place.h"

#include <algorithm>

namespace headrace {
namespace {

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
