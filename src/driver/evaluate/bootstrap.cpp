#include "driver/evaluate/bootstrap.h"

#include <algorithm>
#include <random>

namespace headrace {

std::vector<std::array<double, 2>> bootstrap_intervals(int64_t samples, WeightedFigures figures_of,
                                                       ThreadPool& pool) {
  constexpr int kResamplings = 1000;
  constexpr int kInEachTail = kResamplings / 40;
  std::vector<std::vector<double>> figures(kResamplings);
  pool.for_each(kResamplings, [&](int64_t resampling, int /*thread*/) {
    // The standard fixes this generator's numbers, but not those of its distributions.
    std::mt19937_64 random(resampling);
    std::vector<int> weights(samples);
    for (int64_t draw = 0; draw < samples; ++draw) ++weights[random() % samples];
    figures[resampling] = figures_of(weights);
  });
  std::vector<std::array<double, 2>> intervals;
  for (size_t index = 0; index < figures[0].size(); ++index) {
    std::vector<double> values;
    for (const std::vector<double>& resampled : figures) values.push_back(resampled[index]);
    std::ranges::sort(values);
    intervals.push_back({values[kInEachTail], values[kResamplings - 1 - kInEachTail]});
  }
  return intervals;
}

}  // namespace headrace
