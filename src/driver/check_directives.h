#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

#include "base/error.h"
#include "formats/archive/directives.h"

namespace headrace {

// Throws Error `usage` for a value that is set, and is NaN or beyond the bounds.
template <class Number>
void expect_within(std::string_view what, std::optional<Number> value, std::type_identity_t<Number> lowest,
                   std::type_identity_t<Number> highest) {
  if (value && !(*value >= lowest && *value <= highest))
    throw Error("usage", cat(what, " is ", *value, ", but must be from ", lowest, " to ", highest));
}

// Throws Error `usage` for a value that is out of range for any model.
void check_directives(const Directives& directives);

}  // namespace headrace
