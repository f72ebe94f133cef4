// The ops of the domain `com.microsoft` that ONNX Runtime's quantizer writes. Each is a standard op between
// a dequantization and a quantization.
#include "formats/onnx/operators.h"
#include "formats/onnx/ops/codes.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

constexpr std::string_view kQuantizedPrefix = "QLinear";

// A standard op with this node's attributes.
ValueId standard_op(OnnxNode& n, std::string op, const std::vector<ValueId>& inputs) {
  SourceNode node = {n.source().name, std::move(op),        "", n.integer("opset", kNewestOpset), {},
                     {"result"},      n.source().attributes};
  const SourceGraph nothing;
  Scope scope(nothing);
  for (const ValueId input : inputs) {
    node.inputs.push_back(cat(node.inputs.size()));
    scope.bind(node.inputs.back(), input);
  }
  n.importer().import_node(node, scope);
  return n.importer().tensor("result", scope);
}

ValueId namesake(OnnxNode& n, const std::vector<ValueId>& inputs) {
  return standard_op(n, n.op().substr(kQuantizedPrefix.size()), inputs);
}

Results import_quantized_unary(OnnxNode& n) {
  const bool channels_last = n.flag("channels_last");
  const ValueId x = real_values(n, 0);
  const ValueId y = namesake(n, {channels_last ? n.channels_first(x) : x});
  return requantized(n, channels_last ? n.channels_last(y) : y, 3, n.dtype(n.input()));
}

Results import_quantized_binary(OnnxNode& n) {
  return requantized(n, namesake(n, {real_values(n, 0), real_values(n, 3)}), 6, n.dtype(n.input()));
}

Results import_quantized_where(OnnxNode& n) {
  return requantized(n, namesake(n, {n.input(), real_values(n, 1), real_values(n, 4)}), 7,
                     n.dtype(n.input(1)));
}

Results import_quantized_concat(OnnxNode& n) {
  std::vector<ValueId> parts;
  for (int first = 2; first < n.input_count(); first += 3) parts.push_back(real_values(n, first));
  return requantized(n, namesake(n, parts), 0, n.dtype(n.input(2)));
}

// The bias is in units of the sum, and so is multiplied by alpha too.
Results import_quantized_gemm(OnnxNode& n) {
  std::vector<ValueId> inputs = {real_values(n, 0), real_values(n, 3, {n.flag("transB") ? 0 : 1})};
  if (n.has_input(6)) {
    const ValueId unit = scaled(n, times(n, n.input(1), n.input(4)), n.number("alpha", 1));
    inputs.push_back(times(n, n.cast(n.input(6), DType::float32), unit));
  }
  const ValueId y = standard_op(n, "Gemm", inputs);
  return n.has_input(7) ? requantized(n, y, 7, n.dtype(n.input())) : y;
}

}  // namespace

std::vector<Operator> microsoft_operators() {
  using enum Device;
  return {
      {"com.microsoft.DequantizeLinear", import_dequantize, npu},
      {"com.microsoft.QGemm", import_quantized_gemm, npu},
      {"com.microsoft.QLinearAdd", import_quantized_binary, npu},
      {"com.microsoft.QLinearAveragePool", import_quantized_unary, npu},
      {"com.microsoft.QLinearConcat", import_quantized_concat, npu},
      {"com.microsoft.QLinearGlobalAveragePool", import_quantized_unary, npu},
      {"com.microsoft.QLinearLeakyRelu", import_quantized_unary, npu},
      {"com.microsoft.QLinearMul", import_quantized_binary, npu},
      {"com.microsoft.QLinearSigmoid", import_quantized_unary, npu},
      {"com.microsoft.QLinearSoftmax", import_quantized_unary, npu},
      {"com.microsoft.QLinearWhere", import_quantized_where, host},
      {"com.microsoft.QuantizeLinear", import_quantize, npu},
  };
}

}  // namespace headrace
