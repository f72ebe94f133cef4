#include "driver/input_range.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace headrace {

ValueRange first_input_range(const Samples& samples) {
  ValueRange range = {INFINITY, -INFINITY};
  const Samples few = samples.spread(8);
  for (int64_t index = 0; index < few.count; ++index) {
    for (const float value : few.load(index)[0].to_vector<float>())
      range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

ValueRange pixel_range(const Preprocessing& how) {
  return {-how.mean[0] / how.std[0], (255 - how.mean[0]) / how.std[0]};
}

bool is_far_from(ValueRange expected, ValueRange seen) {
  const float slack = (expected.high - expected.low) / 4;
  return seen.high > expected.high + slack || seen.low < expected.low - slack ||
         seen.high - seen.low < slack / 4;
}

// Adding zero drops the sign of a negative one.
std::string range_text(ValueRange range) {
  return fmt::format("{:.3g}..{:.3g}", range.low + 0.0F, range.high + 0.0F);
}

}  // namespace headrace
