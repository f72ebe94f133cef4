// Text files as editors and downloads leave them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headrace {

// From UTF-8, with or without a byte order mark, or from UTF-16 with one.
std::string as_utf8(std::string_view bytes);

// The same, with "\n" for "\r\n" and for "\r".
std::string plain_text(std::string_view bytes);

// The same, and with spaces if all of its indentation begins with tabs, which YAML forbids. A mixture has no
// one meaning, and stays as it is. The no-break spaces and unseen marks of pasted text, which YAML would take
// as part of a key, are mended too.
std::string plain_yaml(std::string_view bytes);

// What a clone or a download leaves in place of the file that was wanted.
struct Placeholder {
  std::string what;  // "a web page"
  std::string help;
};
std::optional<Placeholder> placeholder_in(std::string_view bytes);

}  // namespace headrace
