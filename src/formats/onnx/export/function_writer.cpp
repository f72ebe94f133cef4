#include "formats/onnx/export/function_writer.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "formats/onnx/export/write.h"

namespace headrace {
namespace {

template <class T>
bool is_uniform(const std::vector<T>& values) {
  return std::ranges::count(values, values[0]) == std::ssize(values);
}

// Runtimes fuse QuantizeLinear into integer kernels that take one scale and one zero point, and fail on
// more. So the node gets what all channels share, and the rest is spelt as arithmetic around it.
struct SharedGrid {
  explicit SharedGrid(const Quantization& quantization)
      : shares_zero(is_uniform(quantization.zero_points)),
        shares_all(shares_zero && is_uniform(quantization.scales)),
        scale(shares_all ? quantization.scales[0] : 1),
        zero_point(
            Tensor::scalar(shares_zero ? quantization.zero_points[0] : 0).cast(quantization.storage())) {}

  bool shares_zero;
  bool shares_all;
  float scale;
  Tensor zero_point;
};

std::vector<float> zero_points_as_floats(const Quantization& quantization) {
  return Tensor::of(quantization.zero_points).to_vector<float>();
}

Tensor transposed_matrix(const Tensor& matrix) {
  const int64_t rows = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  const int64_t size = size_of(matrix.dtype());
  return Tensor::build(matrix.dtype(), {columns, rows}, [&](std::byte* data) {
    for (int64_t at = 0; at < rows * columns; ++at)
      std::copy_n(matrix.bytes().data() + at * size, size,
                  data + (at % columns * rows + at / columns) * size);
  });
}

// Most functions have ONNX's name but for the capital.
std::string onnx_op_of(Math function) {
  switch (function) {
    case Math::subtract: return "Sub";
    case Math::multiply: return "Mul";
    case Math::divide: return "Div";
    case Math::minimum: return "Min";
    case Math::maximum: return "Max";
    default: break;
  }
  std::string name(to_string(function));
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

}  // namespace

std::string FunctionWriter::fresh_name(std::string_view what) {
  std::string name = cat(prefix_, "/", what);
  if (names_.contains(name)) name += cat("_", names_.size());
  while (!names_.insert(name).second) name += '_';
  return name;
}

std::vector<std::string> FunctionWriter::node_with(size_t outputs, const std::string& op,
                                                   std::vector<std::string> inputs, Attributes attributes) {
  std::vector<std::string> results;
  while (results.size() < outputs) results.push_back(fresh_name(op));
  graph_.nodes.push_back({.name = results[0],
                          .op = op,
                          .inputs = std::move(inputs),
                          .outputs = results,
                          .attributes = std::move(attributes)});
  return results;
}

std::string FunctionWriter::node(const std::string& op, std::vector<std::string> inputs,
                                 Attributes attributes) {
  return node_with(1, op, std::move(inputs), std::move(attributes))[0];
}

std::string FunctionWriter::constant(const Tensor& tensor) {
  return graph_.initializers.emplace(fresh_name("constant"), tensor).first->first;
}

std::string FunctionWriter::cast(const std::string& tensor, DType dtype) {
  return node("Cast", {tensor}, {{"to", onnx_type_code(dtype)}});
}

std::string FunctionWriter::compute(Math function, const std::string& a, const std::string& b, float alpha,
                                    float beta) {
  switch (function) {
    case Math::affine: {
      const std::string scaled = alpha == 1 ? a : node("Mul", {a, number(alpha)});
      return beta == 0 ? scaled : node("Add", {scaled, number(beta)});
    }
    case Math::clip:
      return alpha == 0 && beta == INFINITY ? node("Relu", {a})
                                            : node("Clip", {a, number(alpha), number(beta)});
    case Math::leaky_relu: return node("LeakyRelu", {a}, {{"alpha", alpha}});
    case Math::threshold: return node("ThresholdedRelu", {a}, {{"alpha", alpha}});
    case Math::elu: return node("Elu", {a}, {{"alpha", alpha}});
    case Math::silu: return node("Mul", {a, node("Sigmoid", {a})});
    // ONNX's PRelu broadcasts only one way.
    case Math::prelu: return node("Where", {node("Less", {a, number(0)}), node("Mul", {a, b}), a});
    case Math::fmod: return node("Mod", {a, b}, {{"fmod", int64_t{1}}});
    default:
      return takes_two(function) ? node(onnx_op_of(function), {a, b}) : node(onnx_op_of(function), {a});
  }
}

std::string FunctionWriter::activate(const Activation& activation, const std::string& tensor) {
  std::vector<std::string> operands = {tensor};
  for (const Term& term : activation.terms) {
    operands.push_back(compute(term.function, operands[term.a],
                               takes_two(term.function) ? operands[term.b] : "", term.alpha, term.beta));
  }
  return operands.back();
}

OnnxTensor FunctionWriter::stored(int value) {
  OnnxTensor& tensor = held_[value].stored;
  if (tensor.name.empty()) {
    ensure(function_.values[value].storage == Storage::constant, "value ", value,
           " is read before it is written");
    tensor.name = constant(program_.constants[function_.values[value].index]);
  }
  return tensor;
}

std::string FunctionWriter::along_channels(std::vector<float> values, const OnnxTensor& tensor, int rank) {
  Integers sizes(rank - tensor.axis(rank - 1), 1);
  sizes[0] = std::ssize(values);
  return constant(Tensor::of(Shape(sizes), std::move(values)));
}

std::string FunctionWriter::centred(int value) {
  const OnnxTensor codes = stored(value);
  const Type& type = function_.type(value);
  std::string& result = held_[value].centred;
  if (!result.empty()) return result;
  const SharedGrid grid(*type.quantization);
  result = node("DequantizeLinear", {codes.name, number(grid.scale), constant(grid.zero_point)});
  if (!grid.shares_zero)
    result = node(
        "Sub", {result, along_channels(zero_points_as_floats(*type.quantization), codes, type.shape.rank())});
  return result;
}

OnnxTensor FunctionWriter::real_as_held(int value) {
  OnnxTensor tensor = stored(value);
  const Type& type = function_.type(value);
  if (!type.is_quantized()) return tensor;
  std::string& result = held_[value].real;
  if (result.empty()) {
    result = centred(value);
    if (!SharedGrid(*type.quantization).shares_all)
      result = node("Mul", {result, along_channels(type.quantization->scales, tensor, type.shape.rank())});
  }
  return {result, tensor.axes};
}

std::string FunctionWriter::laid_out(int value, const std::string& name, AxisMap axes) {
  const Shape& shape = function_.type(value).shape;
  const int rank = std::max(shape.rank(), static_cast<int>(axes.size()));
  const int added = rank - shape.rank();
  if (shape.is_fixed() && shape.elements() == 1) return name;
  const OnnxTensor wanted = {"", axes};
  Integers order(rank);
  for (int axis = 0; axis < rank; ++axis)
    order[wanted.axis(axis)] = axis < added ? axis : added + held_[value].stored.axis(axis - added);
  if (std::ranges::is_sorted(order)) return name;
  std::string& result = held_[value].transposed[{name, std::move(axes)}];
  if (result.empty()) {
    Integers front(added);
    std::iota(front.begin(), front.end(), 0);
    result = node("Transpose", {added == 0 ? name : node("Unsqueeze", {name, integers(front)})},
                  {{"perm", order}});
  }
  return result;
}

std::string FunctionWriter::real(int value, const AxisMap& axes) {
  return laid_out(value, real_as_held(value).name, axes);
}

void FunctionWriter::define(int value, OnnxTensor real) {
  const Type& type = function_.type(value);
  if (type.is_quantized()) {
    const Quantization& quantization = *type.quantization;
    const SharedGrid grid(quantization);
    const int rank = type.shape.rank();
    if (!grid.shares_all)
      real.name = node("Div", {real.name, along_channels(quantization.scales, real, rank)});
    if (!grid.shares_zero)
      real.name = node("Add", {real.name, along_channels(zero_points_as_floats(quantization), real, rank)});
    real.name = node("QuantizeLinear", {real.name, number(grid.scale), constant(grid.zero_point)});
  }
  define_stored(value, std::move(real));
}

// The weights' scales have the data's folded in, so whatever scale the data keeps is divided out again.
std::string FunctionWriter::quantized_weights(int value, float data_scale, bool transposes) {
  const Quantization& quantization = *function_.type(value).quantization;
  const Tensor& codes = program_.constants[function_.values[value].index];
  std::vector<float> scales = quantization.scales;
  for (float& scale : scales) scale /= data_scale;
  const std::string weights = constant(transposes ? transposed_matrix(codes) : codes);
  const std::string zeros = constant(Tensor::zeros(codes.dtype(), {std::ssize(scales)}));
  if (quantization.bits == 4)
    graph_.four_bit_initializers.insert(graph_.four_bit_initializers.end(), {weights, zeros});
  return node("DequantizeLinear", {weights, constant(Tensor::of(std::move(scales))), zeros},
              {{"axis", int64_t{transposes ? 1 : 0}}});
}

std::array<std::string, 2> FunctionWriter::factors(const Layer& layer, const AxisMap& axes, bool transposes) {
  const int data = layer.inputs[kData];
  const int weights = layer.inputs[kWeights];
  if (!function_.type(weights).is_quantized()) {
    const std::string matrix = real(weights, transposes ? AxisMap{1, 0} : AxisMap());
    return {real(data, axes),
            function_.type(weights).dtype == DType::float32 ? matrix : cast(matrix, DType::float32)};
  }
  if (function_.values[weights].storage != Storage::constant)
    throw Error("export-unsupported", "its quantized weights are computed at run time");
  return {laid_out(data, centred(data), axes),
          quantized_weights(weights, SharedGrid(*function_.type(data).quantization).scale, transposes)};
}

}  // namespace headrace
