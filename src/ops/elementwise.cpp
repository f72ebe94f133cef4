#include "ops/elementwise.h"

namespace headrace {

std::vector<Type> Unary::infer(const Operands& in) const {
  in.expect_count(1);
  in.expect_floats();
  activation.check();
  return {in.type(0).real()};
}

std::vector<Type> Binary::infer(const Operands& in) const {
  in.expect_count(2);
  in.expect_floats();
  expect(takes_two(function), function, " takes one operand");
  activation.check();
  return {{DType::float32, broadcast(in.shape(0), in.shape(1))}};
}

std::vector<Type> IntegerBinary::infer(const Operands& in) const {
  in.expect_count(2);
  expect(!is_float(in.dtype(0)), "it takes integers, not ", in.dtype(0));
  in.expect_dtype(1, in.dtype(0));
  return {{in.dtype(0), broadcast(in.shape(0), in.shape(1))}};
}

std::vector<Type> Compare::infer(const Operands& in) const {
  in.expect_count(2);
  in.expect_dtype(1, in.dtype(0));
  return {{DType::bool_, broadcast(in.shape(0), in.shape(1))}};
}

std::vector<Type> Where::infer(const Operands& in) const {
  in.expect_count(3);
  in.expect_dtype(0, DType::bool_);
  in.expect_dtype(2, in.dtype(1));
  return {{in.dtype(1), broadcast(in.shape(0), broadcast(in.shape(1), in.shape(2)))}};
}

std::vector<Type> Cast::infer(const Operands& in) const {
  in.expect_count(1);
  return {{to, in.shape(0)}};
}

}  // namespace headrace
