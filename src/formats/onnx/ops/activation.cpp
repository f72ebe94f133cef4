// Functions of one number.
#include <cmath>
#include <limits>
#include <numbers>

#include "formats/onnx/operators.h"
#include "formats/onnx/ops/formulas.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

constexpr float kUnbounded = std::numeric_limits<float>::infinity();

Results import_formula(OnnxNode& n, const Activation& formula) {
  return through_float(n, formula, n.input());
}

template <Math kFunction>
Results import_function(OnnxNode& n) {
  return import_formula(n, Activation::of(kFunction));
}

Results import_negative(OnnxNode& n) {
  const ValueId x = n.input();
  return is_float(n.dtype(x)) ? scaled(n, x, -1, -0.0F) : minus(n, number(n, 0, n.dtype(x)), x);
}

Results import_absolute(OnnxNode& n) { return absolute_value(n, n.input()); }

Results import_relu(OnnxNode& n) {
  const ValueId x = n.input();
  return is_float(n.dtype(x)) ? n.apply(Activation::relu(), x)
                              : arithmetic(n, Math::maximum, x, number(n, 0, n.dtype(x)));
}

Results import_clip(OnnxNode& n) {
  ValueId x = n.input();
  const auto bound = [&](int index, const std::string& name, float fallback) -> std::optional<float> {
    return n.has_input(index) ? n.scalar(n.input(index)) : n.number(name, fallback);
  };
  const std::optional<float> lowest = bound(1, "min", -kUnbounded);
  const std::optional<float> highest = bound(2, "max", kUnbounded);
  if (is_float(n.dtype(x)) && lowest && highest)
    return n.apply(Activation::of(Math::clip, *lowest, *highest), x);
  if (n.has_input(1)) x = arithmetic(n, Math::maximum, x, n.reshape(n.input(1), {}));
  return n.has_input(2) ? arithmetic(n, Math::minimum, x, n.reshape(n.input(2), {})) : x;
}

Activation gated_by(const Activation& gate) { return Activation::combine(Math::multiply, {}, gate); }

Activation gelu(const OnnxNode& n) {
  if (n.choice("approximate", {"none", "tanh"}) == "none") {
    return gated_by(Activation::of(Math::affine, std::numbers::sqrt2_v<float> / 2)
                        .then(Math::erf)
                        .then(Math::affine, 0.5, 0.5));
  }
  // (1 + tanh(y)) / 2 is sigmoid(2y).
  const float slope = 2 * std::sqrt(2 / std::numbers::pi_v<float>);
  return gated_by(gated_by(square().then(Math::affine, 0.044715F * slope, slope)).then(Math::sigmoid));
}

Activation swish(const OnnxNode& n) {
  const float alpha = n.number("alpha", 1);
  return gated_by(alpha == 1 ? Activation::of(Math::sigmoid)
                             : Activation::of(Math::affine, alpha).then(Math::sigmoid));
}

Activation selu(const OnnxNode& n) {
  return Activation::of(Math::elu, n.number("alpha", 1.67326319F))
      .then(Math::affine, n.number("gamma", 1.05070102F));
}

Activation celu(const OnnxNode& n) {
  const float alpha = n.number("alpha", 1);
  const Activation below =
      Activation::of(Math::affine, 1 / alpha).then(exp_minus_one()).then(Math::affine, alpha);
  return Activation::combine(Math::add, Activation::relu(), below.then(Math::clip, -kUnbounded, 0));
}

// sign(x) * (|x| - bias) where |x| is above the limit.
Activation shrink(const OnnxNode& n) {
  const Activation outside =
      Activation::of(Math::abs).then(Math::threshold, n.number("lambd", 0.5)).then(Math::sign);
  const Activation moved = Activation::combine(
      Math::subtract, {}, Activation::of(Math::sign).then(Math::affine, n.number("bias", 0)));
  return Activation::combine(Math::multiply, outside, moved);
}

Activation hard_swish(const OnnxNode& /*n*/) { return gated_by(hard_sigmoid(1.0F / 6, 0.5)); }
Activation mish(const OnnxNode& /*n*/) { return gated_by(Activation::of(Math::softplus).then(Math::tanh)); }
Activation tangent(const OnnxNode& /*n*/) {
  return Activation::combine(Math::divide, Activation::of(Math::sin), Activation::of(Math::cos));
}
Activation hard_sigmoid_of(const OnnxNode& n) {
  return hard_sigmoid(n.number("alpha", 0.2F), n.number("beta", 0.5));
}
Activation leaky_relu(const OnnxNode& n) {
  return Activation::of(Math::leaky_relu, n.number("alpha", 0.01F));
}
Activation elu(const OnnxNode& n) { return Activation::of(Math::elu, n.number("alpha", 1)); }
Activation thresholded_relu(const OnnxNode& n) {
  return Activation::of(Math::threshold, n.number("alpha", 1));
}

Activation hyperbolic_cosine(const OnnxNode& /*n*/) {
  const Activation mean =
      Activation::combine(Math::add, {}, Activation::of(Math::reciprocal)).then(Math::affine, 0.5);
  return Activation::of(Math::abs).then(Math::exp).then(mean);
}

Activation hyperbolic_sine(const OnnxNode& n) {
  return Activation::combine(Math::multiply, Activation::of(Math::tanh), hyperbolic_cosine(n));
}

template <Activation (*kFormula)(const OnnxNode&)>
Results import_composite(OnnxNode& n) {
  return import_formula(n, kFormula(n));
}

template <Activation (*kGate)(const OnnxNode&)>
Results import_gated_unit(OnnxNode& n) {
  return times(n, n.apply(kGate(n), n.input(0)), n.input(1));
}

}  // namespace

std::vector<Operator> activation_operators() {
  using enum Device;
  return {
      {"Abs", import_absolute, npu},
      {"Acos", import_function<Math::acos>, host},
      {"Acosh", import_function<Math::acosh>, host},
      {"Asin", import_function<Math::asin>, host},
      {"Asinh", import_function<Math::asinh>, host},
      {"Atan", import_function<Math::atan>, host},
      {"Atanh", import_function<Math::atanh>, host},
      {"Ceil", import_function<Math::ceil>, npu},
      {"Celu", import_composite<celu>, npu},
      {"Clip", import_clip, npu},
      {"Cos", import_function<Math::cos>, npu},
      {"Cosh", import_composite<hyperbolic_cosine>, npu},
      {"Elu", import_composite<elu>, npu},
      {"Erf", import_function<Math::erf>, npu},
      {"Exp", import_function<Math::exp>, npu},
      {"Expm1", [](OnnxNode& n) { return import_formula(n, exp_minus_one()); }, npu},
      {"Floor", import_function<Math::floor>, npu},
      {"GeGLU", import_gated_unit<gelu>, npu},
      {"Gelu", import_composite<gelu>, npu},
      {"HardSigmoid", import_composite<hard_sigmoid_of>, npu},
      {"HardSwish", import_composite<hard_swish>, npu},
      {"LeakyRelu", import_composite<leaky_relu>, npu},
      {"Log", import_function<Math::log>, npu},
      {"Mish", import_composite<mish>, npu},
      {"Neg", import_negative, npu},
      {"Reciprocal", import_function<Math::reciprocal>, npu},
      {"Relu", import_relu, npu},
      {"Round", import_function<Math::round>, npu},
      {"Selu", import_composite<selu>, npu},
      {"Shrink", import_composite<shrink>, npu},
      {"Sigmoid", import_function<Math::sigmoid>, npu},
      {"Sign", import_function<Math::sign>, npu},
      {"Sin", import_function<Math::sin>, npu},
      {"Sinh", import_composite<hyperbolic_sine>, npu},
      {"Softplus", import_function<Math::softplus>, npu},
      {"Softsign", [](OnnxNode& n) { return import_formula(n, softsign()); }, npu},
      {"Sqrt", import_function<Math::sqrt>, npu},
      {"SwiGLU", import_gated_unit<swish>, npu},
      {"Swish", import_composite<swish>, npu},
      {"Tan", import_composite<tangent>, npu},
      {"Tanh", import_function<Math::tanh>, npu},
      {"ThresholdedRelu", import_composite<thresholded_relu>, npu},
  };
}

}  // namespace headrace
