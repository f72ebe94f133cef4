// Formulas that several families of ops share.
#pragma once

#include "ops/activation.h"

namespace headrace {

inline Activation square() { return Activation::combine(Math::multiply, {}, {}); }

inline Activation exp_minus_one() { return Activation::of(Math::exp).then(Math::affine, 1, -1); }

inline Activation softsign() {
  return Activation::combine(Math::divide, {}, Activation::of(Math::abs).then(Math::affine, 1, 1));
}

// Whole powers up to this are multiplied out, in few enough terms for one activation.
constexpr float kLargestWholePower = 64;

// x to a constant power, from functions that the NPU has.
Activation power(float exponent);

}  // namespace headrace
