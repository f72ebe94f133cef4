#include "ops/recurrent.h"

namespace headrace {

std::vector<Type> Recurrent::infer(const Operands& in) const {
  in.expect_count(cell == Cell::lstm ? kPeepholes + 1 : kHidden + 1);
  for (int index = 0; index < in.count(); ++index) {
    in.expect_dtype(index, index == kLengths ? DType::int64 : DType::float32);
  }
  expect(activations.size() == static_cast<size_t>(cell) + 1, "it has ", activations.size(), " activations");
  for (const Activation& activation : activations) activation.check();
  in.expect_rank(kProjected, 3);
  in.expect_rank(kWeights, 2);
  expect(in.shape(kWeights).is_fixed() && in.shape(kWeights)[1] > 0, "its weights are ", in.type(kWeights));

  const int64_t hidden = in.shape(kWeights)[1];
  const Shape sequence = in.shape(kProjected).with(2, hidden);
  const Type state = {DType::float32, sequence.slice(1, 3)};
  in.expect_shape(kProjected, sequence.with(2, gates() * hidden));
  in.expect_shape(kWeights, {gates() * hidden, hidden});
  in.expect_shape(kBias, {gates() * hidden});
  in.expect_shape(kLengths, sequence.slice(1, 2));
  in.expect_shape(kHidden, state.shape);
  if (cell != Cell::lstm) return {{DType::float32, sequence}, state};
  in.expect_shape(kMemory, state.shape);
  in.expect_shape(kPeepholes, {3 * hidden});
  return {{DType::float32, sequence}, state, state};
}

}  // namespace headrace
