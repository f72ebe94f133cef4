#include "ops/movement.h"

#include <algorithm>

namespace headrace {

std::vector<Type> Reshape::infer(const Operands& in) const {
  in.expect_count(1);
  const Dim total = merged_dim(in.shape(0), 0, in.shape(0).rank());
  const auto open = std::find(sizes.begin(), sizes.end(), -1);
  Shape shape;
  for (auto size = sizes.begin(); size != sizes.end(); ++size) shape.push_back(size == open ? 1 : *size);
  const int64_t given = shape.elements();
  const bool fits =
      open == sizes.end() ? total.admits(given) : given > 0 && (!total.fixed || total.size % given == 0);
  if (!fits) throw Error("shape", cat("it cannot reshape ", in.shape(0), " to [", join(sizes, ","), "]"));
  if (open != sizes.end()) {
    Dim rest = total;
    if (total.bounded()) rest.size /= given;
    shape.set(static_cast<int>(open - sizes.begin()), rest);
  }
  return {{in.dtype(0), shape}};
}

std::vector<Type> Transpose::infer(const Operands& in) const {
  in.expect_count(1);
  in.expect_rank(0, static_cast<int>(order.size()));
  Shape shape;
  for (const int axis : order) {
    in.expect_axis(0, axis);
    expect(std::count(order.begin(), order.end(), axis) == 1, "it names axis ", axis, " twice");
    shape.push_back(in.shape(0).dim(axis));
  }
  return {{in.dtype(0), shape}};
}

SliceRange::Resolved SliceRange::resolve(int64_t extent) const {
  const int64_t from = start < 0 ? start + extent : start;
  const int64_t to = end < 0 ? end + extent : end;
  const int64_t stride = std::clamp(step, -kMaxElements, kMaxElements);
  if (extent == 0) return {0, 0};
  if (step > 0) {
    const int64_t first = std::clamp<int64_t>(from, 0, extent);
    return {first, ceil_div(std::clamp(to, first, extent) - first, stride)};
  }
  const int64_t first = std::clamp<int64_t>(from, 0, extent - 1);
  return {first, ceil_div(first - std::clamp<int64_t>(to, -1, first), -stride)};
}

std::vector<Type> Slice::infer(const Operands& in) const {
  in.expect_count(1);
  Shape shape = in.shape(0);
  for (const SliceRange& range : ranges) {
    in.expect_axis(0, range.axis);
    expect(range.step != 0, "its step is 0");
    expect(std::ranges::count(ranges, range.axis, &SliceRange::axis) == 1, "it names axis ", range.axis,
           " twice");
    if (shape.dim(range.axis).fixed) shape.set(range.axis, range.resolve(shape[range.axis]).count);
  }
  return {{in.dtype(0), shape}};
}

std::vector<Type> Concat::infer(const Operands& in) const {
  expect(in.count() > 0, "it has no inputs");
  in.expect_axis(0, axis);
  Shape shape = in.shape(0).with(axis, Dim::unbounded());
  Dim length = 0;
  for (int index = 0; index < in.count(); ++index) {
    in.expect_dtype(index, in.dtype(0));
    in.expect_shape(index, shape);
    for (int other = 0; other < shape.rank(); ++other) {
      if (other != axis && in.shape(index).dim(other).fixed) shape.set(other, in.shape(index)[other]);
    }
    const Dim part = in.shape(index).dim(axis);
    length.size = length.bounded() && part.bounded() ? length.size + part.size : Dim::kNoBound;
    length.fixed = length.fixed && part.fixed;
  }
  return {{in.dtype(0), shape.with(axis, length)}};
}

std::vector<Type> Expand::infer(const Operands& in) const {
  in.expect_count(1);
  return {{in.dtype(0), broadcast(in.shape(0), Shape(sizes))}};
}

std::vector<Type> Pad::infer(const Operands& in) const {
  in.expect_count(1);
  Shape shape = in.shape(0);
  expect(before.size() == shape.rank() && after.size() == shape.rank(), "its pads do not match ", shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    expect(std::min(before[axis], after[axis]) >= 0 && std::max(before[axis], after[axis]) <= kMaxElements,
           "it pads by ", before[axis], " and ", after[axis]);
    Dim dim = shape.dim(axis);
    if (dim.bounded()) dim.size += before[axis] + after[axis];
    shape.set(axis, dim);
  }
  return {{in.dtype(0), shape}};
}

std::vector<Type> Gather::infer(const Operands& in) const {
  in.expect_count(2);
  in.expect_axis(0, axis);
  in.expect_dtype(1, DType::int64);
  const Shape& data = in.shape(0);
  return {{in.dtype(0),
           data.slice(0, axis).followed_by(in.shape(1)).followed_by(data.slice(axis + 1, data.rank()))}};
}

std::vector<Type> UpdateState::infer(const Operands& in) const {
  in.expect_count(3);
  in.expect_axis(0, axis);
  expect(in.shape(0).is_fixed(), "its state has the shape ", in.shape(0));
  in.expect_dtype(1, in.dtype(0));
  in.expect_shape(1, in.shape(0).with(axis, Dim::up_to(in.shape(0)[axis])));
  in.expect_scalar(2, DType::int64);
  return {in.type(0).real()};
}

std::vector<int> inverse_order(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

}  // namespace headrace
