#pragma once

#include <array>
#include <span>

#include "base/thread_pool.h"

namespace headrace {

// Some figures of a data set in which sample i counts `weights[i]` times.
using WeightedFigures = FunctionRef<std::vector<double>(std::span<const int> weights)>;

// For each figure, the range of its middle 95% over resamplings of the samples, with replacement. Each
// resampling has its own fixed seed, so the result is the same everywhere.
std::vector<std::array<double, 2>> bootstrap_intervals(int64_t samples, WeightedFigures figures_of,
                                                       ThreadPool& pool);

}  // namespace headrace
