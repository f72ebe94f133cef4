#pragma once

#include "driver/model.h"

namespace headrace {

struct TimingOptions {
  int threads = 0;
  std::optional<int64_t> runs;  // by default, as many as take about two seconds
  bool by_layer = false;
};

// In milliseconds.
struct Timing {
  int threads = 0;
  int64_t runs = 0;
  double median = 0;
  double fastest = 0;
  double slow = 0;  // the 90th percentile
  double mean = 0;
  std::vector<double> layers;  // medians
};

// Times the program from its inputs to its outputs, after a few runs that are not counted. With no `inputs`,
// floats are spread over 0..1 and integers are ones.
Timing measure_speed(const Model& model, std::span<const NamedTensor> inputs, const TimingOptions& options);

}  // namespace headrace
