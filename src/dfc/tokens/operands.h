// Reading what a Slice takes, and making tensors longer or shorter along one axis.
#pragma once

#include "dfc/surgery/nodes.h"
#include "dfc/surgery/repairs.h"

namespace headrace::tokens {

using Integers = std::vector<int64_t>;

// What a Slice takes from one axis. If the step is positive, the bounds are within the axis.
struct SlicedRange {
  int axis = 0;
  int64_t start = 0;
  int64_t end = 0;
  int64_t step = 1;
};
// Empty if its bounds are not constant.
std::vector<SlicedRange> sliced_ranges(const Survey& survey, const SourceNode& slice);

// Among the indices of `taken`, an entry of zeros.
inline constexpr int64_t kZeros = -1;
Tensor taken(const Tensor& values, int axis, const Integers& indices);
Tensor joined(const Tensor& first, const Tensor& second, int axis);

// Those who read the node's output read `tensor` instead.
void bypass(const Survey& survey, SourceEditor& editor, const SourceNode& node, const std::string& tensor);

// Shapes that were computed from these tensors keep their values when the tensors change size.
void freeze_shapes_of(const Survey& survey, SourceEditor& editor, const std::set<std::string>& tensors);
// For a Reshape or an Expand; other nodes need not be told.
void state_output_shape(SourceEditor& editor, const SourceNode& node, const Shape& shape);

}  // namespace headrace::tokens
