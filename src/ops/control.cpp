#include "ops/control.h"

namespace headrace {

std::vector<Type> If::infer(const Operands& in) const {
  expect(in.count() >= 1, "it has no condition");
  in.expect_scalar(0, DType::bool_);
  return results;
}

std::vector<Type> Loop::infer(const Operands& in) const {
  expect(carried >= 0 && in.count() - 2 >= carried && std::ssize(results) >= carried, "it carries ", carried,
         " values");
  in.expect_scalar(0, DType::int64);
  in.expect_scalar(1, DType::bool_);
  return results;
}

}  // namespace headrace
