#include "dfc/tokens/operands.h"

#include <algorithm>

namespace headrace::tokens {

std::vector<SlicedRange> sliced_ranges(const Survey& survey, const SourceNode& slice) {
  const Shape shape = shape_of(survey, slice.inputs[0]);
  const Integers starts = listed(survey, slice, "starts", 1);
  const Integers ends = listed(survey, slice, "ends", 2);
  const Integers axes = listed(survey, slice, "axes", 3);
  const Integers steps = listed(survey, slice, "steps", 4);
  std::vector<SlicedRange> ranges;
  if (starts.size() != ends.size() || shape.rank() == 0) return ranges;
  for (size_t index = 0; index < starts.size(); ++index) {
    const int axis = axes.empty() ? static_cast<int>(index) : from_front(axes[index], shape.rank());
    const int64_t step = steps.empty() ? 1 : steps[index];
    const auto within = [&](int64_t bound) {
      return step < 0 ? bound : std::clamp<int64_t>(bound < 0 ? bound + shape[axis] : bound, 0, shape[axis]);
    };
    ranges.push_back({axis, within(starts[index]), within(ends[index]), step});
  }
  return ranges;
}

Tensor taken(const Tensor& values, int axis, const Integers& indices) {
  const Shape& shape = values.shape();
  const int64_t entry = shape.elements(axis + 1, shape.rank()) * size_of(values.dtype());
  return Tensor::build(values.dtype(), shape.with(axis, std::ssize(indices)), [&](std::byte* to) {
    for (int64_t outer = 0; outer < shape.elements(0, axis); ++outer) {
      for (const int64_t index : indices) {
        if (index != kZeros)
          std::copy_n(values.bytes().data() + (outer * shape[axis] + index) * entry, entry, to);
        to += entry;
      }
    }
  });
}

Tensor joined(const Tensor& first, const Tensor& second, int axis) {
  const Shape shape = first.shape().with(axis, first.shape()[axis] + second.shape()[axis]);
  return Tensor::build(first.dtype(), shape, [&](std::byte* to) {
    for (int64_t outer = 0; outer < shape.elements(0, axis); ++outer) {
      for (const Tensor* piece : {&first, &second}) {
        const int64_t run = piece->shape().elements(axis, shape.rank()) * size_of(piece->dtype());
        to = std::copy_n(piece->bytes().data() + outer * run, run, to);
      }
    }
  });
}

void bypass(const Survey& survey, SourceEditor& editor, const SourceNode& node, const std::string& tensor) {
  editor.replace(node, "Identity", {tensor});
  for (const SourceNode* reader : survey.consumers(node.outputs[0]))
    std::ranges::replace(editor.change(*reader).inputs, node.outputs[0], tensor);
}

void freeze_shapes_of(const Survey& survey, SourceEditor& editor, const std::set<std::string>& tensors) {
  for (const SourceNode& node : survey.model().graph.nodes) {
    if (node.outputs.size() != 1 || survey.constant(node.outputs[0]) == nullptr) continue;
    if (std::ranges::any_of(node.inputs, [&](const std::string& tensor) { return tensors.contains(tensor); }))
      editor.replace(node, "Constant", {}, {{"value", *survey.constant(node.outputs[0])}});
  }
}

void state_output_shape(SourceEditor& editor, const SourceNode& node, const Shape& shape) {
  if (is_one_of(node, {"Reshape", "Expand"}))
    editor.change(node).inputs[1] = editor.integers(shape.to_vector());
}

}  // namespace headrace::tokens
