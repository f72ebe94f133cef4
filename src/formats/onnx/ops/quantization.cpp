// ONNX's quantized ops, as the float functions that they stand for. A QuantizeLinear and its DequantizeLinear
// become one rounding to a grid, from which the quantizer takes the scales back.
#include "formats/onnx/operators.h"
#include "formats/onnx/ops/codes.h"
#include "formats/onnx/ops/convolution.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

Results import_dynamic_quantize(OnnxNode& n) {
  const ValueId x = n.input();
  const std::vector<int> axes = axes_from_front(counting(n.rank(x)), n.rank(x));
  const ValueId zero = number(n, 0);
  const ValueId lowest =
      arithmetic(n, Math::minimum, n.reshape(reduced(n, Reduction::min, x, axes), {}), zero);
  const ValueId highest =
      arithmetic(n, Math::maximum, n.reshape(reduced(n, Reduction::max, x, axes), {}), zero);
  const ValueId step = over(n, minus(n, highest, lowest), number(n, 255));
  const ValueId scale = where(n, equal(n, step, zero), number(n, 1), step);
  const ValueId zero_point = to_codes(n, scaled(n, lowest, -1), scale, zero, DType::uint8);
  return {to_codes(n, x, scale, n.cast(zero_point, DType::float32), DType::uint8), scale, zero_point};
}

Results import_integer_conv(OnnxNode& n) {
  return n.cast(onnx_convolution(n, centred_codes(n, 0, 2, {1}), centred_codes(n, 1, 3, {0}), std::nullopt),
                DType::int32);
}

Results import_integer_matmul(OnnxNode& n) {
  return n.cast(matrix_product(n, centred_codes(n, 0, 2, {-2}), centred_codes(n, 1, 3, {-1})), DType::int32);
}

Results import_quantized_conv(OnnxNode& n) {
  std::optional<ValueId> bias;
  if (n.has_input(8))
    bias = times(n, n.cast(n.input(8), DType::float32), n.reshape(times(n, n.input(1), n.input(4)), {-1}));
  return requantized(n, onnx_convolution(n, real_values(n, 0), real_values(n, 3, {0}), bias), 6,
                     n.dtype(n.input()));
}

Results import_quantized_matmul(OnnxNode& n) {
  return requantized(n, matrix_product(n, real_values(n, 0, {-2}), real_values(n, 3, {-1})), 6,
                     n.dtype(n.input()), {-2});
}

}  // namespace

std::vector<Operator> quantization_operators() {
  using enum Device;
  constexpr std::string_view kKept = "the model's own scales are kept";
  constexpr std::string_view kInFloat = "its products run on the NPU; in float they are exact below 2^24";
  return {
      {"ConvInteger", import_integer_conv, host, kInFloat},
      {"DequantizeLinear", import_dequantize, npu, kKept},
      {"DynamicQuantizeLinear", import_dynamic_quantize, host},
      {"MatMulInteger", import_integer_matmul, host, kInFloat},
      {"QLinearConv", import_quantized_conv, npu, kKept},
      {"QLinearMatMul", import_quantized_matmul, npu, kKept},
      {"QuantizeLinear", import_quantize, npu, kKept},
  };
}

}  // namespace headrace
