#include "quant/patches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "lower/lower.h"

namespace headrace {
namespace {

// A step near the golden section that has no factor in common with `count` visits every position once, and
// any run of its visits is spread evenly.
int64_t scattering_step(int64_t count) {
  auto step = static_cast<int64_t>(0.6180339887 * static_cast<double>(count));
  while (std::gcd(step, count) != 1) ++step;
  return step;
}

}  // namespace

FloatMatrix product(const FloatMatrix& a, const FloatMatrix& b, bool transpose_b, int threads) {
  constexpr int64_t kWorthThreads = 1 << 24;
  const std::array views = {View::dense(DType::float32, {a.rows, a.columns}, a.values.data()),
                            View::dense(DType::float32, {b.rows, b.columns}, b.values.data())};
  Graph graph;
  const ValueId left = graph.add_input("a", {DType::float32, views[0].shape});
  const ValueId right = graph.add_input("b", {DType::float32, views[1].shape});
  graph.add_output("product", graph.add(MatMul{transpose_b}, {left, right}));
  Session session(std::make_shared<const Executable>(lower(graph)),
                  a.rows * std::ssize(b.values) < kWorthThreads ? 1 : threads);
  const View& result = session.run(views)[0];
  return {a.rows, result.shape[1], {result.as<float>(), result.as<float>() + result.shape.elements()}};
}

std::vector<float> centre_rows(FloatMatrix& matrix) {
  std::vector<float> means;
  for (int64_t index = 0; index < matrix.rows; ++index) {
    const std::span<float> row = matrix.row(index);
    const float mean = means.emplace_back(std::accumulate(row.begin(), row.end(), 0.0) /
                                          static_cast<double>(matrix.columns));
    for (float& value : row) value -= mean;
  }
  return means;
}

PatchSampler::PatchSampler(const Graph& graph, const Node& node, const Quantization& input, int64_t samples,
                           int64_t wanted)
    : grid_(input), input_(graph.shape(node.input())), output_(graph.shape(node.output())) {
  const Shape& weights = graph.shape(node.input(kWeights));
  if (const auto* conv = node.as<Conv>()) {
    sweeps_ = conv->sweeps;
    window_ = weights.slice(1, 4);
  } else {
    input_ = {1, 1, input_.rows(), input_.channels()};
    output_ = {1, 1, output_.rows(), output_.channels()};
    window_ = {weights[1], 1, 1};
  }
  per_sample_ = std::min(output_.rows(), ceil_div(wanted, samples));
}

template <class Stored>
void PatchSampler::gather_sample(const Tensor& input, int64_t sample, int64_t group, bool rounds,
                                 FloatMatrix& patches) const {
  const int64_t positions = output_.rows();
  const int64_t step = scattering_step(positions);
  const Stored* values = input.values<Stored>().data();
  const auto highest = static_cast<float>(grid_.highest());
  std::vector<int64_t> pixels(per_sample_);
  for (int64_t tap = 0; tap < window_[1] * window_[2]; ++tap) {
    for (int64_t pick = 0; pick < per_sample_; ++pick) {
      const int64_t position = (sample * per_sample_ + pick) % positions * step % positions;
      const int64_t y = position / output_[2] % output_[1] * sweeps_[0].stride +
                        tap / window_[2] * sweeps_[0].dilation - sweeps_[0].pad_before;
      const int64_t x = position % output_[2] * sweeps_[1].stride + tap % window_[2] * sweeps_[1].dilation -
                        sweeps_[1].pad_before;
      const bool inside = y >= 0 && y < input_[1] && x >= 0 && x < input_[2];
      pixels[pick] =
          inside ? ((position / output_[2] / output_[1] * input_[1] + y) * input_[2] + x) * input_[3] : -1;
    }
    for (int64_t i = 0; i < window_[0]; ++i) {
      const int64_t channel = group * window_[0] + i;
      const auto zero = static_cast<float>(grid_.zero_point(channel));
      const float inverse = 1 / grid_.scale(channel);
      float* out = &patches.row(i * window_[1] * window_[2] + tap)[sample * per_sample_];
      for (int64_t pick = 0; pick < per_sample_; ++pick) {
        if (pixels[pick] < 0) continue;
        const auto value = static_cast<float>(values[pixels[pick] + channel]);
        out[pick] = std::is_integral_v<Stored> ? value - zero
                    : rounds ? std::clamp(std::nearbyint(value * inverse), -zero, highest - zero)
                             : value * inverse;
      }
    }
  }
}

FloatMatrix PatchSampler::gather(std::span<const Tensor> inputs, int64_t group, bool rounds) const {
  FloatMatrix patches(window_.elements(), std::ssize(inputs) * per_sample_);
  for (int64_t sample = 0; sample < std::ssize(inputs); ++sample) {
    switch (const Tensor& input = inputs[sample]; input.dtype()) {
      case DType::uint8: gather_sample<uint8_t>(input, sample, group, rounds, patches); break;
      case DType::uint16: gather_sample<uint16_t>(input, sample, group, rounds, patches); break;
      default: gather_sample<float>(input, sample, group, rounds, patches);
    }
  }
  return patches;
}

}  // namespace headrace
