#pragma once

#include <optional>
#include <vector>

#include "program/program.h"

namespace headrace {

enum class ValueId : int {};

// Something that nodes can be added to: a graph, a patch to one, or an importer that folds as it goes.
class Builder {
 public:
  virtual ~Builder() = default;

  virtual const Type& type(ValueId value) const = 0;
  // Null unless the value is a constant.
  virtual const Tensor* constant(ValueId value) const = 0;

  virtual ValueId add_constant(Tensor tensor) = 0;
  // Throws Error `shape` if the op cannot take these inputs.
  virtual std::vector<ValueId> add_node(Op op, std::vector<ValueId> inputs) = 0;

  ValueId add(Op op, std::vector<ValueId> inputs) {
    return add_node(std::move(op), std::move(inputs)).front();
  }
  const Shape& shape(ValueId value) const { return type(value).shape; }
  int rank(ValueId value) const { return shape(value).rank(); }
  DType dtype(ValueId value) const { return type(value).real_dtype(); }
  std::vector<Operand> operands(const std::vector<ValueId>& values) const;
  // The value of a float constant with one element.
  std::optional<float> scalar(ValueId value) const;

  // These add nothing where they would change nothing.
  ValueId reshape(ValueId value, std::vector<int64_t> sizes);
  ValueId transpose(ValueId value, std::vector<int> order);
  ValueId slice(ValueId value, int axis, int64_t start, int64_t end, int64_t step = 1);
  ValueId concat(std::vector<ValueId> values, int axis);
  ValueId cast(ValueId value, DType dtype);
  ValueId apply(Activation activation, ValueId value);

  // Moves one axis to another place, and keeps the order of the rest. Negative axes count from the end.
  ValueId move_axis(ValueId value, int from, int to);
};

// The order of a Transpose that does what Builder::move_axis does.
std::vector<int> order_moving_axis(int rank, int from, int to);

}  // namespace headrace
