// Elementary functions from correctly rounded operations alone, good to a few units in the last place.
#pragma once

#include "kernels/generic/vectors.h"

namespace headrace::generic {

template <class S>
struct Functions {
  using F = Floats<S>;
  using I = Ints<S>;
  static constexpr float kInfinity = __builtin_inff();
  static constexpr float kLn2High = 0.693359375F;  // few enough bits that multiples are exact
  static constexpr float kLn2Low = -2.12194440e-4F;

  // The coefficients run from the constant term up.
  template <class... Rest>
  HEADRACE_INLINE static F polynomial(F x, float first, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) {
      return S::splat(first);
    } else {
      return S::fma(polynomial(x, rest...), x, S::splat(first));
    }
  }

  // A NaN stays one.
  HEADRACE_INLINE static F clip(F x, float low, float high) {
    return S::min(S::splat(high), S::max(S::splat(low), x));
  }
  HEADRACE_INLINE static F abs(F x) { return from_bits<S>(bits_of<S>(x) & 0x7fffffff); }
  HEADRACE_INLINE static F leaky_relu(F x, F slope) { return x < 0 ? x * slope : x; }

  // e^x for x clipped to where the result is a normal number.
  HEADRACE_INLINE static F finite_exp(F x) {
    x = clip(x, -87.0F, 88.0F);
    // Adding 1.5 * 2^23 rounds to a whole number and leaves it, biased as an exponent, in the low bits.
    constexpr float kRounder = 0x1.8p23F + 127;
    const F biased = S::fma(x, S::splat(1.44269504F), S::splat(kRounder));
    const F twos = biased - kRounder;
    const F rest = S::fma(twos, S::splat(-kLn2Low), S::fma(twos, S::splat(-kLn2High), x));
    // A minimax fit on |rest| <= ln(2) / 2.
    const F fraction =
        polynomial(rest, 1.0F, 0.999999702F, 0.499991506F, 0.166676372F, 0.0418979488F, 0.00829029083F);
    return fraction * from_bits<S>(bits_of<S>(biased) << 23);
  }

  HEADRACE_INLINE static F exp(F x) {
    // The last binade is reached from one below it, and beyond that the product overflows as it should.
    const F result = finite_exp(x > 88.0F ? x - 1.0F : x);
    return x < -87.0F ? S::splat(0.0F) : x > 88.0F ? result * 2.71828183F : result;
  }

  HEADRACE_INLINE static F exp_minus_one(F x) {
    const F series =
        x * polynomial(x, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
    return abs(x) < 0.35F ? series : finite_exp(x) - 1.0F;
  }

  HEADRACE_INLINE static F sigmoid(F x) { return 1.0F / (1.0F + finite_exp(-x)); }
  HEADRACE_INLINE static F silu(F x) { return x / (1.0F + finite_exp(-x)); }

  HEADRACE_INLINE static F tanh(F x) {
    const F grown = exp_minus_one(clip(x, -10.0F, 10.0F) * 2.0F);
    return grown / (grown + 2.0F);
  }

  // log(1 + x) for x in [-0.3, 1], as 2 atanh(x / (2 + x)).
  HEADRACE_INLINE static F log_near_one(F x) {
    const F s = x / (2.0F + x);
    return s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13);
  }

  HEADRACE_INLINE static F log(F x) {
    constexpr int32_t kRootHalf = 0x3f3504f3;
    const auto subnormal = x < 0x1p-126F;
    const I shifted = (bits_of<S>(subnormal ? x * 0x1p24F : x) & 0x7fffffff) - kRootHalf;
    const F twos = to_floats<S>(shifted >> 23) - (subnormal ? S::splat(24.0F) : S::splat(0.0F));
    const F fraction = from_bits<S>((shifted & 0x7fffff) + kRootHalf);
    const F result =
        S::fma(twos, S::splat(kLn2High), S::fma(twos, S::splat(kLn2Low), log_near_one(fraction - 1.0F)));
    const F not_positive = x == 0 ? S::splat(-kInfinity) : S::splat(__builtin_nanf(""));
    return x > 0 ? (x == kInfinity ? x : result) : not_positive;
  }

  HEADRACE_INLINE static F softplus(F x) { return S::max(S::splat(0.0F), x) + log_near_one(exp(-abs(x))); }

  // The Taylor series near zero, and elsewhere formula 7.1.26 of Abramowitz and Stegun.
  HEADRACE_INLINE static F erf(F x) {
    const F square = x * x;
    const F series = x * 1.12837917F *
                     polynomial(square, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
    const F t = 1.0F / S::fma(abs(x), S::splat(0.3275911F), S::splat(1.0F));
    const F tail = t * polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
    const F magnitude = S::fma(-tail, finite_exp(-square), S::splat(1.0F));
    return square < 0.25F ? series : x < 0 ? -magnitude : magnitude;
  }

  // sin(x - turns * pi), for a result in the first half turn either side of zero.
  HEADRACE_INLINE static F sin_reduced(F x, F turns) {
    F rest = S::fma(turns, S::splat(-3.14159274F), x);
    rest = S::fma(turns, S::splat(8.74227766e-8F), rest);
    rest = clip(S::fma(turns, S::splat(3.43024902e-15F), rest), -1.6F, 1.6F);
    return rest * polynomial(rest * rest, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880,
                             -1.0F / 39916800, 1.0F / 6227020800.0F);
  }
  HEADRACE_INLINE static F negated_if_odd(F value, F whole) {
    return S::floor(whole * 0.5F) * 2.0F == whole ? value : -value;
  }
  HEADRACE_INLINE static F sin(F x) {
    const F turns = S::round(x * 0.318309886F);
    return negated_if_odd(sin_reduced(x, turns), turns);
  }
  HEADRACE_INLINE static F cos(F x) {
    const F turns = S::round(S::fma(x, S::splat(0.318309886F), S::splat(0.5F)));
    return negated_if_odd(sin_reduced(x, turns - 0.5F), turns);
  }
};

}  // namespace headrace::generic
