#include "quant/ranges.h"

#include <cmath>
#include <numeric>

namespace headrace {
namespace {

// How many times its own squared error it costs to clip a peak. Near the input a peak is an edge like any
// other, though it has neighbours nearly as high. Near the output it is the answer, and the many values that
// finer steps would serve are background.
constexpr double kCostOfFirstPeaks = 4;
constexpr double kCostOfLastPeaks = 500;

// Beyond `threshold`, `count` peaks fall off as exp(-x / decay).
struct Tail {
  double threshold;
  double decay;
  double count;

  Tail(std::span<const float> extremes, double width)
      : threshold(extremes.back()), count(static_cast<double>(extremes.size())) {
    decay = (std::accumulate(extremes.begin(), extremes.end(), 0.0) - count * threshold) /
            std::max(count - 1, 1.0);
    // So few samples say little about the next.
    if (extremes.size() < Extremes::kKept) decay = std::max(decay, width / (8 * count));
  }

  // Where moving the end outwards saves as much in clipping as it adds in rounding, which is `slope`.
  double end(double slope) const {
    const double saving = 2 * count * decay;
    return std::max(0.0, saving > slope ? threshold + decay * std::log(saving / slope) : threshold);
  }
};

}  // namespace

Interval seen_range(const ChannelStatistics& channel) {
  Interval seen;
  seen.include({-channel.troughs.values()[0], channel.peaks.values()[0]});
  return seen;
}

Interval choose_range(const ChannelStatistics& channel, int bits, double depth) {
  const Interval seen = seen_range(channel);
  if (seen.width() == 0) return seen;
  const double steps = std::ldexp(1.0, bits) - 1;
  const double slope = channel.nonzero * seen.width() / (6 * steps * steps) /
                       (kCostOfFirstPeaks * std::pow(kCostOfLastPeaks / kCostOfFirstPeaks, depth));
  return {seen.lowest < 0 ? -Tail(channel.troughs.values(), seen.width()).end(slope) : 0,
          seen.highest > 0 ? Tail(channel.peaks.values(), seen.width()).end(slope) : 0};
}

Interval possible_range(const Node* node) {
  constexpr Interval kAnything = {-INFINITY, INFINITY};
  if (node == nullptr) return kAnything;
  if (const auto* softmax = node->as<Softmax>())
    return softmax->logarithm ? Interval{-INFINITY, 0} : Interval{0, 1};
  const Activation* activation = final_activation(node->op, node->inputs.size());
  if (activation == nullptr || activation->empty()) return kAnything;
  switch (const Term& last = activation->terms.back(); last.function) {
    case Math::clip: return {last.alpha, last.beta};
    case Math::sigmoid: return {0, 1};
    case Math::tanh:
    case Math::erf:
    case Math::sin:
    case Math::cos: return {-1, 1};
    default: return kAnything;
  }
}

}  // namespace headrace
