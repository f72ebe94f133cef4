#include "ops/reduction.h"

namespace headrace {
namespace {

std::vector<Type> normalized_type(const Operands& in) {
  in.expect_count(3);
  in.expect_floats();
  in.expect_axis(0, 0);
  const Shape& shape = in.shape(0);
  for (int index = 1; index < 3; ++index) {
    expect(!in.type(index).is_quantized(), "its gain and bias must be float");
    in.expect_shape(index, shape.slice(shape.rank() - 1, shape.rank()));
  }
  return {in.type(0).real()};
}

}  // namespace

std::vector<Type> Reduce::infer(const Operands& in) const {
  in.expect_count(1);
  Shape shape = in.shape(0);
  expect(first >= 0 && first < last && last <= shape.rank(), "the shape ", shape, " has no axes ", first,
         " to ", last);
  expect(in.dtype(0) == DType::float32 || !is_float(in.dtype(0)), "it cannot reduce ", in.dtype(0));
  for (int axis = first; axis < last; ++axis) shape.set(axis, 1);
  return {{in.dtype(0), shape}};
}

std::vector<Type> Softmax::infer(const Operands& in) const {
  in.expect_count(1, 2);
  in.expect_floats();
  in.expect_axis(0, 0);
  if (in.count() > 1) in.expect_shape(0, broadcast(in.shape(0), in.shape(1)));
  return {in.type(0).real()};
}

std::vector<Type> LayerNorm::infer(const Operands& in) const { return normalized_type(in); }

std::vector<Type> GroupNorm::infer(const Operands& in) const {
  std::vector<Type> result = normalized_type(in);
  in.expect_axis(0, 1);
  const Dim channels = in.shape(0).dim(-1);
  expect(groups >= 1 && channels.fixed && channels.size % groups == 0, "the channels of ", in.shape(0),
         " do not make ", groups, " groups");
  activation.check();
  return result;
}

std::vector<Type> Scan::infer(const Operands& in) const {
  in.expect_count(1);
  in.expect_axis(0, axis);
  expect(reduction == Reduction::sum || reduction == Reduction::product, "there is no running ", reduction);
  return {in.type(0).real()};
}

std::vector<Type> TopK::infer(const Operands& in) const {
  in.expect_count(2);
  in.expect_axis(0, axis);
  in.expect_scalar(1, DType::int64);
  const Dim length = in.shape(0).dim(axis);
  Dim kept = Dim::up_to(length.size);
  if (in.is_known(1)) {
    kept = in.values<int64_t>(1)[0];
    expect(kept.size >= 0 && (!length.bounded() || kept.size <= length.size), "it takes the top ", kept.size,
           " of ", length.size);
  }
  const Shape shape = in.shape(0).with(axis, kept);
  return {{in.dtype(0), shape}, {DType::int64, shape}};
}

}  // namespace headrace
