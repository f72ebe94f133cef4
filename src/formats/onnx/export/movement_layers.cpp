// Real numbers are moved, and rounded again to the grids that they came from, which gives the same codes.
#include "formats/onnx/export/layers.h"

namespace headrace {
namespace {

Attribute reduction_attribute(Scattering scattering) {
  constexpr std::array kNames = {"none", "add", "mul", "max", "min"};
  return kNames[static_cast<size_t>(scattering)];
}

}  // namespace

void LayerWriter::operator()(const Reshape& op) const {
  const Shape& shape = result_type().shape;
  const Integers sizes = shape.is_fixed() ? shape.to_vector() : op.sizes;
  Attributes attributes;
  if (std::ranges::count(sizes, 0) > 0) attributes["allowzero"] = integer_attribute(1);
  give(out.node("Reshape", {input(), out.integers(sizes)}, attributes));
}

void LayerWriter::operator()(const Transpose& op) const {
  const OnnxTensor source = out.stored(layer.inputs[0]);
  AxisMap axes;
  for (const int axis : op.order) axes.push_back(static_cast<int>(source.axis(axis)));
  out.define_stored(layer.outputs[0], {source.name, axes});
}

void LayerWriter::operator()(const Slice& op) const {
  const OnnxTensor x = as_held();
  std::array<Integers, 4> columns;
  for (const SliceRange& range : op.ranges) {
    const std::array<int64_t, 4> row = {range.start, range.end, x.axis(range.axis), range.step};
    for (size_t index = 0; index < row.size(); ++index) columns[index].push_back(row[index]);
  }
  std::vector<std::string> operands = {x.name};
  for (const Integers& column : columns) operands.push_back(out.integers(column));
  give(out.node("Slice", operands), x.axes);
}

void LayerWriter::operator()(const Concat& op) const {
  const OnnxTensor like = {"", common_axes()};
  give(out.node("Concat", inputs(like.axes), {{"axis", like.axis(op.axis)}}), like.axes);
}

void LayerWriter::operator()(const Expand& op) const {
  give(out.node("Expand", {input(), out.integers(op.sizes)}));
}

void LayerWriter::operator()(const Pad& op) const {
  const OnnxTensor x = as_held();
  const int64_t rank = std::ssize(op.before);
  Integers pads(2 * rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    pads[x.axis(axis)] = op.before[axis];
    pads[rank + x.axis(axis)] = op.after[axis];
  }
  const Tensor value = Tensor::scalar(op.value).cast(type().real_dtype());
  give(out.node("Pad", {x.name, out.integers(pads), out.constant(value)}), x.axes);
}

void LayerWriter::operator()(const Gather& op) const {
  if (type(1).shape.rank() != 1) return as_node("Gather", {{"axis", integer_attribute(op.axis)}});
  const OnnxTensor x = as_held();
  give(out.node("Gather", {x.name, input(1)}, {{"axis", x.axis(op.axis)}}), x.axes);
}

void LayerWriter::operator()(const UpdateState& /*op*/) const {
  throw Error("export-unsupported", "ONNX keeps no state between runs");
}

void LayerWriter::operator()(const GatherElements& op) const {
  as_node("GatherElements", {{"axis", integer_attribute(op.axis)}});
}

void LayerWriter::operator()(const GatherND& op) const {
  as_node("GatherND", {{"batch_dims", integer_attribute(op.batch_axes)}});
}

void LayerWriter::operator()(const ScatterElements& op) const {
  as_node("ScatterElements",
          {{"axis", integer_attribute(op.axis)}, {"reduction", reduction_attribute(op.scattering)}});
}

void LayerWriter::operator()(const ScatterND& op) const {
  as_node("ScatterND", {{"reduction", reduction_attribute(op.scattering)}});
}

void LayerWriter::operator()(const DynamicReshape& op) const {
  as_node("Reshape", {{"allowzero", integer_attribute(op.allow_zero ? 1 : 0)}});
}

void LayerWriter::operator()(const DynamicExpand& /*op*/) const { as_node("Expand"); }

void LayerWriter::operator()(const DynamicSlice& op) const {
  give(out.node("Slice",
                {input(0), input(1), input(2), out.integers({op.axes.begin(), op.axes.end()}), input(3)}));
}

}  // namespace headrace
