#include "ops/typing.h"

#include <algorithm>

namespace headrace {

bool Operands::is_known(int index) const {
  return operands_[index].data != nullptr || (shape(index).is_fixed() && shape(index).elements() == 0);
}

void Operands::expect_count(int least, int most) const {
  expect(count() >= least && count() <= most, "it has ", count_of(count(), "input"));
}

void Operands::expect_dtype(int index, DType dtype) const {
  expect(this->dtype(index) == dtype, "input ", index, " is ", this->dtype(index), ", not ", dtype);
}

void Operands::expect_floats() const {
  for (int index = 0; index < count(); ++index) expect_dtype(index, DType::float32);
}

void Operands::expect_rank(int index, int rank) const {
  expect(shape(index).rank() == rank, "input ", index, " has the shape ", shape(index), ", not one of rank ",
         rank);
}

void Operands::expect_axis(int index, int64_t axis) const {
  expect(axis >= 0 && axis < shape(index).rank(), "the shape ", shape(index), " has no axis ", axis);
}

void Operands::expect_shape(int index, const Shape& shape) const {
  const Shape& actual = this->shape(index);
  bool fits = actual.rank() == shape.rank();
  for (int axis = 0; fits && axis < shape.rank(); ++axis) fits = may_equal(actual.dim(axis), shape.dim(axis));
  expect(fits, "input ", index, " has the shape ", actual, ", not ", shape);
}

void Operands::expect_scalar(int index, DType dtype) const {
  expect_dtype(index, dtype);
  expect_rank(index, 0);
}

Shape broadcast(const Shape& a, const Shape& b) {
  const int rank = std::max(a.rank(), b.rank());
  Shape result;
  for (int axis = -rank; axis < 0; ++axis) {
    const Dim x = -axis <= a.rank() ? a.dim(axis) : Dim(1);
    const Dim y = -axis <= b.rank() ? b.dim(axis) : Dim(1);
    if (x == Dim(1) || y == Dim(1)) {
      result.push_back(x == Dim(1) ? y : x);
    } else if (x.fixed || y.fixed) {
      expect(!x.fixed || !y.fixed || x == y, "the shapes ", a, " and ", b, " do not broadcast");
      result.push_back(x.fixed ? x : y);
    } else {
      result.push_back(x.bounded() && y.bounded() ? Dim::up_to(std::max(x.size, y.size)) : Dim::unbounded());
    }
  }
  return result;
}

Dim merged_dim(const Shape& shape, int first, int last) {
  const Shape part = shape.slice(first, last);
  if (!part.is_bounded()) return Dim::unbounded();
  return part.is_fixed() ? Dim(part.elements()) : Dim::up_to(part.elements());
}

}  // namespace headrace
