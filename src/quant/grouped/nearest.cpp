#include "quant/grouped/nearest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace headrace {

std::vector<float> relative_powers(std::span<const Tensor> windows) {
  std::vector<double> sums(windows.front().shape().channels());
  for (const Tensor& window : windows) {
    const std::span<const float> values = window.values<float>();
    for (size_t row = 0; row < values.size(); row += sums.size()) {
      for (size_t at = 0; at < sums.size(); ++at) sums[at] += double{values[row + at]} * values[row + at];
    }
  }
  const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / static_cast<double>(sums.size());
  if (!std::isnormal(mean)) return {};
  std::vector<float> powers(sums.size());
  for (size_t at = 0; at < sums.size(); ++at) powers[at] = static_cast<float>(sums[at] / mean);
  return powers;
}

float typical_power(std::span<const float> powers) {
  constexpr float kLeastPower = 1e-8F;
  std::vector<float> ranked(powers.begin(), powers.end());
  const auto median = ranked.begin() + std::ssize(ranked) / 2;
  std::nth_element(ranked.begin(), median, ranked.end());
  return std::max(*median, kLeastPower);
}

Tensor round_to_nearest(const Tensor& matrix, std::span<const float> powers, const Type& grouped,
                        ThreadPool& pool) {
  const int64_t inputs = matrix.shape()[1];
  // An input that happened to be quiet still counts for something.
  std::vector<float> costs(inputs, powers.empty() ? 1 : typical_power(powers) / 2);
  for (size_t at = 0; at < powers.size(); ++at) costs[at] += powers[at];
  return round_panels(matrix, costs, grouped, pool, [&](WeightPanel& panel) {
    constexpr std::array<float, kPanelRows> kNoShifts{};
    std::array<float, kPanelRows> errors{};
    for (int64_t input = 0; input < inputs; ++input) panel.round(input, kNoShifts.data(), errors.data());
  });
}

}  // namespace headrace
