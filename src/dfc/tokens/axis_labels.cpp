#include "dfc/tokens/axis_labels.h"

#include <algorithm>
#include <numeric>

namespace headrace::tokens {
namespace {

using Labels = AxisLabels::Labels;
using Operands = AxisLabels::Operands;
constexpr int kSummedLabel = kMaxRank;

// Unless it says otherwise, each function here labels an axis with its place in the output.
Labels counting(int count, int first = 0) {
  Labels labels(std::max(count, 0));
  std::iota(labels.begin(), labels.end(), first);
  return labels;
}

int rank_of(const Survey& survey, const std::string& tensor) { return shape_of(survey, tensor).rank(); }

bool is_element_wise(const SourceNode& node) {
  return is_activation(node) || is_arithmetic(node) ||
         is_one_of(node, {"And", "Ceil", "Dropout", "Equal", "Floor", "Greater", "GreaterOrEqual", "IsInf",
                          "IsNaN", "Less", "LessOrEqual", "Not", "Or", "Round", "Sign", "Where", "Xor"});
}

// The first `count` inputs are broadcast to the output.
Operands aligned(const Survey& survey, const SourceNode& node, size_t count) {
  const int rank = rank_of(survey, node.outputs[0]);
  Operands labels = {{}, counting(rank)};
  for (size_t index = 0; index < count; ++index) {
    const int own = rank_of(survey, node.inputs[index]);
    labels.inputs.push_back(counting(own, rank - own));
  }
  return labels;
}

// Gives axes [first, last) of the output, and those that were linked to them, this mark instead.
Operands marked(Operands labels, int first, int last, int mark) {
  const auto is_marked = [&](int label) { return label >= first && label < last; };
  for (Labels& input : labels.inputs) std::ranges::replace_if(input, is_marked, mark);
  std::ranges::replace_if(labels.output, is_marked, mark);
  return labels;
}

Operands ending(Operands labels, int axis) {
  return marked(std::move(labels), axis, axis + 1, AxisLabels::kEnds);
}

// An axis comes through a change of shape if it keeps its size and the number of elements before it.
Operands reshape_labels(const Shape& from, const Shape& to) {
  Operands labels = {{Labels(from.rank(), AxisLabels::kEnds)}, Labels(to.rank(), AxisLabels::kEnds)};
  for (int in = 0, next = 0; in < from.rank(); ++in) {
    for (int out = next; out < to.rank(); ++out) {
      if (from[in] != to[out] || from.elements(0, in) != to.elements(0, out)) continue;
      labels.inputs[0][in] = labels.output[out] = out;
      next = out + 1;
      break;
    }
  }
  return labels;
}

Operands transpose_labels(const SourceNode& node, int rank) {
  const Integers order = attribute_or(node, "perm", Integers());
  Labels input(rank);
  for (int axis = 0; axis < rank; ++axis)
    input[order.empty() ? rank - 1 - axis : from_front(order[axis], rank)] = axis;
  return {{input}, counting(rank)};
}

Operands product_labels(const Survey& survey, const SourceNode& node) {
  Operands labels = aligned(survey, node, node.inputs.size());
  Labels& left = labels.inputs[0];
  Labels& right = labels.inputs[1];
  if (left.size() < 2 || right.size() < 2) return {};
  left.back() = right[right.size() - 2] = kSummedLabel;
  if (attribute_or<int64_t>(node, "transA", 0) != 0) std::ranges::reverse(left);
  if (attribute_or<int64_t>(node, "transB", 0) != 0) std::ranges::reverse(right);
  return labels;
}

// The labels are the letters.
Operands einsum_labels(const SourceNode& node) {
  const std::string equation = attribute_or(node, "equation", std::string());
  if (equation.find('.') != std::string::npos || equation.find('>') == std::string::npos) return {};
  std::vector<Labels> terms(1);
  for (const unsigned char letter : equation) {
    if (letter == ',' || letter == '>') {
      terms.emplace_back();
    } else if (letter != '-' && letter != ' ') {
      terms.back().push_back(letter);
    }
  }
  return {{terms.begin(), terms.end() - 1}, terms.back()};
}

Operands reduction_labels(const Survey& survey, const SourceNode& node, int rank) {
  Integers axes = listed(survey, node, "axes", 1);
  if (axes.empty()) return {};
  for (int64_t& axis : axes) axis = from_front(axis, rank);
  Operands labels = {{counting(rank)}, {}};
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    if (is_reduced) labels.inputs[0][axis] = AxisLabels::kEnds;
    if (!is_reduced || attribute_or<int64_t>(node, "keepdims", 1) != 0)
      labels.output.push_back(labels.inputs[0][axis]);
  }
  return labels;
}

Operands slice_labels(const Survey& survey, const SourceNode& node) {
  const std::vector<SlicedRange> ranges = sliced_ranges(survey, node);
  if (ranges.empty()) return {};
  Operands labels = aligned(survey, node, 1);
  for (const SlicedRange& range : ranges) {
    const bool is_whole =
        shape_of(survey, node.inputs[0])[range.axis] == shape_of(survey, node.outputs[0])[range.axis];
    if (range.step > 0 && is_whole) continue;
    labels = marked(std::move(labels), range.axis, range.axis + 1,
                    range.step > 0 ? AxisLabels::kEnds : AxisLabels::kOpaque);
  }
  return labels;
}

Operands gather_labels(const Survey& survey, const SourceNode& node, int rank) {
  const int axis = axis_of(survey, node, 0);
  const int picked = rank_of(survey, node.inputs[1]);
  Operands labels = {{counting(rank), counting(picked, axis)}, counting(rank + picked - 1)};
  for (int after = axis + 1; after < rank; ++after) labels.inputs[0][after] += picked - 1;
  labels.inputs[0][axis] = AxisLabels::kEnds;
  if (survey.constant_input(node, 1) == nullptr) return labels;
  return marked(std::move(labels), axis, axis + picked, AxisLabels::kEnds);
}

Operands convolution_labels(const Survey& survey, const SourceNode& node) {
  const Shape kernel = shape_of(survey, node.inputs[1]);
  const Integers strides = attribute_or(node, "strides", Integers(kMaxRank, 1));
  Operands labels = marked(aligned(survey, node, 1), 1, 2, AxisLabels::kOpaque);
  for (int axis = 2; axis < static_cast<int>(labels.output.size()); ++axis) {
    const bool keeps_size = shape_of(survey, node.inputs[0])[axis] == shape_of(survey, node.outputs[0])[axis];
    if (kernel[axis] != 1 || strides[axis - 2] != 1 || !keeps_size)
      labels = marked(std::move(labels), axis, axis + 1, AxisLabels::kOpaque);
  }
  return labels;
}

Operands labels_of(const Survey& survey, const SourceNode& node) {
  const auto varies = [&](const std::string& tensor) {
    const Shape* shape = survey.shape(tensor);
    return shape != nullptr && !shape->is_fixed();
  };
  if (!node.domain.empty() || node.inputs.empty()) return {};
  if (std::ranges::any_of(node.inputs, varies) || std::ranges::any_of(node.outputs, varies)) return {};
  const Shape from = shape_of(survey, node.inputs[0]);
  const Shape to = shape_of(survey, node.outputs[0]);
  const int rank = from.rank();
  const auto first = [&] { return aligned(survey, node, 1); };
  const auto all = [&] { return aligned(survey, node, node.inputs.size()); };

  if (is_element_wise(node)) return all();
  if (node.op == "Expand") return first();
  if (is_one_of(node, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"})) return reshape_labels(from, to);
  if (node.op == "Transpose") return transpose_labels(node, rank);
  if (is_one_of(node, {"MatMul", "Gemm"})) return product_labels(survey, node);
  if (node.op == "Einsum") return einsum_labels(node);
  if (is_reduction(node)) return reduction_labels(survey, node, rank);
  if (node.op == "Slice") return slice_labels(survey, node);
  if (node.op == "Gather") return gather_labels(survey, node, rank);
  if (node.op == "Conv") return convolution_labels(survey, node);
  if (node.op == "Concat") return ending(all(), axis_of(survey, node, 0));
  if (node.op == "Split") return ending(first(), axis_of(survey, node, 0));
  if (node.op == "BatchNormalization") return marked(first(), 1, 2, AxisLabels::kOpaque);
  if (is_one_of(node, {"GlobalAveragePool", "GlobalMaxPool"}))
    return marked(first(), 2, rank, AxisLabels::kEnds);
  if (is_one_of(node, {"LayerNormalization", "RMSNormalization"}))
    return marked(all(), axis_of(survey, node, -1), rank, AxisLabels::kOpaque);
  if (is_one_of(node, {"Softmax", "LogSoftmax"})) {
    // Before opset 13 these took all the axes from `axis` on together.
    const bool is_old = node.opset < 13;
    const int axis = softmax_axis(survey, node);
    if (node.op == "Softmax" && (!is_old || axis == rank - 1)) return first();
    return marked(first(), axis, is_old ? rank : axis + 1, AxisLabels::kOpaque);
  }
  if (node.op == "Tile" && rank == to.rank()) {
    Operands labels = first();
    for (int axis = 0; axis < rank; ++axis) {
      if (from[axis] != to[axis]) labels = ending(std::move(labels), axis);
    }
    return labels;
  }
  return {};
}

int label_at(const Labels& labels, int axis) {
  return axis < std::ssize(labels) ? labels[axis] : AxisLabels::kOpaque;
}

}  // namespace

AxisLabels::AxisLabels(const Survey& survey, const SourceNode& node) : labels_(labels_of(survey, node)) {}

int AxisLabels::of_input(size_t index, int axis) const {
  return index < labels_.inputs.size() ? label_at(labels_.inputs[index], axis) : kOpaque;
}

int AxisLabels::of_output(int axis) const { return label_at(labels_.output, axis); }

bool AxisLabels::is_summed(int label) const {
  return label >= 0 && std::ranges::count(labels_.output, label) == 0;
}

}  // namespace headrace::tokens
