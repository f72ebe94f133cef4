#include "dfc/logs/shift_delta.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "dfc/logs/log_text.h"

namespace headrace {
namespace {

// Asked for exactly its factor, the compiler is reported to ask again for a few percent more.
constexpr double kShiftMargin = 1.25;
// It prints three decimals, so an end of 0.007 may be 7% short.
constexpr double kPrintedStep = 0.001;
constexpr double kWidestForcedRange = 1e30;
constexpr size_t kWidestGap = 3;  // "is[" or "of"

// The number that follows the first `label`, past a word or a bracket. The text is left just after it.
std::optional<double> take_number_after(std::string_view& text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + label.size());
  const size_t gap = text.find_first_of("-.0123456789");
  if (gap > kWidestGap) return std::nullopt;
  text.remove_prefix(gap);
  double number = 0;
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), number);
  text = {end, text.end()};
  return fault == std::errc() && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<std::string> shift_delta_line(const std::string& layer, std::string_view message) {
  const std::string letters = squeezed(message);
  std::string_view rest = letters;
  const std::optional<double> low = take_number_after(rest, "input0");
  const std::optional<double> high = take_number_after(rest, ",");
  const std::optional<double> factor = take_number_after(rest, "factor");
  if (!low || !high || !factor || *low > *high || *factor <= 0) return std::nullopt;

  const auto widened = [&](double extent) {
    const double wanted = (extent + kPrintedStep / 2) * std::max(*factor, 1.0) * kShiftMargin;
    return std::ceil(wanted / kPrintedStep) * kPrintedStep;
  };
  const double new_low = *low < 0 ? -widened(-*low) : 0;
  const double new_high = *high < 0 ? 0 : widened(*high);
  if (new_high - new_low > kWidestForcedRange) return std::nullopt;
  return fmt::format("quantization_param([{}], force_range_in=[{:.3f}, {:.3f}], force_range_index=0)", layer,
                     new_low, new_high);
}

}  // namespace headrace
