#include "dfc/logs/reading.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "dfc/logs/layer_table.h"
#include "dfc/logs/shift_delta.h"
#include "dfc/script/call.h"

namespace headrace {
namespace {

// A failing mapper repeats itself thousands of times, and a line can be megabytes long.
constexpr size_t kMostPlaces = 512;
constexpr size_t kReachBefore = 240;
constexpr size_t kReachAfter = 1200;
constexpr size_t kLongestTraceback = 1 << 15;
constexpr size_t kLongestQuote = 300;

// What DFC says once a stage is done.
constexpr std::array<std::pair<DfcStage, std::string_view>, 3> kMilestones = {
    {{DfcStage::parse, "Translation completed"},
     {DfcStage::optimize, "Model Optimization is done"},
     {DfcStage::compile, "Successful Compilation|HEF file written to|Saved HEF to"}}};

class LogReader {
 public:
  explicit LogReader(const LogText& log) : log_(log) {
    for (const auto& [stage, phrases] : kMilestones) {
      for (const LogSpan& place : log.find(phrases)) {
        const LogLine& line = log.line_at(place.begin);
        if (line.kind == LineKind::info || line.kind == LineKind::plain) passed_[stage] = place.begin;
      }
    }
  }

  LogReading read() {
    for (const Symptom& symptom : known_symptoms()) look_for(symptom);
    drop_consequences();
    look_for_unknown_error();
    std::ranges::sort(reading_.sightings, {}, [](const Sighting& sighting) {
      return std::tuple(-static_cast<int>(sighting.severity), sighting.line, sighting.symptom);
    });
    if (!passed_.empty())
      reading_.last_passed =
          std::ranges::max_element(passed_, {}, [](const auto& entry) { return entry.second; })->first;
    return std::move(reading_);
  }

 private:
  // Whether DFC went on to finish that stage, or a later one.
  bool is_overcome(DfcStage stage, size_t offset) const {
    return std::any_of(passed_.lower_bound(stage), passed_.end(),
                       [&](const auto& entry) { return entry.second > offset; });
  }

  bool counts_at(const Symptom& symptom, LogSpan place) const {
    const LogLine& line = log_.line_at(place.begin);
    if (line.kind == LineKind::info || line.kind == LineKind::code) return false;
    const LogLine& opening = log_.line_at(log_.message_at(place.begin).begin);
    switch (symptom.lines) {
      case Symptom::Lines::unmarked_or_errors: return line.kind != LineKind::warning;
      case Symptom::Lines::errors: return opening.states_failure();
      case Symptom::Lines::warnings: return line.kind == LineKind::warning;
      case Symptom::Lines::any: return true;
    }
    return false;
  }

  // The exceptions that no symptom has claimed, whose tracebacks have one of the frames.
  std::vector<LogSpan> exceptions_through(std::string_view frames) const {
    const std::vector<LogSpan> mentions = log_.find(frames);
    std::vector<LogSpan> places;
    size_t traceback = 0;
    for (const LogLine& line : log_.lines()) {
      if (line.kind == LineKind::exception && !is_explained(line)) {
        const size_t start =
            std::max(traceback, line.span.begin - std::min(line.span.begin, kLongestTraceback));
        const auto mention = std::ranges::lower_bound(mentions, start, {}, &LogSpan::begin);
        if (mention != mentions.end() && mention->begin < line.span.end) places.push_back(line.span);
      }
      if (line.kind != LineKind::plain && line.kind != LineKind::code) traceback = line.span.end;
    }
    return places;
  }

  // Whether some symptom was seen in the message that this line opens.
  bool is_explained(const LogLine& line) const {
    const auto claim = claims_.lower_bound(line.span.begin);
    return claim != claims_.end() && claim->first < log_.message_at(line.span.begin).end;
  }

  // A line can match several symptoms, as `UnsupportedOperationError in op q: QuantizeLinear operation is
  // unsupported` does. Only a line that was run together has room for two errors.
  bool is_claimed(const Symptom& symptom, LogSpan place) const {
    const LogSpan line = log_.line_at(place.begin).span;
    const size_t from = std::max(line.begin, place.begin - std::min(place.begin, kReachBefore));
    const size_t to = std::min(line.end, place.end + kReachBefore);
    for (auto claim = claims_.lower_bound(from); claim != claims_.end() && claim->first < to; ++claim) {
      const bool is_same_kind = claim->second->stage == symptom.stage && symptom.stage != DfcStage::compile;
      if (claim->second != &symptom && (is_same_kind || claim->first == place.begin)) return true;
    }
    return false;
  }

  // The message round a place, as far as it is worth reading.
  LogSpan passage_at(LogSpan place) const {
    return {std::max(log_.message_at(place.begin).begin, place.begin - std::min(place.begin, kReachBefore)),
            std::min(log_.message_at(place.end - 1).end, place.end + kReachAfter)};
  }

  std::vector<std::string> blamed_layers(const Symptom& symptom, LogSpan place) const {
    LogSpan passage = passage_at(place);
    if (symptom.layers == Symptom::Layers::none) return {};
    if (symptom.layers == Symptom::Layers::after) passage.begin = place.begin;
    if (symptom.layers == Symptom::Layers::before) {
      // The mapper names a layer on one line and its fault on the next, and a forum may space them out.
      const LogLine& opening = log_.line_at(passage.begin);
      if (opening.span.begin == place.begin && place.begin > 0) {
        const LogLine& before = log_.line_at(place.begin - 1);
        if (log_.text(before.span).ends_with(':')) passage.begin = before.span.begin;
      }
      passage.end = place.begin;
    }
    std::vector<std::string> layers = layers_named_in(log_.text(passage));
    if (symptom.layers != Symptom::Layers::before) return layers;
    if (!layers.empty()) return {layers.back()};
    // Someone who retells the message may put the layer after it.
    const size_t end = std::min(log_.line_at(place.end - 1).span.end, place.end + kReachBefore);
    layers = layers_named_in(log_.text({place.end, end}));
    layers.resize(std::min<size_t>(layers.size(), 1));
    return layers;
  }

  // The parser says "SomeError in op NODE: why", and later stages "(translated from NODE)".
  std::optional<std::string> blamed_node(LogSpan place) const {
    const LogSpan line = log_.line_at(place.begin).span;
    std::string text(log_.text(passage_at(place)));
    std::ranges::replace(text, '\n', ' ');
    const size_t here = place.begin - passage_at(place).begin;
    const size_t line_start = here - std::min(here, place.begin - line.begin);
    constexpr std::string_view kInOp = "Error in op ";
    constexpr std::string_view kFrom = "(translated from ";
    size_t at = text.find(kInOp, here);
    if (at == std::string::npos || at > text.find(' ', here)) at = text.rfind(kInOp, here);
    if (at != std::string::npos && at >= line_start) {
      at += kInOp.size();
      return text.substr(at, text.find(": ", at) - at);
    }
    if (at = text.find(kFrom, here); at == std::string::npos) return std::nullopt;
    at += kFrom.size();
    return text.substr(at, text.find_first_of(",)", at) - at);
  }

  std::string quote_at(LogSpan place) const {
    const LogLine& line = log_.line_at(place.begin);
    size_t begin = line.span.begin;
    if (begin > 0 && !line.opens_message && log_.text().substr(0, begin).ends_with(":\n"))
      begin = log_.line_at(begin - 1).span.begin;
    const size_t line_end = log_.line_at(place.end - 1).span.end;
    LogSpan shown = {std::max(begin, place.begin - std::min(place.begin, kLongestQuote / 2)), line_end};
    shown.end = std::min(line_end, shown.begin + kLongestQuote);
    while (shown.begin < shown.end && continues_character(log_.text()[shown.begin])) ++shown.begin;
    while (shown.begin < shown.end && continues_character(log_.text()[shown.end])) --shown.end;
    std::string quote =
        cat(shown.begin > begin ? "..." : "", log_.text(shown), shown.end < line_end ? "..." : "");
    std::ranges::replace(quote, '\n', ' ');
    return quote;
  }

  std::vector<LogSpan> places_of(const Symptom& symptom) const {
    std::vector<LogSpan> places = log_.find(symptom.phrases);
    if (!symptom.frames.empty()) std::ranges::copy(exceptions_through(symptom.frames), back_inserter(places));
    if (places.empty() || (!symptom.log_has.empty() && log_.find(symptom.log_has).empty())) return {};
    if (!log_.find(symptom.log_lacks).empty()) return {};
    std::erase_if(places, [&](LogSpan place) { return !counts_at(symptom, place); });
    std::ranges::sort(places, {}, &LogSpan::begin);
    if (places.size() > kMostPlaces) places.erase(places.begin(), places.end() - kMostPlaces);
    std::erase_if(places, [&](LogSpan place) {
      if (is_claimed(symptom, place)) return true;
      if (symptom.layer_prefix.empty()) return false;
      const std::vector<std::string> layers = blamed_layers(symptom, place);
      return layers.empty() || !without_scope(layers[0]).starts_with(symptom.layer_prefix);
    });
    return places;
  }

  void look_for(const Symptom& symptom) {
    std::vector<LogSpan> places = places_of(symptom);
    if (places.empty()) return;
    for (const LogSpan& place : places) claims_[place.begin] = &symptom;

    const auto is_past = [&](LogSpan place) { return is_overcome(symptom.stage, place.begin); };
    const Severity severity = symptom.lines >= Symptom::Lines::warnings ? Severity::warning
                              : is_past(places.back())                  ? Severity::note
                                                                        : Severity::error;
    if (severity == Severity::error) std::erase_if(places, is_past);
    Sighting sighting = {&symptom, severity, log_.line_at(places.back().begin).number,
                         quote_at(places.back())};
    std::map<std::string, std::string> script_lines;
    for (const LogSpan& place : places) {
      const std::vector<std::string> layers = blamed_layers(symptom, place);
      for (const std::string& layer : layers) add_once(sighting.layers, layer);
      if (const std::optional<std::string> node = blamed_node(place)) add_once(sighting.onnx_nodes, *node);
      if (symptom.code != kShiftDeltaCode || layers.empty()) continue;
      const std::string_view rest = log_.text().substr(place.end, kReachAfter);
      if (const auto line = shift_delta_line(layers[0], rest.substr(0, rest.find("shift delta"))))
        script_lines[layers[0]] = *line;
    }
    for (const auto& entry : script_lines) sighting.script_lines.push_back(entry.second);
    reading_.sightings.push_back(std::move(sighting));
  }

  void drop_consequences() {
    std::set<std::string_view> overridden;
    bool has_clear_error = false;
    for (const Sighting& sighting : reading_.sightings) {
      if (sighting.severity != Severity::error) continue;
      for (const std::string_view code : alternatives(sighting.symptom->overrides)) overridden.insert(code);
      has_clear_error = has_clear_error || !sighting.symptom->is_vague;
    }
    // Of the vague ones, the first in the table says the most.
    bool is_enough = has_clear_error;
    std::vector<Sighting> kept;
    for (Sighting& sighting : reading_.sightings) {
      const Symptom& symptom = *sighting.symptom;
      const bool is_error = sighting.severity == Severity::error;
      if (overridden.contains(symptom.code) || (symptom.is_vague && (is_enough || !is_error))) continue;
      is_enough = is_enough || is_error;
      kept.push_back(std::move(sighting));
    }
    reading_.sightings = std::move(kept);
  }

  // After a known error, further `[error]` lines only follow from it, but another exception is news.
  void look_for_unknown_error() {
    const bool has_error = std::ranges::count(reading_.sightings, Severity::error, &Sighting::severity) > 0;
    const LogLine* found = nullptr;
    for (const LogLine& line : log_.lines()) {
      if (!line.states_failure() || is_overcome(DfcStage::setup, line.span.begin)) continue;
      if (is_explained(line)) {
        if (line.kind == LineKind::exception) found = nullptr;
      } else if (line.kind == LineKind::exception) {
        if (!has_error || !only_passes_on(line)) found = &line;
      } else if (!has_error && found == nullptr) {
        found = &line;
      }
    }
    if (found == nullptr) return;
    Sighting sighting = {&unknown_symptom(), Severity::error, found->number, quote_at(found->span)};
    for (const std::string& layer :
         layers_named_in(log_.text(passage_at(found->span)).substr(0, kReachAfter)))
      add_once(sighting.layers, layer);
    reading_.sightings.push_back(std::move(sighting));
  }

  // Whether an exception only tells of one before it, as from a child process.
  bool only_passes_on(const LogLine& line) const {
    const std::string_view text = log_.text(line.span).substr(0, kReachBefore);
    return std::ranges::any_of(
        alternatives("Subprocess|subprocess|ParsingWithRecommendation|RuntimeError"),
        [&](std::string_view name) { return text.find(name) != std::string_view::npos; });
  }

  const LogText& log_;
  std::map<DfcStage, size_t> passed_;        // where the log last says that a stage is done
  std::map<size_t, const Symptom*> claims_;  // by where the phrase starts
  LogReading reading_;
};

}  // namespace

LogReading read_log(const LogText& log) { return LogReader(log).read(); }

}  // namespace headrace
