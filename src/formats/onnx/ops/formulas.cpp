#include "formats/onnx/ops/formulas.h"

#include <cmath>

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

}  // namespace headrace
