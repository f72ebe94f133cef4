#pragma once

#include <nlohmann/json.hpp>

#include "program/program.h"

namespace headrace {

using Document = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD, and everything beyond ASCII is escaped.
void print_json(const Document& document);
std::string json_on_one_line(const Document& document);

// With the digits that a float has, not those of the double that it becomes.
Document json_number(float value);
Document numbers_json(const std::vector<float>& values);

template <class T>
Document json_or_null(const std::optional<T>& value) {
  return value ? Document(*value) : Document();
}

// An axis that is not fixed is null.
Document shape_json(const Shape& shape);

// The facts of a program's summary.
Document program_json(const Program& program);

}  // namespace headrace
