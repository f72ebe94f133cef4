#pragma once

#include <optional>

#include "runtime/step.h"

namespace headrace {

// A step for a Conv that gives the same bits with a quarter of the multiplications, or nothing if that is not
// proven exact for these weights, or would not be faster.
std::optional<Step> make_winograd_step(const Conv& op, const Setup& setup);

}  // namespace headrace
