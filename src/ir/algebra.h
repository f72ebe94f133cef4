// NumPy's everyday operations, spelled in the IR's few primitives. All throw Error `shape` on a misuse.
#pragma once

#include "ir/builder.h"

namespace headrace {

// Checks an axis that may count from the end.
int axis_from_front(int64_t axis, int rank);
// Ascending.
std::vector<int> axes_from_front(const std::vector<int64_t>& axes, int rank);
// The extents of a value that must have a fixed shape.
std::vector<int64_t> fixed_sizes(const Builder& b, ValueId value);
// first, first + 1, ...
std::vector<int64_t> counting(int64_t count, int64_t first = 0);

// Constants.
ValueId number(Builder& b, double value, DType dtype = DType::float32);
ValueId filled(Builder& b, const Shape& shape, double value, DType dtype = DType::float32);
ValueId integers(Builder& b, std::vector<int64_t> values);

// These take two floats or two integers. `function` is one of add to maximum.
ValueId arithmetic(Builder& b, Math function, ValueId x, ValueId y);
inline ValueId plus(Builder& b, ValueId x, ValueId y) { return arithmetic(b, Math::add, x, y); }
inline ValueId minus(Builder& b, ValueId x, ValueId y) { return arithmetic(b, Math::subtract, x, y); }
inline ValueId times(Builder& b, ValueId x, ValueId y) { return arithmetic(b, Math::multiply, x, y); }
inline ValueId over(Builder& b, ValueId x, ValueId y) { return arithmetic(b, Math::divide, x, y); }
// x * scale + shift, for floats.
ValueId scaled(Builder& b, ValueId x, float scale, float shift = 0);

inline ValueId equal(Builder& b, ValueId x, ValueId y) { return b.add(Compare{Comparison::equal}, {x, y}); }
inline ValueId less(Builder& b, ValueId x, ValueId y) { return b.add(Compare{Comparison::less}, {x, y}); }
inline ValueId at_most(Builder& b, ValueId x, ValueId y) {
  return b.add(Compare{Comparison::less_equal}, {x, y});
}
inline ValueId where(Builder& b, ValueId condition, ValueId x, ValueId y) {
  return b.add(Where{}, {condition, x, y});
}
inline ValueId both(Builder& b, ValueId x, ValueId y) {
  return b.add(IntegerBinary{IntegerMath::and_}, {x, y});
}
ValueId negation(Builder& b, ValueId condition);

// Output axis i is the merger of the input axes [bounds[i], bounds[i + 1]); an empty run gives a size of 1.
// The bounds ascend from 0 to the rank. Unlike a Reshape, it works on any number of axes that are not fixed.
ValueId regrouped(Builder& b, ValueId value, const std::vector<int>& bounds);
// `axes` ascend, and count in the result for `unsqueezed`.
ValueId unsqueezed(Builder& b, ValueId value, const std::vector<int>& axes);
ValueId squeezed(Builder& b, ValueId value, const std::vector<int>& axes);
// With axes of size 1 in front.
ValueId with_rank(Builder& b, ValueId value, int rank);
// A vector, shaped to broadcast along one axis of a tensor of this rank.
ValueId along_axis(Builder& b, ValueId vector, int axis, int rank);

ValueId take(Builder& b, ValueId value, int axis, std::vector<int64_t> indices);
ValueId reversed(Builder& b, ValueId value, int axis);
ValueId swapped_last_axes(Builder& b, ValueId value);
ValueId stacked(Builder& b, std::vector<ValueId> values, int axis);
ValueId padded(Builder& b, ValueId value, int axis, int64_t before, int64_t after, double fill = 0);

// The axes ascend, and remain with size 1.
ValueId reduced(Builder& b, Reduction reduction, ValueId value, const std::vector<int>& axes);

// NumPy's `matmul`. A constant matrix on the right makes a Dense.
ValueId matrix_product(Builder& b, ValueId left, ValueId right);

// Normalizes over the axes [first, last), with no gain or bias.
ValueId layer_normalized(Builder& b, ValueId value, int first, int last, LayerNorm norm);

}  // namespace headrace
