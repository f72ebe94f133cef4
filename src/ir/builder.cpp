#include "ir/builder.h"

#include <algorithm>
#include <numeric>

namespace headrace {

std::vector<Operand> Builder::operands(const std::vector<ValueId>& values) const {
  std::vector<Operand> result;
  for (const ValueId value : values) {
    const Tensor* known = constant(value);
    result.push_back({&type(value), known != nullptr ? known->bytes().data() : nullptr});
  }
  return result;
}

std::optional<float> Builder::scalar(ValueId value) const {
  const Tensor* known = constant(value);
  if (known == nullptr || known->size() != 1 || !is_float(known->dtype())) return std::nullopt;
  return known->to_vector<float>()[0];
}

ValueId Builder::reshape(ValueId value, std::vector<int64_t> sizes) {
  if (shape(value).is_fixed() && shape(value).to_vector() == sizes) return value;
  return add(Reshape{std::move(sizes)}, {value});
}

ValueId Builder::transpose(ValueId value, std::vector<int> order) {
  std::vector<int> unchanged(rank(value));
  std::iota(unchanged.begin(), unchanged.end(), 0);
  return order == unchanged ? value : add(Transpose{std::move(order)}, {value});
}

ValueId Builder::slice(ValueId value, int axis, int64_t start, int64_t end, int64_t step) {
  const Dim dim = shape(value).dim(axis);
  if (start == 0 && step == 1 && dim.bounded() && end >= dim.size) return value;
  return add(Slice{{{axis < 0 ? axis + rank(value) : axis, start, end, step}}}, {value});
}

ValueId Builder::concat(std::vector<ValueId> values, int axis) {
  if (values.size() == 1) return values[0];
  if (axis < 0) axis += rank(values.at(0));
  return add(Concat{axis}, std::move(values));
}

ValueId Builder::cast(ValueId value, DType dtype) {
  return this->dtype(value) == dtype ? value : add(Cast{dtype}, {value});
}

ValueId Builder::apply(Activation activation, ValueId value) {
  return activation.empty() ? value : add(Unary{std::move(activation)}, {value});
}

ValueId Builder::move_axis(ValueId value, int from, int to) {
  return transpose(value, order_moving_axis(rank(value), from, to));
}

std::vector<int> order_moving_axis(int rank, int from, int to) {
  if (from < 0) from += rank;
  if (to < 0) to += rank;
  expect(std::min(from, to) >= 0 && std::max(from, to) < rank, "a tensor of rank ", rank,
         " has too few axes");
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

}  // namespace headrace
