// A command's arguments by name, checked as they are read. Every failure is the Error `script-argument`.
#pragma once

#include "base/fields.h"
#include "dfc/script/syntax.h"

namespace headrace {

// The words of "a, b, c".
std::vector<std::string> words_of(std::string_view list);

// A value, and the parameter that it was given for.
class GivenValue {
 public:
  GivenValue(std::string_view name, const ScriptValue& value) : name_(name), value_(&value) {}

  const ScriptValue& value() const { return *value_; }
  const TextPlace& place() const { return value_->place; }
  bool is_list() const { return value_->kind == ScriptValue::Kind::list; }
  // Words match in either case, and in quotes too.
  bool is(std::string_view word) const;

  double number() const;
  double number(double lowest, double highest) const;
  int64_t integer(int64_t lowest, int64_t highest) const;
  // The one of "a, b, c" that it is.
  std::string choice(std::string_view choices) const;
  template <NamedEnum E>
  E choice() const {
    return *parse_enum<E>(choice(enum_names(E{})));
  }
  // Nothing for `allowed`, which leaves the choice to the compiler.
  std::optional<bool> policy() const;
  // A lone value counts as a list of one.
  std::vector<GivenValue> items() const;
  std::vector<float> numbers() const;

  // "`name` must be ...".
  Error must_be(std::string_view what, std::string help = {}) const;

 private:
  std::string_view name_;
  const ScriptValue* value_;
};

// A command, or an object of an NMS file.
class ScriptCall {
 public:
  // `title` names the command in messages.
  ScriptCall(std::string_view title, const TextPlace& place, std::span<const ScriptArgument> arguments,
             std::span<const ScriptValue> targets = {});

  const TextPlace& place() const { return place_; }
  std::string_view title() const { return title_; }
  // The name before the `=`, without its scope, or nothing.
  std::string target(size_t index = 0) const;

  std::optional<GivenValue> keyword(std::string_view name) const;
  // These two fall back on the next value that has no keyword.
  std::optional<GivenValue> optional(std::string_view name);
  GivenValue required(std::string_view name);
  // For a first parameter that may be left out: the next value is it only if the parameter `next` still gets
  // one.
  std::optional<GivenValue> optional_before(std::string_view name, std::string_view next);

  // A keyword that is not `known` is an error if it looks like one that is. The vendor has more than we know
  // of, so any other only gets a warning.
  void check_keywords(const std::vector<std::string>& known, Reporter& reporter) const;
  Error missing(std::string_view name) const;
  void expect_no_more_values() const;

 private:
  std::string_view title_;
  TextPlace place_;
  std::span<const ScriptValue> targets_;
  std::vector<const ScriptArgument*> keywords_;
  std::vector<const ScriptValue*> unread_;  // the last is next
};

// "conv1" for "net/conv1". An ONNX name such as "/model/Conv" has no scope.
std::string without_scope(const std::string& name);

}  // namespace headrace
