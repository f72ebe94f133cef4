#include "base/text_file.h"

#include <strings.h>

#include <algorithm>
#include <cstdint>

#include "base/typed_character.h"

namespace headrace {
namespace {

void append_utf8(std::string& text, uint32_t point) {
  const int extra = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>(extra == 0 ? point : (0xFF80U >> extra) | (point >> (6 * extra)));
  for (int shift = 6 * (extra - 1); shift >= 0; shift -= 6)
    text += static_cast<char>(0x80 | ((point >> shift) & 0x3F));
}

bool is_one_of(char plain, std::string_view set) { return set.find(plain) != std::string_view::npos; }

// The bytes of the spaces that `text` begins with, of any kind.
size_t leading_spaces(std::string_view text) {
  size_t bytes = 0;
  while (first_character(text.substr(bytes)).plain == ' ') bytes += first_character(text.substr(bytes)).bytes;
  return bytes;
}

// The bytes of the quoted text that `text` begins with, if that ends on its line.
size_t leading_quotation(std::string_view text) {
  if (!is_one_of(text[0], "\"'")) return 0;
  const size_t end = text.find_first_of(std::string{text[0], '\n'}, 1);
  return end < text.size() && text[end] == text[0] ? end + 1 : 0;
}

// Mends the spaces around YAML's punctuation. Inside a name or a path, an odd space or a joiner may be meant,
// and stays.
std::string with_plain_spaces(std::string_view text) {
  const auto is_foreign = [](char plain) { return plain == TypedCharacter::kOther; };
  std::string result;
  bool is_before_value = true;
  for (char before = '\n'; !text.empty();) {
    const auto [plain, bytes] = first_character(text);
    const size_t spaces = leading_spaces(text);
    const size_t length = std::max({bytes, spaces, is_before_value ? leading_quotation(text) : 0});
    const char after = length < text.size() ? first_character(text.substr(length)).plain : '\n';
    if (spaces > 0 && (is_before_value || is_one_of(after, "\n:,]}#"))) {
      for (size_t at = 0; at < spaces; at += first_character(text.substr(at)).bytes) result += ' ';
    } else if (plain != TypedCharacter::kInvisible || (is_foreign(before) && is_foreign(after))) {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
    before = plain;
    if (!is_one_of(plain, " \t-") && plain != TypedCharacter::kInvisible)
      is_before_value = is_one_of(plain, "\n:,[{");
  }
  return result;
}

}  // namespace

std::string as_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  const bool little_endian = bytes.starts_with("\xFF\xFE");
  if (!little_endian && !bytes.starts_with("\xFE\xFF")) return std::string(bytes);
  const auto unit = [&](size_t at) {
    return uint32_t{static_cast<uint8_t>(bytes[at + (little_endian ? 1 : 0)])} << 8 |
           static_cast<uint8_t>(bytes[at + (little_endian ? 0 : 1)]);
  };
  std::string text;
  for (size_t at = 2; at + 1 < bytes.size(); at += 2) {
    uint32_t point = unit(at);
    if ((point & 0xFC00) == 0xD800 && at + 3 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00)
      point = 0x10000 + ((point & 0x3FF) << 10) + (unit(at += 2) & 0x3FF);
    append_utf8(text, point);
  }
  return text;
}

std::string plain_text(std::string_view bytes) {
  std::string text = as_utf8(bytes);
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return text;
}

std::string plain_yaml(std::string_view bytes) {
  const std::string text = with_plain_spaces(plain_text(bytes));
  std::string kept;
  std::string spaced;
  bool has_spaces = false;
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    // A tab is forbidden even before nothing, or before a comment.
    const size_t indent = line.find_first_not_of(" \t\n");
    if (indent == std::string_view::npos || line[indent] == '#') line = "\n";
    has_spaces = has_spaces || line[0] == ' ';
    const size_t tabs = line.find_first_not_of('\t');
    kept += line;
    spaced.append(2 * tabs, ' ').append(line.substr(tabs));
  }
  return has_spaces ? kept : spaced;
}

std::optional<Placeholder> placeholder_in(std::string_view bytes) {
  std::string start = as_utf8(bytes.substr(0, 1024));
  start.erase(0, start.find_first_not_of(" \t\r\n"));
  if (start.starts_with("version https://git-lfs"))
    return Placeholder{"a Git LFS pointer", "run `git lfs pull` to fetch the real file"};
  for (const std::string tag : {"<!doctype", "<html", "<head", "<!--", "<?xml"}) {
    if (::strncasecmp(start.c_str(), tag.c_str(), tag.size()) == 0)
      return Placeholder{"a web page", "download the file itself, not the page that shows it"};
  }
  return std::nullopt;
}

}  // namespace headrace
