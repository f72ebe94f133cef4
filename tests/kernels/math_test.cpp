#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/tables.h"

namespace headrace::testing {
namespace {

std::vector<float> applied(const Kernels& kernels, Math function, const std::vector<float>& a,
                           const std::vector<float>& b) {
  std::vector<float> out(a.size());
  kernels.apply(function, a.data(), b.data(), out.data(), std::ssize(a), 0.25F, 2);
  return out;
}

// IEEE 754 does not say which NaN an operation gives.
bool same_float(float a, float b) {
  return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b) || (std::isnan(a) && std::isnan(b));
}

// The error is at most `relative` times the true value, plus `absolute`. docs/arithmetic.md lists these.
struct ErrorBound {
  Math function;
  double (*reference)(double);
  float lowest, highest;
  double relative, absolute;
};

constexpr std::array<ErrorBound, 10> kErrorBounds = {{
    {Math::exp, [](double x) { return std::exp(x); }, -87, 88.7F, 4e-7, 0},
    {Math::log, [](double x) { return std::log(x); }, 0, 3e38F, 4e-7, 0},
    {Math::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, -87, 200, 4e-7, 0},
    {Math::silu, [](double x) { return x / (1 + std::exp(-x)); }, -87, 200, 4e-7, 0},
    {Math::softplus, [](double x) { return std::log1p(std::exp(x)); }, -86, 200, 6e-7, 0},
    {Math::tanh, [](double x) { return std::tanh(x); }, -50, 50, 1e-6, 0},
    {Math::elu, [](double x) { return x < 0 ? std::expm1(x) / 4 : x; }, -200, 200, 1e-6, 0},
    {Math::erf, [](double x) { return std::erf(x); }, -20, 20, 1e-6, 0},
    {Math::sin, [](double x) { return std::sin(x); }, -1e5F, 1e5F, 0, 3e-7},
    {Math::cos, [](double x) { return std::cos(x); }, -1e5F, 1e5F, 0, 3e-7},
}};

TEST_P(Table, FunctionsStayWithinTheirBoundsOfLibm) {
  for (const ErrorBound& bound : kErrorBounds) {
    // Spread evenly over the whole range, and over ever smaller parts of it around zero.
    std::vector<float> x = numbers.reals(20000, bound.lowest, bound.highest);
    for (int i = 0; i < 15000; ++i) x[i] = std::ldexp(x[i], -(i % (bound.function == Math::log ? 270 : 30)));
    const std::vector<float> y = applied(kernels(), bound.function, x, x);
    double worst = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      const double truth = bound.reference(x[i]);
      if (y[i] == truth) continue;
      const double share = std::fabs(y[i] - truth) / (bound.relative * std::fabs(truth) + bound.absolute);
      worst = std::isnan(share) ? INFINITY : std::max(worst, share);
    }
    EXPECT_LE(worst, 1) << to_string(bound.function);
  }
}

TEST_P(Table, EveryFunctionHasTheScalarTablesBits) {
  const std::vector<float> special = {0,      -0.0F, 0.5F,   -2.5F,    1e-42F,    88.5F,
                                      -88.5F, 3e38F, -3e38F, INFINITY, -INFINITY, NAN};
  std::vector<float> a = numbers.reals(1001, -12, 12);
  std::vector<float> b = numbers.reals(1001, -12, 12);
  for (size_t i = 0; i < special.size() * special.size(); ++i) {
    a[i] = special[i / special.size()];
    b[i] = special[i % special.size()];
  }
  for (size_t index = 0; index < enum_count<Math>(); ++index) {
    const auto function = static_cast<Math>(index);
    EXPECT_TRUE(
        std::ranges::equal(applied(kernels(), function, a, b), applied(scalar(), function, a, b), same_float))
        << to_string(function);
  }
}

TEST_P(Table, FunctionsGiveTheseExactValues) {
  struct Case {
    Math function;
    float a, b, result;
  };
  const std::vector<Case> cases = {{Math::affine, 8, 0, 4},
                                   {Math::clip, 0, 0, 0.25F},
                                   {Math::clip, 3, 0, 2},
                                   {Math::clip, NAN, 0, NAN},
                                   {Math::leaky_relu, -8, 0, -2},
                                   {Math::threshold, 0.25F, 0, 0},
                                   {Math::threshold, 1, 0, 1},
                                   {Math::exp, 0, 0, 1},
                                   {Math::exp, 89, 0, INFINITY},
                                   {Math::exp, -INFINITY, 0, 0},
                                   {Math::exp, NAN, 0, NAN},
                                   {Math::log, 1, 0, 0},
                                   {Math::log, 0, 0, -INFINITY},
                                   {Math::log, -1, 0, NAN},
                                   {Math::log, INFINITY, 0, INFINITY},
                                   {Math::sigmoid, 0, 0, 0.5F},
                                   {Math::sigmoid, INFINITY, 0, 1},
                                   {Math::tanh, -INFINITY, 0, -1},
                                   {Math::erf, INFINITY, 0, 1},
                                   {Math::sqrt, 9, 0, 3},
                                   {Math::reciprocal, -4, 0, -0.25F},
                                   {Math::abs, -0.0F, 0, 0},
                                   {Math::sign, -7, 0, -1},
                                   {Math::floor, -1.5F, 0, -2},
                                   {Math::ceil, -1.5F, 0, -1},
                                   {Math::round, 2.5F, 0, 2},
                                   {Math::round, 3.5F, 0, 4},
                                   {Math::add, 6, 3, 9},
                                   {Math::subtract, 6, 3, 3},
                                   {Math::multiply, 6, 3, 18},
                                   {Math::divide, 6, 3, 2},
                                   {Math::minimum, 6, 3, 3},
                                   {Math::minimum, NAN, 3, NAN},
                                   {Math::maximum, 6, 3, 6},
                                   {Math::maximum, 6, NAN, NAN},
                                   {Math::prelu, -6, 3, -18},
                                   {Math::pow, 6, 3, 216},
                                   {Math::fmod, -7, 3, -1}};
  for (const auto& [function, a, b, result] : cases) {
    EXPECT_PRED2(same_float, applied(kernels(), function, {a}, {b})[0], result)
        << to_string(function) << " of " << a;
  }
}

}  // namespace
}  // namespace headrace::testing
