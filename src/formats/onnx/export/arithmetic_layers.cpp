#include <cmath>

#include "formats/onnx/export/layers.h"

namespace headrace {
namespace {

Attributes window_attributes(const Sweeps& sweeps) {
  const auto& [down, across] = sweeps;
  return {{"strides", Integers{down.stride, across.stride}},
          {"dilations", Integers{down.dilation, across.dilation}},
          {"pads", Integers{down.pad_before, across.pad_before, down.pad_after, across.pad_after}}};
}

void finish_sum(const LayerWriter& writer, const Epilogue& epilogue, const std::string& sum,
                const AxisMap& axes) {
  FunctionWriter& out = writer.out;
  std::string result = out.activate(epilogue.activation, sum);
  if (writer.layer.inputs.size() > kAddend)
    result = out.activate(epilogue.after_add, out.node("Add", {result, writer.input(kAddend, axes)}));
  writer.give(result, axes);
}

// How often the table repeats each of `size` inputs in turn, or 0 if it does anything else.
int64_t repeats_in(const Resampling& table, int64_t size) {
  if (table.taps != 1 || size == 0 || table.outputs() % size != 0) return 0;
  const int64_t repeats = table.outputs() / size;
  for (int64_t at = 0; at < table.outputs(); ++at) {
    if (table.indices[at] != at / repeats) return 0;
  }
  return repeats;
}

// Along one axis of a channels-first image.
std::string resampled(FunctionWriter& out, const std::string& image, const Resampling& table, int64_t axis) {
  std::string sum;
  for (int64_t tap = 0; tap < table.taps; ++tap) {
    Integers indices;
    std::vector<float> weights;
    for (int64_t at = tap; at < std::ssize(table.indices); at += table.taps) {
      indices.push_back(table.indices[at]);
      if (table.taps > 1) weights.push_back(table.weights[at]);
    }
    std::string term = out.node("Gather", {image, out.integers(indices)}, {{"axis", axis}});
    const Shape shape = axis == 2 ? Shape{table.outputs(), 1} : Shape{table.outputs()};
    if (table.taps > 1) term = out.node("Mul", {term, out.constant(Tensor::of(shape, weights))});
    sum = tap == 0 ? term : out.node("Add", {sum, term});
  }
  return sum;
}

}  // namespace

void LayerWriter::operator()(const Unary& op) const {
  const OnnxTensor x = as_held();
  give(out.activate(op.activation, x.name), x.axes);
}

void LayerWriter::operator()(const Binary& op) const {
  const AxisMap axes = common_axes();
  const std::vector<std::string> operands = inputs(axes);
  give(out.activate(op.activation, out.compute(op.function, operands[0], operands[1])), axes);
}

void LayerWriter::operator()(const Conv& op) const {
  const AxisMap axes = channels_first_axes(4);
  const auto [data, weights] = out.factors(layer, axes, false);
  Attributes attributes = window_attributes(op.sweeps);
  attributes["group"] = op.groups;
  finish_sum(*this, op.epilogue, out.node("Conv", {data, weights, input(kBias)}, attributes), axes);
}

void LayerWriter::operator()(const Dense& op) const {
  const auto [data, weights] = out.factors(layer, {}, true);
  finish_sum(*this, op.epilogue, out.node("Add", {out.node("MatMul", {data, weights}), input(kBias)}), {});
}

void LayerWriter::operator()(const MatMul& op) const {
  AxisMap axes(type(1).shape.rank());
  for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis] = static_cast<int>(axis);
  if (op.transpose_b) std::iter_swap(axes.end() - 2, axes.end() - 1);
  give(out.node("MatMul", {input(0), input(1, axes)}));
}

void LayerWriter::operator()(const Pool& op) const {
  const AxisMap axes = channels_first_axes(4);
  const bool is_max = op.pooling == Pooling::max;
  // Padding that an average counts is made of zeros, and runtimes refuse a maximum's beyond its window.
  Sweeps sweeps = op.sweeps;
  Integers pads(8);
  for (size_t side = 0; side < 4; ++side) {
    int64_t& pad = side % 2 == 0 ? sweeps[side / 2].pad_before : sweeps[side / 2].pad_after;
    const int64_t spelt = !is_max                      ? std::min(pad, op.counted_pads[side])
                          : pad >= op.kernel[side / 2] ? pad
                                                       : 0;
    pads[2 + side / 2 + 4 * (side % 2)] = spelt;
    pad -= spelt;
  }
  std::string image = input(0, axes);
  if (std::ranges::max(pads) > 0)
    image = out.node("Pad", {image, out.integers(pads), out.number(is_max ? -INFINITY : 0)});
  Attributes attributes = window_attributes(sweeps);
  attributes["kernel_shape"] = Integers{op.kernel[0], op.kernel[1]};
  if (sweeps[0].dilation == 1 && sweeps[1].dilation == 1) attributes.erase("dilations");
  give(out.node(is_max ? "MaxPool" : "AveragePool", {image}, attributes), axes);
}

void LayerWriter::operator()(const Resize& op) const {
  const AxisMap axes = channels_first_axes(4);
  const auto down = static_cast<float>(repeats_in(op.axes[0], type().shape[1]));
  const auto across = static_cast<float>(repeats_in(op.axes[1], type().shape[2]));
  if (down == 0 || across == 0)
    return give(resampled(out, resampled(out, input(0, axes), op.axes[0], 2), op.axes[1], 3), axes);
  give(out.node("Resize", {input(0, axes), "", out.constant(Tensor::of<float>({1, 1, down, across}))},
                {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}}),
       axes);
}

void LayerWriter::operator()(const Reduce& op) const {
  constexpr std::array kOps = {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"};
  const OnnxTensor x = as_held();
  Integers axes;
  for (int axis = op.first; axis < op.last; ++axis) axes.push_back(x.axis(axis));
  // ONNX reduces no narrow integers.
  const DType dtype = type().real_dtype();
  const bool widens = size_of(dtype) < 4;
  const std::string result = out.node(kOps[static_cast<size_t>(op.reduction)],
                                      {widens ? out.cast(x.name, DType::int64) : x.name, out.integers(axes)});
  give(widens ? out.cast(result, dtype) : result, x.axes);
}

void LayerWriter::operator()(const Softmax& op) const {
  const bool is_masked = layer.inputs.size() > 1;
  std::string logits = out.compute(Math::affine, input(), "", op.scale);
  if (is_masked) logits = out.node("Add", {logits, input(1)});
  const std::string result = out.node(op.logarithm ? "LogSoftmax" : "Softmax", {logits});
  // A row that is masked throughout gives zeros.
  give(is_masked && !op.logarithm ? out.node("Where", {out.node("IsNaN", {result}), out.number(0), result})
                                  : result);
}

void LayerWriter::operator()(const LayerNorm& op) const {
  if (op.centre) return as_node("LayerNormalization", {{"epsilon", op.epsilon}});
  const std::string x = input();
  const std::string power = out.node("ReduceMean", {out.node("Mul", {x, x}), out.integers({-1})});
  const std::string size = out.node("Sqrt", {out.compute(Math::affine, power, "", 1, op.epsilon)});
  give(out.node("Add", {out.node("Mul", {out.node("Div", {x, size}), input(1)}), input(2)}));
}

void LayerWriter::operator()(const GroupNorm& op) const {
  const AxisMap axes = channels_first_axes(type().shape.rank());
  const std::string x = input(0, axes);
  const auto for_each_group = [&](float value) {
    return out.constant(Tensor::of(std::vector(op.groups, value)));
  };
  const std::string groups = out.node("Reshape", {x, out.integers({0, op.groups, -1})});
  const std::string normal = out.node("InstanceNormalization", {groups, for_each_group(1), for_each_group(0)},
                                      {{"epsilon", op.epsilon}});
  const std::string scaled =
      out.node("Mul", {out.node("Reshape", {normal, out.node("Shape", {x})}), input(1, axes)});
  give(out.activate(op.activation, out.node("Add", {scaled, input(2, axes)})), axes);
}

}  // namespace headrace
