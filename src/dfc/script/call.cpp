#include "dfc/script/call.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>

namespace headrace {
namespace {

// Quotes around it do no harm.
std::optional<double> number_in(const ScriptValue& value) {
  if (value.kind == ScriptValue::Kind::glob) return std::nullopt;
  const std::string_view text = std::string_view(value.text).substr(value.text.starts_with('+') ? 1 : 0);
  double number = 0;
  const auto [stop, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool fits = std::abs(number) <= std::numeric_limits<float>::max();
  return fault == std::errc() && stop == text.data() + text.size() && fits ? std::optional(number)
                                                                           : std::nullopt;
}

}  // namespace

std::vector<std::string> words_of(std::string_view list) {
  std::vector<std::string> words;
  for (size_t at = 0; (at = list.find_first_not_of(", ", at)) != std::string_view::npos;)
    at += words.emplace_back(list.substr(at, list.find(',', at) - at)).size();
  return words;
}

std::string without_scope(const std::string& name) {
  return name.starts_with('/') ? name : name.substr(name.find('/') + 1);
}

bool GivenValue::is(std::string_view word) const { return lower_case(value_->text) == lower_case(word); }

double GivenValue::number() const {
  const std::optional<double> number = number_in(*value_);
  if (!number) throw must_be("a number");
  return *number;
}

double GivenValue::number(double lowest, double highest) const {
  const std::optional<double> number = number_in(*value_);
  if (!number || *number < lowest || *number > highest)
    throw must_be(cat("a number from ", lowest, " to ", highest));
  return *number;
}

int64_t GivenValue::integer(int64_t lowest, int64_t highest) const {
  const std::optional<double> number = number_in(*value_);
  if (!number || *number != std::floor(*number) || *number < static_cast<double>(lowest) ||
      *number > static_cast<double>(highest))
    throw must_be(cat("a whole number from ", lowest, " to ", highest));
  return static_cast<int64_t>(*number);
}

std::string GivenValue::choice(std::string_view choices) const {
  const std::vector<std::string> words = words_of(choices);
  const auto found = std::ranges::find_if(words, [this](const std::string& word) { return is(word); });
  if (found == words.end()) throw must_be(cat("one of ", choices), suggestion(value_->text, words));
  return *found;
}

std::optional<bool> GivenValue::policy() const {
  if (is("true") || is("false")) return is("true");
  return choice("enabled, disabled, allowed") == "allowed" ? std::nullopt : std::optional(is("enabled"));
}

std::vector<GivenValue> GivenValue::items() const {
  if (!is_list()) return {*this};
  std::vector<GivenValue> items;
  for (const ScriptValue& item : value_->items) items.emplace_back(name_, item);
  return items;
}

std::vector<float> GivenValue::numbers() const {
  std::vector<float> numbers;
  for (const GivenValue& item : items()) numbers.push_back(static_cast<float>(item.number()));
  if (numbers.empty()) throw must_be("a list of numbers");
  return numbers;
}

Error GivenValue::must_be(std::string_view what, std::string help) const {
  const std::string_view typed = place().text.substr(place().offset, std::min<size_t>(place().length, 80));
  return place().error("script-argument", cat(ticked(name_), " must be ", what, ", not ", ticked(typed)),
                       std::move(help));
}

ScriptCall::ScriptCall(std::string_view title, const TextPlace& place,
                       std::span<const ScriptArgument> arguments, std::span<const ScriptValue> targets)
    : title_(title), place_(place), targets_(targets) {
  for (const ScriptArgument& argument : arguments) {
    if (!argument.keyword) {
      unread_.push_back(&argument.value);
    } else if (keyword(argument.keyword->text)) {
      throw argument.keyword->place.error(
          "script-argument", cat(ticked(argument.keyword->text), " is given twice"), "keep one of them");
    } else {
      keywords_.push_back(&argument);
    }
  }
  std::ranges::reverse(unread_);
}

std::string ScriptCall::target(size_t index) const {
  return index < targets_.size() ? without_scope(targets_[index].text) : "";
}

std::optional<GivenValue> ScriptCall::keyword(std::string_view name) const {
  for (const ScriptArgument* argument : keywords_) {
    if (argument->keyword->text == name) return GivenValue(argument->keyword->text, argument->value);
  }
  return std::nullopt;
}

std::optional<GivenValue> ScriptCall::optional(std::string_view name) {
  if (const auto given = keyword(name); given || unread_.empty()) return given;
  const GivenValue next(name, *unread_.back());
  unread_.pop_back();
  return next;
}

GivenValue ScriptCall::required(std::string_view name) {
  const std::optional<GivenValue> given = optional(name);
  if (!given) throw missing(name);
  return *given;
}

std::optional<GivenValue> ScriptCall::optional_before(std::string_view name, std::string_view next) {
  return keyword(next) || unread_.size() > 1 ? optional(name) : keyword(name);
}

void ScriptCall::check_keywords(const std::vector<std::string>& known, Reporter& reporter) const {
  for (const ScriptArgument* argument : keywords_) {
    const ScriptValue& key = *argument->keyword;
    if (std::ranges::count(known, key.text) > 0) continue;
    if (const std::string near = suggestion(key.text, known); !near.empty())
      throw key.place.error("script-argument", cat(ticked(title_), " has no setting ", ticked(key.text)),
                            near);
    PlacedReporter(key.place, reporter)
        .warn(
            "script-unknown",
            cat("headrace knows no setting ", ticked(key.text), " of ", ticked(title_), ", so it is skipped"),
            "docs/migration.md lists those that take effect");
  }
}

Error ScriptCall::missing(std::string_view name) const {
  return place().error("script-argument", cat(ticked(title_), " needs ", ticked(name)),
                       "docs/migration.md shows each command's arguments");
}

void ScriptCall::expect_no_more_values() const {
  if (unread_.empty()) return;
  throw unread_.back()->place.error(
      "script-argument", cat(ticked(title_), " has no use for this value"),
      "write it as `keyword=value`; several layers or numbers go in [brackets]");
}

}  // namespace headrace
