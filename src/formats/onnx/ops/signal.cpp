// The short-time Fourier transform, as a product with a constant matrix, and the windows that go with it.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/onnx/operators.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

constexpr int64_t kLongestFrame = 4096;

// The cosine of `part / whole` of a turn. It is exactly zero where it should be.
double cosine_of_turn(int64_t part, int64_t whole) {
  part %= whole;
  if (4 * part == whole || 4 * part == 3 * whole) return 0;
  return std::cos(2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole));
}

// `frames` is [batch, frames, samples, parts]. Part 0 is real, and part 1, if there is one, imaginary.
ValueId spectra(Builder& b, ValueId frames, bool one_sided) {
  const Shape shape(fixed_sizes(b, frames));
  const int64_t length = shape[2];
  const int64_t parts = shape[3];
  const int64_t bins = one_sided ? length / 2 + 1 : length;
  expect(parts == 1 || parts == 2, "its numbers have ", parts, " parts");
  if (length > kLongestFrame)
    refuse("it has frames of ", length, ", and headrace takes up to ", kLongestFrame);
  std::vector<float> matrix;
  for (int64_t from = 0; from < length * parts; ++from) {
    for (int64_t to = 0; to < bins * 2; ++to) {
      // An imaginary part is a quarter of a turn ahead.
      const int64_t quarters = 4 - from % parts + to % 2;
      matrix.push_back(
          static_cast<float>(cosine_of_turn(4 * (from / parts) * (to / 2) + quarters * length, 4 * length)));
    }
  }
  const ValueId weights = b.add_constant(Tensor::of({length * parts, bins * 2}, matrix));
  return b.reshape(matrix_product(b, regrouped(b, frames, {0, 1, 2, 4}), weights),
                   {shape[0], shape[1], bins, 2});
}

Results import_short_time_fourier(OnnxNode& n) {
  // PyTorch leaves out the axis of parts.
  const ValueId x = n.rank(n.input()) == 2 ? unsqueezed(n, n.input(), {2}) : n.input();
  expect(n.rank(x) == 3, "its signal has the shape ", n.shape(x));
  const int64_t samples = fixed_sizes(n, x)[1];
  const int64_t step = n.known_integer(1);
  const int64_t length = n.has_input(3)   ? n.known_integer(3)
                         : n.has_input(2) ? Shape(fixed_sizes(n, n.input(2))).elements()
                                          : samples;
  expect(step > 0 && length > 0 && length <= samples, "it takes frames of ", length, " every ", step,
         " from ", samples, " samples");
  const ValueId starts = times(n, integers(n, counting((samples - length) / step + 1)), integers(n, {step}));
  ValueId frames = n.add(Gather{1}, {x, plus(n, unsqueezed(n, starts, {1}), integers(n, counting(length)))});
  if (n.has_input(2)) frames = times(n, frames, n.reshape(n.input(2), {length, 1}));
  return spectra(n, frames, n.flag("onesided", true));
}

// The sum of coefficient k times the cosine of k turns over the window.
ValueId cosine_window(OnnxNode& n, const std::vector<double>& coefficients) {
  const int64_t size = n.known_integer(0);
  const int64_t period = std::max<int64_t>(n.flag("periodic", true) ? size : size - 1, 1);
  std::vector<double> values;
  for (const int64_t position : counting(size)) {
    double& value = values.emplace_back();
    for (int64_t k = 0; k < std::ssize(coefficients); ++k)
      value += coefficients[k] * cosine_of_turn(k * position, period);
  }
  const DType dtype = n.has("output_datatype") ? n.data_type("output_datatype") : DType::float32;
  return n.add_constant(Tensor::of(values).cast(dtype));
}

Results import_hamming_window(OnnxNode& n) {
  const float alpha = n.opset() < 29 ? 25.0F / 46 : n.number("alpha", 0.54F);
  return cosine_window(n, {alpha, n.opset() < 29 ? alpha - 1 : -n.number("beta", 0.46F)});
}

}  // namespace

std::vector<Operator> signal_operators() {
  using enum Device;
  return {
      {"BlackmanWindow", [](OnnxNode& n) -> Results { return cosine_window(n, {0.42, -0.5, 0.08}); }, host},
      {"HammingWindow", import_hamming_window, host},
      {"HannWindow", [](OnnxNode& n) -> Results { return cosine_window(n, {0.5, -0.5}); }, host},
      {"STFT", import_short_time_fourier, npu, "as a dense layer, on frames of up to 4096 samples"},
  };
}

}  // namespace headrace
