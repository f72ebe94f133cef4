// A layer's weights, from floats to the nearest integers.
#pragma once

#include "quant/plan.h"
#include "quant/statistics.h"

namespace headrace {

// A Conv's or a Dense's float weights, as [outputs][inputs of a group][taps].
class LayerWeights {
 public:
  LayerWeights(const Graph& graph, const Node& node);

  int64_t outputs() const { return shape_[0]; }
  int64_t inputs() const { return shape_[1]; }
  int64_t taps() const { return shape_.elements(2, shape_.rank()); }
  int64_t depth() const { return inputs() * taps(); }
  int64_t groups() const { return groups_; }
  const Shape& shape() const { return shape_; }
  // The first of the input channels that an output reads.
  int64_t first_channel(int64_t output) const { return output / (outputs() / groups_) * inputs(); }

  std::span<const float> row(int64_t output) const {
    return values_.values<float>().subspan(output * depth(), depth());
  }
  // The row as it applies to codes: each weight times the scale of its input channel.
  std::vector<float> folded_row(int64_t output, const Quantization& input) const;

 private:
  Tensor values_;
  Shape shape_;
  int64_t groups_;
};

// The nearest whole number within small limits. Adding and taking away 1.5 * 2^23 rounds to even, and unlike
// nearbyint it vectorises on any machine.
inline float nearest_within(float value, float lowest, float highest) {
  constexpr float kShift = 0x1.8p23F;
  return (std::min(std::max(lowest, value), highest) + kShift) - kShift;
}

inline float highest_weight_code(int bits) {
  return static_cast<float>(Quantization{Scaling::per_weight_row, bits}.highest());
}

// Any positive number as a scale: finite, and with a finite inverse.
float usable_scale(double scale);

// The step that rounds a row with the least error. `importance` weighs each error, and may be empty.
float choose_step(std::span<const float> row, std::span<const float> importance, int bits);

// The coarsest step of which every weight is a whole multiple up to `most`, if there is one: the weights
// have been quantized before.
std::optional<float> lattice_step(std::span<const float> row, int most);

// `input_channels` may be empty. With them, errors count by the variance of their inputs.
RoundedWeights round_weights(const Graph& graph, const Node& node, const Quantization& input, int bits,
                             std::span<const ChannelStatistics> input_channels);

// Moves the bias by the mean error that rounding the weights has caused.
void correct_bias(RoundedWeights& rounded, const Graph& graph, const Node& node, const Quantization& input,
                  std::span<const ChannelStatistics> input_channels);

}  // namespace headrace
