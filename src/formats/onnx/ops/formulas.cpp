#include "formats/onnx/ops/formulas.h"

#include <cmath>

#include "ir/algebra.h"

namespace headrace {

Activation power(float exponent) {
  if (exponent < 0) return power(-exponent).then(Math::reciprocal);
  if (exponent == 1) return {};
  if (exponent == 0.5F) return Activation::of(Math::sqrt);
  if (exponent == 0 || exponent != std::floor(exponent) || exponent > kLargestWholePower) {
    return Activation::of(Math::log).then(Math::affine, exponent).then(Math::exp);
  }
  if (std::fmod(exponent, 2.0F) == 0) return square().then(power(exponent / 2));
  return Activation::combine(Math::multiply, {}, power(exponent - 1));
}

ValueId through_float(Builder& b, const Activation& function, ValueId x) {
  return b.cast(b.apply(function, b.cast(x, DType::float32)), b.dtype(x));
}

ValueId absolute_value(Builder& b, ValueId x) {
  if (is_float(b.dtype(x))) return b.apply(Activation::of(Math::abs), x);
  const ValueId zero = number(b, 0, b.dtype(x));
  return where(b, less(b, x, zero), minus(b, zero, x), x);
}

}  // namespace headrace
