#pragma once

#include "kernels/backends.h"
#include "kernels/generic/functions.h"

namespace headrace::generic {

template <class S>
void apply(Math function, const float* a, const float* b, float* out, int64_t count, float alpha,
           float beta) {
  using F = Floats<S>;
  using Fn = Functions<S>;
  const auto each = [=](auto one) {
    for_each_vector<S>(count,
                       [=](int64_t i, auto lanes) { store<S>(out + i, one(load<S>(a + i, lanes)), lanes); });
  };
  const auto each_pair = [=](auto two) {
    for_each_vector<S>(count, [=](int64_t i, auto lanes) {
      store<S>(out + i, two(load<S>(a + i, lanes), load<S>(b + i, lanes)), lanes);
    });
  };
  switch (function) {
    case Math::affine: return each([=](F x) { return S::fma(x, S::splat(alpha), S::splat(beta)); });
    case Math::clip: return each([=](F x) { return Fn::clip(x, alpha, beta); });
    case Math::leaky_relu: return each([=](F x) { return Fn::leaky_relu(x, S::splat(alpha)); });
    case Math::threshold: return each([=](F x) { return x > alpha ? x : S::splat(0.0F); });
    case Math::elu: return each([=](F x) { return x < 0 ? Fn::exp_minus_one(x) * alpha : x; });
    case Math::silu: return each([](F x) { return Fn::silu(x); });
    case Math::sigmoid: return each([](F x) { return Fn::sigmoid(x); });
    case Math::tanh: return each([](F x) { return Fn::tanh(x); });
    case Math::softplus: return each([](F x) { return Fn::softplus(x); });
    case Math::exp: return each([](F x) { return Fn::exp(x); });
    case Math::log: return each([](F x) { return Fn::log(x); });
    case Math::erf: return each([](F x) { return Fn::erf(x); });
    case Math::sin: return each([](F x) { return Fn::sin(x); });
    case Math::cos: return each([](F x) { return Fn::cos(x); });
    case Math::sqrt: return each([](F x) { return S::sqrt(x); });
    case Math::reciprocal: return each([](F x) { return 1.0F / x; });
    case Math::abs: return each([](F x) { return Fn::abs(x); });
    case Math::sign: return each([](F x) { return x > 0 ? S::splat(1.0F) : x < 0 ? S::splat(-1.0F) : x; });
    case Math::floor: return each([](F x) { return S::floor(x); });
    case Math::ceil: return each([](F x) { return -S::floor(-x); });
    case Math::round: return each([](F x) { return S::round(x); });
    case Math::add: return each_pair([](F x, F y) { return x + y; });
    case Math::subtract: return each_pair([](F x, F y) { return x - y; });
    case Math::multiply: return each_pair([](F x, F y) { return x * y; });
    case Math::divide: return each_pair([](F x, F y) { return x / y; });
    // A NaN on either side gives NaN.
    case Math::minimum: return each_pair([](F x, F y) { return x <= Fn::kInfinity ? S::min(x, y) : x; });
    case Math::maximum: return each_pair([](F x, F y) { return x <= Fn::kInfinity ? S::max(x, y) : x; });
    case Math::prelu: return each_pair([](F x, F y) { return Fn::leaky_relu(x, y); });
    default: return apply_library_math(function, a, b, out, count);
  }
}

}  // namespace headrace::generic
