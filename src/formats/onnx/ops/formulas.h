// Formulas that several families of ops share.
#pragma once

#include "ir/builder.h"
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

inline Activation hard_sigmoid(float alpha, float beta) {
  return Activation::of(Math::affine, alpha, beta).then(Math::clip, 0, 1);
}

// Whole powers up to this are multiplied out, in few enough terms for one activation.
constexpr float kLargestWholePower = 64;

// x to a constant power, from functions that the NPU has.
Activation power(float exponent);

// An integer goes through float and back, which suits the few ops that allow one.
ValueId through_float(Builder& b, const Activation& function, ValueId x);

// Exact for integers too.
ValueId absolute_value(Builder& b, ValueId x);

}  // namespace headrace
