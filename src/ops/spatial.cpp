#include "ops/spatial.h"

#include <algorithm>

namespace headrace {

Dim Sweep::output(Dim input, int64_t kernel) const {
  // Generous for any real model, and small enough that products of these cannot overflow.
  constexpr int64_t kLimit = 1 << 20;
  expect(std::min({kernel, stride, dilation}) >= 1 && std::min(pad_before, pad_after) >= 0 &&
             std::max({kernel, stride, dilation, pad_before, pad_after}) <= kLimit,
         "it has a window of ", kernel, " with stride ", stride, ", dilation ", dilation, " and padding ",
         pad_before, ", ", pad_after);
  if (!input.bounded()) return input;
  const int64_t padded = input.size + pad_before + pad_after;
  expect(padded >= span(kernel), "a window of ", span(kernel), " does not fit in ", padded, " positions");
  input.size = (padded - span(kernel)) / stride + 1;
  return input;
}

std::vector<Type> Pool::infer(const Operands& in) const {
  in.expect_count(1);
  in.expect_floats();
  in.expect_rank(0, 4);
  Shape shape = in.shape(0);
  for (int axis = 0; axis < 2; ++axis)
    shape.set(axis + 1, sweeps[axis].output(shape.dim(axis + 1), kernel[axis]));
  expect(std::ranges::all_of(counted_pads, [](int64_t pad) { return pad >= 0 && pad <= kMaxElements; }),
         "it counts padding that cannot exist");
  return {{DType::float32, shape}};
}

std::vector<Type> Resize::infer(const Operands& in) const {
  in.expect_count(1);
  in.expect_floats();
  in.expect_rank(0, 4);
  Shape shape = in.shape(0);
  for (int axis = 0; axis < 2; ++axis) {
    const Resampling& table = axes[axis];
    const Dim input = shape.dim(axis + 1);
    expect(table.taps >= 1 && table.indices.size() % table.taps == 0 &&
               table.weights.size() == (table.taps == 1 ? 0 : table.indices.size()),
           "its tables do not match their taps");
    expect(input.fixed &&
               std::ranges::all_of(table.indices, [&](int32_t i) { return i >= 0 && i < input.size; }),
           "it reads outside an image of shape ", in.shape(0));
    shape.set(axis + 1, table.outputs());
  }
  return {{DType::float32, shape}};
}

}  // namespace headrace
