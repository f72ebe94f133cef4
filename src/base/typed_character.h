#pragma once

#include <string_view>

namespace headrace {

// A character as its author meant it. Web pages and word processors swap quotes, dashes and spaces for others
// that look alike, and add some that do not show.
struct TypedCharacter {
  static constexpr char kInvisible = '\x7f';
  static constexpr char kOther = '\x80';

  char plain = 0;  // ASCII, or one of the above
  size_t bytes = 0;
};

// The first of `text`, which has no bytes if that is empty.
TypedCharacter first_character(std::string_view text);

}  // namespace headrace
