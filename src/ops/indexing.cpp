#include "ops/indexing.h"

namespace headrace {
namespace {

// Off the indexed axis, an element's own position is its position in the data.
void expect_element_indices(const Operands& in, int axis) {
  in.expect_axis(0, axis);
  in.expect_dtype(1, DType::int64);
  Shape most;
  for (int i = 0; i < in.shape(0).rank(); ++i)
    most.push_back(i == axis ? Dim::unbounded() : Dim::up_to(in.shape(0)[i]));
  in.expect_shape(1, most);
}

// The shape that the index tuples in input 1 pick out of input 0.
Shape picked_shape(const Operands& in, int batch_axes) {
  in.expect_dtype(1, DType::int64);
  in.expect_axis(1, batch_axes);
  const Shape& data = in.shape(0);
  const Shape& indices = in.shape(1);
  expect(indices.dim(-1).fixed && batch_axes + indices[-1] <= data.rank(), "indices of shape ", indices,
         " do not fit data of shape ", data);
  for (int axis = 0; axis < batch_axes; ++axis) {
    expect(may_equal(data.dim(axis), indices.dim(axis)), "the batches of ", data, " and ", indices,
           " differ");
  }
  const int indexed = batch_axes + static_cast<int>(indices[-1]);
  return indices.slice(0, indices.rank() - 1).followed_by(data.slice(indexed, data.rank()));
}

}  // namespace

std::vector<Type> GatherElements::infer(const Operands& in) const {
  in.expect_count(2);
  expect_element_indices(in, axis);
  return {{in.dtype(0), in.shape(1)}};
}

std::vector<Type> GatherND::infer(const Operands& in) const {
  in.expect_count(2);
  return {{in.dtype(0), picked_shape(in, batch_axes)}};
}

std::vector<Type> ScatterElements::infer(const Operands& in) const {
  in.expect_count(3);
  expect_element_indices(in, axis);
  in.expect_dtype(2, in.dtype(0));
  in.expect_shape(2, in.shape(1));
  return {in.type(0).real()};
}

std::vector<Type> ScatterND::infer(const Operands& in) const {
  in.expect_count(3);
  in.expect_dtype(2, in.dtype(0));
  in.expect_shape(2, picked_shape(in, 0));
  return {in.type(0).real()};
}

std::vector<Type> NonZero::infer(const Operands& in) const {
  in.expect_count(1);
  in.expect_dtype(0, DType::bool_);
  const int rank = in.shape(0).rank();
  Shape shape{rank};
  shape.push_back(Dim::up_to(merged_dim(in.shape(0), 0, rank).size));
  return {{DType::int64, shape}};
}

}  // namespace headrace
