#pragma once

#include <optional>

#include "ops/op.h"
#include "support/errors.h"

namespace headrace::testing {

// An operand's type, with its values if they are known.
struct Given {
  Given(Type type) : type(std::move(type)) {}
  Given(const Tensor& known) : type(Type::of(known)), values(known) {}

  Type type;
  std::optional<Tensor> values;
};

// They point into `inputs`.
inline std::vector<Operand> operands_from(const std::vector<Given>& inputs) {
  std::vector<Operand> operands;
  for (const Given& input : inputs)
    operands.push_back({&input.type, input.values ? input.values->bytes().data() : nullptr});
  return operands;
}

inline Type floats(const Shape& shape) { return {DType::float32, shape}; }
inline Type indices(const Shape& shape) { return {DType::int64, shape}; }
inline Type codes(const Shape& shape, Scaling scaling = Scaling::per_tensor, int bits = 8) {
  return Type::quantized(shape, {scaling, bits});
}

}  // namespace headrace::testing
