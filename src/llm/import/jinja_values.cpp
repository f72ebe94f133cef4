#include "llm/import/jinja_values.h"

#include <algorithm>

#include "base/text.h"
#include "llm/unicode.h"

namespace headrace::jinja {
namespace {

const std::string& string_of(const Value& value) { return value.get_ref<const std::string&>(); }

// Small enough that no operation overflows, and that a range stays short.
int64_t integer_of(const Value& value) {
  constexpr int64_t kLargest = 100'000;
  const auto number = value.get<int64_t>();
  if (number > kLargest || number < -kLargest) throw TemplateFault(cat("computes with the number ", number));
  return number;
}

// The items of a list, or the characters of a string.
Value::array_t items_of(const Value& value) {
  if (!value.is_string())
    return value.is_discarded() ? Value::array_t() : value.get_ref<const Value::array_t&>();
  Value::array_t characters;
  for (const char byte : string_of(value)) {
    if (characters.empty() || !continues_character(byte)) characters.emplace_back("");
    characters.back().get_ref<std::string&>() += byte;
  }
  return characters;
}

bool holds(const Value& whole, const Value& part) {
  if (whole.is_string()) return string_of(whole).find(string_of(part)) != std::string::npos;
  if (whole.is_object()) return whole.contains(string_of(part));
  const Value::array_t items = items_of(whole);
  return std::find(items.begin(), items.end(), part) != items.end();
}

Value split_at(std::string_view text, const std::string& separator) {
  if (separator.empty()) throw TemplateFault("splits at an empty string");
  Value::array_t parts;
  for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.emplace_back(std::string(text.substr(0, at)));
    text.remove_prefix(at + separator.size());
  }
  parts.emplace_back(std::string(text));
  return parts;
}

}  // namespace

bool is_true(const Value& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number()) return value.get<int64_t>() != 0;
  return value.is_string() ? !string_of(value).empty() : value.is_structured() && !value.empty();
}

std::string printed(const Value& value) {
  if (value.is_discarded()) return "";
  if (value.is_null()) return "None";
  if (value.is_boolean()) return is_true(value) ? "True" : "False";
  return value.is_number() ? cat(integer_of(value)) : string_of(value);
}

Value item_of(const Value& object, const Value& key) {
  if (object.is_discarded())
    throw TemplateFault(cat("takes ", ticked(printed(key)), " of an undefined value"));
  if (key.is_string()) return object.contains(string_of(key)) ? object[string_of(key)] : undefined();
  const Value::array_t items = items_of(object);
  const int64_t index = integer_of(key) + (integer_of(key) < 0 ? std::ssize(items) : 0);
  return index >= 0 && index < std::ssize(items) ? items[index] : undefined();
}

Value slice_of(const Value::array_t& operands) {
  const Value::array_t items = items_of(operands[0]);
  const int64_t step = operands[3].is_null() ? 1 : integer_of(operands[3]);
  if (step == 0) throw TemplateFault("has a slice with a step of 0");
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = lowest + std::ssize(items);
  const auto bound = [&](const Value& given, bool is_low) {
    if (given.is_null()) return is_low ? lowest : highest;
    return std::clamp<int64_t>(integer_of(given) + (integer_of(given) < 0 ? std::ssize(items) : 0), lowest,
                               highest);
  };
  Value::array_t chosen;
  const int64_t stop = bound(operands[2], step < 0);
  for (int64_t at = bound(operands[1], step > 0); step > 0 ? at < stop : at > stop; at += step)
    chosen.push_back(items[at]);
  if (!operands[0].is_string()) return chosen;
  std::string text;
  for (const Value& character : chosen) text += string_of(character);
  return text;
}

Value operate(const std::string& symbol, const Value& left, const Value& right) {
  if (symbol == "==") return left == right;
  if (symbol == "!=") return !(left == right);
  if (symbol == "in") return holds(right, left);
  if (symbol == "~") return printed(left) + printed(right);
  if (symbol == "+" && left.is_string()) return string_of(left) + string_of(right);
  if (symbol == "+" && left.is_array()) {
    Value both = left;
    both.insert(both.end(), right.begin(), right.end());
    return both;
  }
  const int64_t a = integer_of(left);
  const int64_t b = integer_of(right);
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if (symbol == "<") return a < b;
  if (symbol == "<=") return a <= b;
  if (symbol == ">") return a > b;
  if (symbol == ">=") return a >= b;
  if (b == 0) throw TemplateFault("divides by 0");
  return (a % b + b) % b;
}

Value call_function(const std::string& name, const Value::array_t& arguments) {
  const size_t count = arguments.size();
  if (name == "raise_exception" && count == 1)
    throw TemplateFault(cat("refuses a chat, saying ", ticked(printed(arguments[0]))));
  if (name != "range" || count < 1 || count > 3) throw TemplateFault(cat("calls ", ticked(name)));
  const int64_t stop = integer_of(arguments[count > 1 ? 1 : 0]);
  const int64_t step = count > 2 ? integer_of(arguments[2]) : 1;
  if (step == 0) throw TemplateFault("has a range with a step of 0");
  Value::array_t numbers;
  for (int64_t at = count > 1 ? integer_of(arguments[0]) : 0; step > 0 ? at < stop : at > stop; at += step)
    numbers.emplace_back(at);
  return numbers;
}

Value call_method(const std::string& name, const Value::array_t& arguments) {
  const Value& object = arguments[0];
  const size_t count = arguments.size() - 1;
  if (name == "get" && object.is_object() && (count == 1 || count == 2))
    return holds(object, arguments[1]) ? item_of(object, arguments[1]) : count == 2 ? arguments[2] : Value();
  if ((name == "strip" || name == "lstrip" || name == "rstrip") && count <= 1) {
    if (count == 1 && string_of(arguments[1]).empty()) return string_of(object);
    const Ends ends = name == "strip" ? Ends::both : name == "lstrip" ? Ends::left : Ends::right;
    return std::string(stripped(string_of(object), ends, count == 1 ? string_of(arguments[1]) : ""));
  }
  if (name == "startswith" && count == 1) return string_of(object).starts_with(string_of(arguments[1]));
  if (name == "endswith" && count == 1) return string_of(object).ends_with(string_of(arguments[1]));
  if (name == "split" && count == 1) return split_at(string_of(object), string_of(arguments[1]));
  throw TemplateFault(cat("calls the method ", ticked(name)));
}

Value apply_filter(const std::string& name, const Value::array_t& arguments) {
  const Value& value = arguments[0];
  if (name == "default" && arguments.size() == 2) return value.is_discarded() ? arguments[1] : value;
  if (arguments.size() == 1) {
    if (name == "trim") return std::string(stripped(printed(value)));
    if (name == "string") return printed(value);
    if (name == "length") return std::ssize(items_of(value));
    if (name == "list") return items_of(value);
    if (name == "first" || name == "last") return item_of(value, name == "first" ? 0 : -1);
  }
  throw TemplateFault(cat("uses the filter ", ticked(name)));
}

bool passes_test(const std::string& name, const Value::array_t& arguments) {
  const Value& value = arguments[0];
  if (name == "defined") return !value.is_discarded();
  if (name == "undefined") return value.is_discarded();
  if (name == "none") return value.is_null();
  if (name == "string") return value.is_string();
  if (name == "mapping") return value.is_object();
  if (name == "iterable" || name == "sequence")
    return value.is_string() || value.is_structured() || value.is_discarded();
  if (name == "true" || name == "false") return value.is_boolean() && is_true(value) == (name == "true");
  throw TemplateFault(cat("uses the test ", ticked(name)));
}

}  // namespace headrace::jinja
