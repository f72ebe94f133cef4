// The phrases that the reports of `check` and `explain` share.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace headrace {

std::string_view severity_word(Severity severity);

// "`a`, `b` and 3 more".
std::string first_names(std::span<const std::string> names, size_t most);

}  // namespace headrace
