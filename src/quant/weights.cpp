#include "quant/weights.h"

#include <algorithm>
#include <cmath>

namespace headrace {
namespace {

float largest_magnitude(std::span<const float> row) {
  float largest = 0;
  for (const float weight : row) largest = std::max(largest, std::fabs(weight));
  return largest;
}

float nearest_code(float steps, float highest) { return nearest_within(steps, -highest, highest); }

// Neighbouring pixels are nearly equal, so what a window's errors add up to matters more than each of them.
// Rounds to nearest, and then turns the closest calls the other way until that sum is about half a step.
void round_window(std::span<float> steps, float highest, std::vector<float>& errors) {
  constexpr float kToleratedSum = 0.55F;
  errors.assign(steps.begin(), steps.end());
  float sum = 0;
  for (size_t tap = 0; tap < steps.size(); ++tap) {
    steps[tap] = nearest_code(steps[tap], highest);
    errors[tap] -= steps[tap];
    sum += errors[tap];
  }
  while (std::fabs(sum) > kToleratedSum) {
    const float turn = sum > 0 ? 1 : -1;
    std::optional<size_t> closest;
    for (size_t tap = 0; tap < steps.size(); ++tap) {
      if (errors[tap] * turn > (closest ? errors[*closest] * turn : 0) && steps[tap] * turn < highest)
        closest = tap;
    }
    if (!closest) return;
    steps[*closest] += turn;
    errors[*closest] -= turn;
    sum -= turn;
  }
}

std::vector<float> code_variances(const LayerWeights& weights, int64_t output, const Quantization& input,
                                  std::span<const ChannelStatistics> channels) {
  std::vector<float> variances;
  for (int64_t i = 0; i < weights.inputs() && !channels.empty(); ++i) {
    const int64_t c = weights.first_channel(output) + i;
    variances.insert(variances.end(), weights.taps(),
                     static_cast<float>(channels[c].variance() / std::pow(input.scale(c), 2) + 1));
  }
  return variances;
}

// For each tap of the window, the share of its positions that fall on the image and not on padding.
std::vector<double> tap_coverage(const Graph& graph, const Node& node, const LayerWeights& weights) {
  std::vector<double> coverage(weights.taps(), 1);
  const Conv* conv = node.as<Conv>();
  for (int64_t tap = 0; conv != nullptr && tap < weights.taps(); ++tap) {
    for (int axis = 0; axis < 2; ++axis) {
      const Sweep& sweep = conv->sweeps[axis];
      const int64_t offset =
          (axis == 0 ? tap / weights.shape()[3] : tap % weights.shape()[3]) * sweep.dilation -
          sweep.pad_before;
      const int64_t positions = graph.shape(node.output())[axis + 1];
      int64_t inside = 0;
      for (int64_t at = offset; at < offset + positions * sweep.stride; at += sweep.stride) {
        if (at >= 0 && at < graph.shape(node.input())[axis + 1]) ++inside;
      }
      coverage[tap] *= static_cast<double>(inside) / static_cast<double>(positions);
    }
  }
  return coverage;
}

}  // namespace

LayerWeights::LayerWeights(const Graph& graph, const Node& node)
    : values_(graph.constant(node.input(kWeights))->cast(DType::float32)),
      shape_(values_.shape()),
      groups_(node.is<Conv>() ? node.as<Conv>()->groups : 1) {}

std::vector<float> LayerWeights::folded_row(int64_t output, const Quantization& input) const {
  std::vector<float> folded(row(output).begin(), row(output).end());
  const int64_t first = first_channel(output);
  const int64_t run = taps();
  for (int64_t i = 0, count = inputs(); i < count; ++i) {
    for (int64_t at = i * run; at < (i + 1) * run; ++at) folded[at] *= input.scale(first + i);
  }
  return folded;
}

float usable_scale(double scale) {
  return std::isnan(scale) ? 1 : static_cast<float>(std::clamp(scale, 1e-37, 1e37));
}

float choose_step(std::span<const float> row, std::span<const float> importance, int bits) {
  const float highest = highest_weight_code(bits);
  const float widest = usable_scale(largest_magnitude(row) / highest);
  // With 8 bits, clipping the largest weight costs more than the finer steps save.
  if (bits >= 8) return widest;
  constexpr int kCandidates = 24;
  std::pair<double, float> best = {INFINITY, widest};
  for (int candidate = 0; candidate < kCandidates; ++candidate) {
    const float step = usable_scale(widest * std::pow(0.95, candidate));
    double error = 0;
    for (size_t at = 0; at < row.size(); ++at) {
      const double miss = row[at] - nearest_code(row[at] / step, highest) * step;
      error += miss * miss * (importance.empty() ? 1 : importance[at]);
    }
    best = std::min(best, {error, step});
  }
  return best.second;
}

std::optional<float> lattice_step(std::span<const float> row, int most) {
  constexpr float kTolerance = 1e-3F;
  const float largest = largest_magnitude(row);
  for (int count = 1; count <= most; ++count) {
    const float step = usable_scale(static_cast<double>(largest) / count);
    const auto is_whole = [&](float weight) {
      return std::fabs(weight / step - nearest_code(weight / step, static_cast<float>(most))) < kTolerance;
    };
    if (std::ranges::all_of(row, is_whole)) return step;
  }
  return std::nullopt;
}

RoundedWeights round_weights(const Graph& graph, const Node& node, const Quantization& input, int bits,
                             std::span<const ChannelStatistics> input_channels) {
  const LayerWeights weights(graph, node);
  const float highest = highest_weight_code(bits);
  Quantization quantization = {Scaling::per_weight_row, bits};
  const DType storage = quantization.storage();
  // A larger window reaches too far for its pixels to be alike.
  const size_t taps = weights.taps() <= 49 ? weights.taps() : 1;
  std::vector<float> errors;
  const Tensor codes = Tensor::build(storage, weights.shape(), [&](std::byte* data) {
    for (int64_t output = 0; output < weights.outputs(); ++output) {
      std::vector<float> row = weights.folded_row(output, input);
      std::optional<float> step = lattice_step(row, std::min(static_cast<int>(highest), 255));
      if (!step)
        step = choose_step(
            row, bits < 8 ? code_variances(weights, output, input, input_channels) : std::vector<float>(),
            bits);
      for (float& weight : row) weight = taps > 1 ? weight / *step : nearest_code(weight / *step, highest);
      for (size_t first = 0; taps > 1 && first < row.size(); first += taps)
        round_window(std::span(row).subspan(first, taps), highest, errors);
      convert_elements(DType::float32, row.data(), storage,
                       data + output * weights.depth() * size_of(storage), weights.depth());
      quantization.scales.push_back(*step);
    }
  });
  return {codes, std::move(quantization), graph.constant(node.input(kBias))->to_vector<float>()};
}

void correct_bias(RoundedWeights& rounded, const Graph& graph, const Node& node, const Quantization& input,
                  std::span<const ChannelStatistics> input_channels) {
  const LayerWeights weights(graph, node);
  const std::vector<double> coverage = tap_coverage(graph, node, weights);
  std::vector<double> mean_codes;
  for (int64_t c = 0; c < std::ssize(input_channels); ++c) {
    for (const double share : coverage)
      mean_codes.push_back(share * input_channels[c].mean() / input.scale(c));
  }
  for (int64_t output = 0; output < weights.outputs(); ++output) {
    const std::vector<float> wanted = weights.folded_row(output, input);
    const std::vector<float> codes = rounded.codes.slice(output, 1).to_vector<float>();
    const double* means = &mean_codes[weights.first_channel(output) * weights.taps()];
    double shortfall = 0;
    for (size_t at = 0; at < wanted.size(); ++at)
      shortfall += (wanted[at] - codes[at] * rounded.quantization.scales[output]) * means[at];
    rounded.bias[output] += static_cast<float>(shortfall);
  }
}

}  // namespace headrace
