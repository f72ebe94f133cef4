// Small string helpers for the folders that may not use fmt.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace headrace {

// The shortest readable form, to six significant digits.
std::string number_text(double value);

// One part of `cat`. Messages are many and cold, so the work is kept out of line.
void append_text(std::string& text, std::string_view part);
template <class Part>
  requires(!std::is_convertible_v<Part, std::string_view>)
void append_text(std::string& text, const Part& part) {
  if constexpr (std::is_integral_v<Part>) {
    append_text(text, std::to_string(part));
  } else if constexpr (std::is_floating_point_v<Part>) {
    append_text(text, number_text(part));
  } else {
    append_text(text, to_string(part));
  }
}

// Joins strings, numbers and anything with a `to_string` overload.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  (append_text(text, parts), ...);
  return text;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : items) {
    text += cat(first ? std::string_view() : separator, item);
    first = false;
  }
  return text;
}

// "1 layer", "3 layers".
std::string count_of(int64_t count, std::string_view noun);

// Of ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

// Whether the byte is a later one of a character in UTF-8.
inline bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

// Escapes control characters and invalid UTF-8, so that a name from a file cannot drive a terminal.
std::string printable(std::string_view text);

// A user's name or path, printable and in backticks.
std::string ticked(std::string_view name);

// "`a`, `b` and 3 more".
std::string first_names(std::span<const std::string> names, size_t most);

// Appends the name unless it is there.
void add_once(std::vector<std::string>& names, const std::string& name);

// Up to `limit` candidates that `wanted` may be a misspelling or a part of, best first.
std::vector<std::string> near_matches(std::string_view wanted, std::span<const std::string> candidates,
                                      size_t limit = 3);

}  // namespace headrace
