// ONNX's quantized ops, as the float functions that they stand for. A QuantizeLinear and its DequantizeLinear
// become one rounding to a grid, from which the quantizer takes the scales back.
#include <limits>

#include "formats/onnx/operators.h"
#include "formats/onnx/ops/window.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

std::pair<float, float> limits_of(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) -> std::pair<float, float> {
    if constexpr (std::is_integral_v<T>)
      return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    refuse("it quantizes to a float type, which headrace does not");
  });
}

// A scale or a zero point as floats that broadcast against `x`.
ValueId parameter(OnnxNode& n, int index, ValueId x, int64_t axis, int64_t block = 0) {
  const ValueId given = n.cast(n.input(index), DType::float32);
  if (n.shape(given).is_fixed() && n.shape(given).elements() == 1) return n.reshape(given, {});
  const int position = axis_from_front(axis, n.rank(x));
  if (block <= 0) return n.rank(given) == 1 ? along_axis(n, given, position, n.rank(x)) : given;
  std::vector<int64_t> blocks = counting(fixed_sizes(n, x)[position]);
  for (int64_t& item : blocks) item /= block;
  return take(n, given, position, blocks);
}

ValueId centred(OnnxNode& n, int data, int zero_point, int64_t axis, int64_t block = 0) {
  const ValueId x = n.cast(n.input(data), DType::float32);
  return n.has_input(zero_point) ? minus(n, x, parameter(n, zero_point, x, axis, block)) : x;
}

// Inputs `first` to `first + 2` are the integers, their scale and their zero point.
ValueId real_values(OnnxNode& n, int first, int64_t axis, int64_t block = 0) {
  const ValueId x = centred(n, first, first + 2, axis, block);
  return times(n, x, parameter(n, first + 1, x, axis, block));
}

ValueId to_integers(Builder& b, ValueId x, ValueId scale, ValueId zero_point, DType dtype) {
  const auto [lowest, highest] = limits_of(dtype);
  if (const auto step = b.scalar(scale), zero = b.scalar(zero_point); step && zero) {
    const Activation steps = Activation::of(Math::affine, 1 / *step)
                                 .then(Math::round)
                                 .then(Math::clip, lowest - *zero, highest - *zero);
    return b.cast(b.apply(steps.then(Math::affine, 1, *zero), x), dtype);
  }
  const ValueId steps = plus(b, b.apply(Activation::of(Math::round), over(b, x, scale)), zero_point);
  return b.cast(b.apply(Activation::of(Math::clip, lowest, highest), steps), dtype);
}

// With the scale and the zero point that are inputs `first` and `first + 1`.
ValueId requantized(OnnxNode& n, ValueId x, int first, int64_t axis, int64_t block = 0) {
  const bool has_zero = n.has_input(first + 1);
  const int64_t code = n.integer("output_dtype", 0);
  const std::optional<DType> dtype = has_zero    ? n.dtype(n.input(first + 1))
                                     : code == 0 ? DType::uint8
                                                 : dtype_from_onnx(code);
  if (!dtype) refuse("it gives ", onnx_type_name(code), ", which headrace does not have");
  if (has_zero && n.scope().has_nibbles(n.source().inputs[first + 1]))
    refuse("it gives 4-bit integers, which headrace takes only as weights");
  return to_integers(n, x, parameter(n, first, x, axis, block),
                     has_zero ? parameter(n, first + 1, x, axis, block) : number(n, 0), *dtype);
}

Results import_quantize(OnnxNode& n) {
  return requantized(n, n.cast(n.input(), DType::float32), 1, n.integer("axis", 1),
                     n.integer("block_size", 0));
}

Results import_dequantize(OnnxNode& n) {
  return real_values(n, 0, n.integer("axis", 1), n.integer("block_size", 0));
}

Results import_dynamic_quantize(OnnxNode& n) {
  const ValueId x = n.input();
  const std::vector<int> axes = axes_from_front(counting(n.rank(x)), n.rank(x));
  const ValueId zero = number(n, 0);
  const ValueId lowest =
      arithmetic(n, Math::minimum, n.reshape(reduced(n, Reduction::min, x, axes), {}), zero);
  const ValueId highest =
      arithmetic(n, Math::maximum, n.reshape(reduced(n, Reduction::max, x, axes), {}), zero);
  const ValueId scale = over(n, minus(n, highest, lowest), number(n, 255));
  const ValueId divisor = where(n, equal(n, scale, zero), number(n, 1), scale);
  const ValueId zero_point = to_integers(n, scaled(n, lowest, -1), divisor, zero, DType::uint8);
  return {to_integers(n, x, divisor, n.cast(zero_point, DType::float32), DType::uint8), scale, zero_point};
}

Results import_integer_conv(OnnxNode& n) {
  return n.cast(onnx_convolution(n, centred(n, 0, 2, 1), centred(n, 1, 3, 0), std::nullopt), DType::int32);
}

Results import_integer_matmul(OnnxNode& n) {
  return n.cast(matrix_product(n, centred(n, 0, 2, -2), centred(n, 1, 3, -1)), DType::int32);
}

Results import_quantized_conv(OnnxNode& n) {
  std::optional<ValueId> bias;
  if (n.has_input(8))
    bias = times(n, n.cast(n.input(8), DType::float32), n.reshape(times(n, n.input(1), n.input(4)), {-1}));
  return requantized(n, onnx_convolution(n, real_values(n, 0, 1), real_values(n, 3, 0), bias), 6, 1);
}

Results import_quantized_matmul(OnnxNode& n) {
  return requantized(n, matrix_product(n, real_values(n, 0, -2), real_values(n, 3, -1)), 6, -2);
}

}  // namespace

std::vector<Operator> quantization_operators() {
  using enum Device;
  constexpr std::string_view kKept = "the model's own scales are kept";
  constexpr std::string_view kInFloat = "summed in float32, which is exact below 2^24";
  return {
      {"ConvInteger", import_integer_conv, npu, kInFloat},
      {"DequantizeLinear", import_dequantize, npu, kKept},
      {"DynamicQuantizeLinear", import_dynamic_quantize, host},
      {"MatMulInteger", import_integer_matmul, npu, kInFloat},
      {"QLinearConv", import_quantized_conv, npu, kKept},
      {"QLinearMatMul", import_quantized_matmul, npu, kKept},
      {"QuantizeLinear", import_quantize, npu, kKept},
  };
}

}  // namespace headrace
