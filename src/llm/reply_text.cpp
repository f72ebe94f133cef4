#include "llm/reply_text.h"

#include <algorithm>

#include "base/error.h"
#include "llm/unicode.h"

namespace headrace {
namespace {

struct CharacterStart {
  size_t length;  // that the first byte promises; 0 if no character begins with it
  size_t good;    // how many bytes are as they should be
};

// By table 3-7 of the Unicode standard.
CharacterStart character_at(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xc2 || lead > 0xf4) return {0, 1};
  CharacterStart start = {lead < 0xe0 ? 2U : lead < 0xf0 ? 3U : 4U, 1};
  int lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  int highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (; start.good < std::min(start.length, bytes.size()); ++start.good, lowest = 0x80, highest = 0xbf) {
    const auto byte = static_cast<unsigned char>(bytes[start.good]);
    if (byte < lowest || byte > highest) break;
  }
  return start;
}

}  // namespace

void check_stop_strings(const std::vector<std::string>& stops) {
  for (const std::string& stop : stops) {
    if (stop.empty()) throw Error("usage", "a stop string is empty, and would end every reply at once");
    if (valid_utf8_prefix(stop) != stop.size())
      throw Error("usage", cat("the stop string ", ticked(stop), " is not UTF-8"));
  }
}

std::string ReplyText::add(std::string_view bytes) {
  if (has_stopped_) return {};
  partial_ += bytes;
  take_characters(false);
  return release(false);
}

std::string ReplyText::finish() {
  if (has_stopped_) return {};
  take_characters(true);
  return release(true);
}

void ReplyText::take_characters(bool is_last) {
  std::string_view rest = partial_;
  while (!rest.empty()) {
    const auto [length, good] = character_at(rest);
    if (good < length && good == rest.size() && !is_last) break;
    held_ += good == length ? rest.substr(0, good) : "\uFFFD";
    rest.remove_prefix(good);
  }
  partial_.erase(0, partial_.size() - rest.size());
}

std::string ReplyText::release(bool is_last) {
  std::pair first_stop = {std::string::npos, std::string::npos};  // its end, and its start
  for (const std::string& stop : stops_) {
    if (const size_t start = held_.find(stop); start != std::string::npos)
      first_stop = std::min(first_stop, {start + stop.size(), start});
  }
  has_stopped_ = first_stop.second != std::string::npos;
  if (has_stopped_) return held_.substr(0, first_stop.second);

  size_t settled = is_last ? held_.size() : 0;
  while (settled < held_.size() && !begins_a_stop(std::string_view(held_).substr(settled))) ++settled;
  std::string piece = held_.substr(0, settled);
  held_.erase(0, settled);
  return piece;
}

bool ReplyText::begins_a_stop(std::string_view text) const {
  return std::ranges::any_of(stops_, [&](const std::string& stop) { return stop.starts_with(text); });
}

}  // namespace headrace
