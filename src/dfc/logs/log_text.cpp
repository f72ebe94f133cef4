#include "dfc/logs/log_text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

#include "dfc/logs/cleaning.h"

namespace headrace {
namespace {

constexpr size_t kAnchorSpacing = 64;
constexpr size_t kMostMessageLines = 12;
constexpr std::string_view kTracebackOpening = "Traceback (most recent call last)";

struct LevelMark {
  std::string_view text;
  LineKind kind;
};

// DFC's and HailoRT's own. They start a message wherever they are, since a progress bar leaves its line open.
constexpr std::array<LevelMark, 5> kOwnMarks = {{{"[info]", LineKind::info},
                                                 {"[debug]", LineKind::info},
                                                 {"[warning]", LineKind::warning},
                                                 {"[error]", LineKind::error},
                                                 {"[critical]", LineKind::error}}};

// Those of Python's logging, the model zoo and TensorFlow, which are near the start of a line.
constexpr std::array<LevelMark, 9> kOtherMarks = {{{"ERROR ", LineKind::error},
                                                   {"ERROR]", LineKind::error},
                                                   {"ERROR>", LineKind::error},
                                                   {"ERROR:", LineKind::error},
                                                   {"WARNING", LineKind::warning},
                                                   {"W tensorflow/", LineKind::warning},
                                                   {"W external/", LineKind::warning},
                                                   {"INFO", LineKind::info},
                                                   {"DEBUG", LineKind::info}}};

bool is_blank(char letter) { return letter == ' ' || letter == '\n'; }
char lowered(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter; }
bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// "ValueError: ...", or any class with its module, as in "hailo_sdk_client.BadInputsShape: ...".
bool names_exception(std::string_view line) {
  const auto is_in_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  const std::string_view name = line.substr(0, std::ranges::find_if_not(line, is_in_name) - line.begin());
  if (name.size() < line.size() && line[name.size()] != ':') return false;
  const size_t dot = name.rfind('.');
  return name.ends_with("Error") || name.ends_with("Exception") || name == "KeyboardInterrupt" ||
         (name.starts_with("hailo") && dot < name.size() - 1 && lowered(name[dot + 1]) != name[dot + 1]);
}

bool is_frame(std::string_view line) { return line.starts_with("File \"") || line.starts_with("File /"); }

// The `rich` package draws a traceback in a box, with a second bar after the number of each line of code.
bool is_boxed_code(std::string_view line) {
  constexpr std::string_view kBar = "\u2502";
  if (!line.starts_with(kBar)) return false;
  line.remove_prefix(kBar.size());
  return holds(line, ".py:") || line.find(kBar) != line.rfind(kBar);
}

// A notebook puts an arrow and a number before each line of code.
bool raises(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of("->0123456789 "), line.size()));
  return line.starts_with("raise ") || line.starts_with("except ") || line.starts_with("f\"");
}

std::optional<LineKind> stated_kind(std::string_view line) {
  for (const LevelMark& mark : kOwnMarks) {
    if (line.starts_with(mark.text)) return mark.kind;
  }
  if (names_exception(line)) return LineKind::exception;
  if (is_frame(line) || raises(line) || is_boxed_code(line) || holds(line, kTracebackOpening))
    return LineKind::code;
  for (const LevelMark& mark : kOtherMarks) {
    if (holds(line.substr(0, 32), mark.text)) return mark.kind;
  }
  if (holds(line, "Warning: ")) return LineKind::warning;
  if (line == "Killed" || holds(line, " Killed  ") || holds(line, ": error: ")) return LineKind::error;
  return std::nullopt;
}

// Where the next message starts in a line that has several.
size_t next_message(std::string_view line) {
  const bool is_traceback = line.starts_with(kTracebackOpening);
  for (size_t at = 1; at < line.size(); ++at) {
    if (is_traceback && line[at - 1] == ' ' && names_exception(line.substr(at))) return at;
    if (line[at] != '[' && line[at] != 'T') continue;
    const auto starts_here = [&](const LevelMark& mark) { return line.substr(at).starts_with(mark.text); };
    if (line.substr(at).starts_with(kTracebackOpening) || std::ranges::any_of(kOwnMarks, starts_here))
      return at;
  }
  return line.size();
}

}  // namespace

LogText::LogText(std::string_view utf8) {
  bool follows_gap = true;
  for (const CleanLine& line : clean_lines(utf8)) {
    std::string_view rest = line.text;
    const bool is_gap = std::ranges::all_of(rest, is_blank);
    while (!rest.empty()) {
      const size_t end = next_message(rest);
      add_line(rest.substr(0, end), line.number, follows_gap);
      rest.remove_prefix(end);
    }
    follows_gap = is_gap;
  }
  squeezed_.reserve(text_.size());
  for (size_t at = 0; at < text_.size(); ++at) {
    if (is_blank(text_[at])) continue;
    if (squeezed_.size() % kAnchorSpacing == 0) anchors_.push_back(at);
    squeezed_ += lowered(text_[at]);
  }
}

void LogText::add_line(std::string_view line, size_t number, bool follows_gap) {
  const size_t indent = line.find_first_not_of(' ');
  if (indent == std::string_view::npos) return;
  line = line.substr(indent, line.find_last_not_of(' ') + 1 - indent);
  const std::optional<LineKind> stated = stated_kind(line);
  LineKind kind = stated.value_or(LineKind::plain);
  if (!stated && !follows_gap && !lines_.empty()) {
    const LogLine& before = lines_.back();
    const bool goes_on = indent > 0 || lowered(line[0]) == line[0];
    if (indent > 0 && is_frame(text(before.span))) kind = LineKind::code;
    if (goes_on && before.kind == LineKind::warning && !holds(line, ": ")) kind = LineKind::warning;
  }
  lines_.push_back({{text_.size(), text_.size() + line.size()}, number, kind, stated || follows_gap});
  text_.append(line).push_back('\n');
}

const LogLine& LogText::line_at(size_t offset) const {
  return *std::ranges::partition_point(lines_, [&](const LogLine& line) { return line.span.end < offset; });
}

LogSpan LogText::message_at(size_t offset) const {
  const size_t index = &line_at(offset) - lines_.data();
  size_t first = index;
  size_t last = index;
  while (first > 0 && !lines_[first].opens_message && index - first < kMostMessageLines) --first;
  while (last + 1 < lines_.size() && !lines_[last + 1].opens_message && last - index < kMostMessageLines)
    ++last;
  return {lines_[first].span.begin, lines_[last].span.end};
}

size_t LogText::offset_of(size_t squeezed_offset) const {
  size_t at = anchors_[squeezed_offset / kAnchorSpacing];
  for (size_t left = squeezed_offset % kAnchorSpacing; left > 0;) left -= is_blank(text_[++at]) ? 0 : 1;
  return at;
}

std::vector<LogSpan> LogText::find(std::string_view phrases) const {
  std::vector<LogSpan> places;
  for (const std::string_view phrase : alternatives(phrases)) {
    const bool ends_word = phrase.ends_with('$');
    const std::string wanted = squeezed(phrase.substr(0, phrase.size() - (ends_word ? 1 : 0)));
    // memmem skips ahead by most of the phrase, where std::string::find tries each place.
    for (size_t at = 0; const void* found = memmem(squeezed_.data() + at, squeezed_.size() - at,
                                                   wanted.data(), wanted.size());) {
      const size_t begin = static_cast<const char*>(found) - squeezed_.data();
      at = begin + wanted.size();
      const LogSpan place = {offset_of(begin), offset_of(at - 1) + 1};
      if (!ends_word || std::isalpha(static_cast<unsigned char>(text_[place.end])) == 0)
        places.push_back(place);
    }
  }
  std::ranges::sort(places, {}, &LogSpan::begin);
  return places;
}

std::string squeezed(std::string_view text) {
  std::string letters;
  for (const char letter : text) {
    if (!is_blank(letter)) letters += lowered(letter);
  }
  return letters;
}

std::vector<std::string_view> alternatives(std::string_view list) {
  std::vector<std::string_view> items;
  while (!list.empty()) {
    items.push_back(list.substr(0, list.find('|')));
    list.remove_prefix(std::min(items.back().size() + 1, list.size()));
  }
  return items;
}

}  // namespace headrace
