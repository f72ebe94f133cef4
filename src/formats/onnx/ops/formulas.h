// Formulas that several families of ops share.
#pragma once

#include "ops/activation.h"

namespace headrace {

inline Activation square() { return Activation::combine(Math::multiply, {}, {}); }

// ELU keeps the digits of a result near zero, and for x > 0, e^x - 1 is -e^x * (e^-x - 1).
inline Activation exp_minus_one() {
  const Activation below = Activation::of(Math::abs).then(Math::affine, -1).then(Math::elu, -1);
  const Activation factor =
      Activation::combine(Math::multiply, Activation::of(Math::sign), Activation::relu().then(Math::exp));
  return Activation::combine(Math::multiply, below, factor);
}

inline Activation softsign() {
  return Activation::combine(Math::divide, {}, Activation::of(Math::abs).then(Math::affine, 1, 1));
}

// Whole powers up to this are multiplied out, in few enough terms for one activation.
constexpr float kLargestWholePower = 64;

// x to a constant power, from functions that the NPU has.
Activation power(float exponent);

}  // namespace headrace
