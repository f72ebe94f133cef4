#include "ops/dynamic.h"

#include <algorithm>
#include <cmath>

namespace headrace {
namespace {

// A shape with an unbounded axis for each entry of input 1.
Shape unknown_sizes(const Operands& in) {
  in.expect_count(2);
  in.expect_dtype(1, DType::int64);
  in.expect_rank(1, 1);
  expect(in.shape(1).is_fixed(), "the rank of its output depends on the data");
  Shape shape;
  for (int64_t axis = 0; axis < in.shape(1)[0]; ++axis) shape.push_back(Dim::unbounded());
  return shape;
}

template <class StaticOp>
std::vector<Type> infer_on_data(const StaticOp& op, const Operands& in) {
  const Operand data = {&in.type(0)};
  return op.infer(Operands({&data, 1}));
}

}  // namespace

std::vector<Type> ShapeOf::infer(const Operands& in) const {
  in.expect_count(1);
  return {{DType::int64, {in.shape(0).rank()}}};
}

std::vector<Type> Range::infer(const Operands& in) const {
  in.expect_count(3);
  for (int index = 0; index < 3; ++index) in.expect_scalar(index, in.dtype(0));
  Dim length = Dim::unbounded();
  if (in.is_known(0) && in.is_known(1) && in.is_known(2)) {
    const double step = in.values<double>(2)[0];
    const double count = std::ceil((in.values<double>(1)[0] - in.values<double>(0)[0]) / step);
    expect(step != 0 && count <= kMaxElements, "a range in steps of ", step, " would have ", count,
           " elements");
    length = static_cast<int64_t>(std::max(count, 0.0));
  }
  Shape shape;
  shape.push_back(length);
  return {{in.dtype(0), shape}};
}

std::vector<Type> DynamicReshape::infer(const Operands& in) const {
  const Shape shape = unknown_sizes(in);
  if (!in.is_known(1)) return {{in.dtype(0), shape}};
  if (in.shape(0).is_fixed()) return infer_on_data(resolve(in), in);
  Shape partly_known = shape;
  const std::vector<int64_t> sizes = in.values<int64_t>(1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (sizes[axis] > 0) partly_known.set(axis, sizes[axis]);
  }
  return {{in.dtype(0), partly_known}};
}

Reshape DynamicReshape::resolve(const Operands& in) const {
  std::vector<int64_t> sizes = in.values<int64_t>(1);
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] != 0 || allow_zero) continue;
    in.expect_axis(0, axis);
    sizes[axis] = in.shape(0)[axis];
  }
  return {sizes};
}

std::vector<Type> DynamicExpand::infer(const Operands& in) const {
  const Shape shape = unknown_sizes(in);
  if (in.is_known(1)) return infer_on_data(resolve(in), in);
  return {{in.dtype(0), broadcast(in.shape(0), shape)}};
}

Expand DynamicExpand::resolve(const Operands& in) const { return {in.values<int64_t>(1)}; }

std::vector<Type> DynamicSlice::infer(const Operands& in) const {
  in.expect_count(4);
  for (int index = 1; index < 4; ++index) {
    in.expect_dtype(index, DType::int64);
    in.expect_shape(index, {std::ssize(axes)});
  }
  if (in.is_known(1) && in.is_known(2) && in.is_known(3)) return infer_on_data(resolve(in), in);
  Shape shape = in.shape(0);
  for (const int axis : axes) {
    in.expect_axis(0, axis);
    shape.set(axis, Dim::up_to(shape[axis]));
  }
  return {{in.dtype(0), shape}};
}

Slice DynamicSlice::resolve(const Operands& in) const {
  const std::vector<int64_t> starts = in.values<int64_t>(1);
  const std::vector<int64_t> ends = in.values<int64_t>(2);
  const std::vector<int64_t> steps = in.values<int64_t>(3);
  Slice slice;
  for (size_t i = 0; i < axes.size(); ++i) slice.ranges.push_back({axes[i], starts[i], ends[i], steps[i]});
  return slice;
}

}  // namespace headrace
