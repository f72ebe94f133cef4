#include "base/typed_character.h"

#include <algorithm>
#include <array>

#include "base/text.h"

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

}  // namespace headrace
