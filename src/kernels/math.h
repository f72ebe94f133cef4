#pragma once

#include "base/fields.h"

namespace headrace {

// The functions that apply element by element. Most read `a` alone, with the constants alpha and beta:
//
//   affine      a * alpha + beta              clip       min(max(a, alpha), beta)
//   leaky_relu  a < 0 ? a * alpha : a         threshold  a > alpha ? a : 0
//   elu         a < 0 ? (e^a - 1) * alpha : a silu       a * sigmoid(a)
//
// Those from `add` to `fmod` also read `b`; prelu is leaky_relu with b as its slope.
// clang-format off
HEADRACE_ENUM(Math, affine, clip, leaky_relu, threshold, elu, silu, sigmoid, tanh, softplus, exp, log, erf, sin, cos,
              sqrt, reciprocal, abs, sign, floor, ceil, round,
              add, subtract, multiply, divide, minimum, maximum, prelu, pow, fmod,
              tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh)
// clang-format on

constexpr bool takes_two(Math function) { return function >= Math::add && function <= Math::fmod; }

// Whether it is built from correctly rounded operations in a fixed order, and so has the same bits
// everywhere. The rest come from the C library, and only host layers may use them.
constexpr bool is_reproducible(Math function) { return function < Math::pow; }

}  // namespace headrace
