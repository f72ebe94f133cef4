// What calibration learns of each channel. It is a fixed size, however many samples there are.
#pragma once

#include <algorithm>
#include <array>
#include <map>

#include "quant/samples.h"

namespace headrace {

// The largest of some numbers, descending.
class Extremes {
 public:
  static constexpr int kKept = 8;

  void add(float value);
  std::span<const float> values() const { return std::span(values_).first(count_); }

 private:
  std::array<float, kKept> values_{};
  int count_ = 0;
};

// Infinities and NaNs count as zeros.
struct ChannelStatistics {
  Extremes peaks;    // of each sample's maximum
  Extremes troughs;  // of each sample's minimum, negated
  double count = 0;
  double nonzero = 0;
  double sum = 0;
  double squares = 0;

  void merge(const ChannelStatistics& other);
  double mean() const { return sum / count; }
  double power() const { return squares / count; }
  double variance() const { return std::max(0.0, power() - mean() * mean()); }
};

using Statistics = std::map<ValueId, std::vector<ChannelStatistics>>;

// Runs the float graph on the samples, and observes `values`, which may be inputs or constants too.
Statistics gather_statistics(const Graph& graph, std::span<const ValueId> values, const Samples& samples,
                             const Workshop& shop, std::string_view task);

}  // namespace headrace
