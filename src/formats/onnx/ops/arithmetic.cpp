// Element-wise ops of several operands, comparisons and casts.
#include <cmath>
#include <limits>

#include "formats/onnx/operators.h"
#include "formats/onnx/ops/formulas.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

template <Math kFunction>
Results import_arithmetic(OnnxNode& n) {
  ValueId result = n.input(0);
  for (const ValueId next : n.inputs(1)) result = arithmetic(n, kFunction, result, next);
  return result;
}

Results import_mean(OnnxNode& n) {
  return scaled(n, import_arithmetic<Math::add>(n).bindings[0].values[0],
                1.0F / static_cast<float>(n.input_count()));
}

Results import_power(OnnxNode& n) {
  const ValueId base = n.input(0);
  const std::optional<float> given = n.scalar(n.input(1));
  const bool is_whole =
      !is_float(n.dtype(n.input(1))) ||
      (given && *given >= 0 && *given <= kLargestWholePower && *given == std::floor(*given));
  if (!is_float(n.dtype(base)) && is_whole) {
    return n.add(IntegerBinary{IntegerMath::pow}, {base, n.cast(n.input(1), n.dtype(base))});
  }
  const ValueId exponent = n.cast(n.input(1), DType::float32);
  const std::optional<float> fixed = n.scalar(exponent);
  if (fixed && *fixed != 0 && std::fabs(*fixed) <= kLargestWholePower && is_float(n.dtype(base))) {
    return with_rank(n, n.apply(power(*fixed), base), n.rank(exponent));
  }
  return n.cast(n.add(Binary{Math::pow}, {n.cast(base, DType::float32), exponent}), n.dtype(base));
}

Results import_modulo(OnnxNode& n) {
  const ValueId x = n.input(0);
  const ValueId y = n.input(1);
  if (!is_float(n.dtype(x)))
    return n.add(IntegerBinary{n.flag("fmod") ? IntegerMath::remainder : IntegerMath::modulo}, {x, y});
  const ValueId rest = n.add(Binary{Math::fmod}, {x, y});
  if (n.flag("fmod")) return rest;
  // The result takes the divisor's sign, even if it is zero.
  const ValueId zero = number(n, 0);
  const ValueId sign = n.apply(Activation::of(Math::sign), y);
  const ValueId moved = where(n, less(n, times(n, rest, sign), zero), plus(n, rest, y), rest);
  return where(n, equal(n, rest, zero), where(n, less(n, y, zero), number(n, -0.0), zero), moved);
}

Results import_prelu(OnnxNode& n) { return n.add(Binary{Math::prelu}, {n.input(0), n.input(1)}); }

template <IntegerMath kFunction>
Results import_bitwise(OnnxNode& n) {
  return n.add(IntegerBinary{kFunction}, {n.input(0), n.input(1)});
}

Results import_shift(OnnxNode& n) {
  const bool left = n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return left ? import_bitwise<IntegerMath::shift_left>(n) : import_bitwise<IntegerMath::shift_right>(n);
}

Results import_complement(OnnxNode& n) {
  const ValueId ones = n.add_constant(Tensor::scalar<int64_t>(-1).cast(n.dtype(n.input())));
  return n.add(IntegerBinary{IntegerMath::xor_}, {n.input(), ones});
}

template <Comparison kComparison, bool kSwapped = false>
Results import_comparison(OnnxNode& n) {
  return n.add(Compare{kComparison}, {n.input(kSwapped ? 1 : 0), n.input(kSwapped ? 0 : 1)});
}

Results import_is_infinite(OnnxNode& n) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNever = std::numeric_limits<double>::quiet_NaN();
  const ValueId high = equal(n, n.input(), number(n, n.flag("detect_positive", true) ? kInfinity : kNever));
  const ValueId low = equal(n, n.input(), number(n, n.flag("detect_negative", true) ? -kInfinity : kNever));
  return n.add(IntegerBinary{IntegerMath::or_}, {high, low});
}

// Inside the graph every float is float32, so a cast between floats does nothing.
Results import_cast(OnnxNode& n) {
  const DType dtype = n.op() == "Cast" ? n.data_type("to") : n.dtype(n.stored(1));
  if (!is_float(dtype)) return n.cast(n.stored(0), dtype);
  return is_float(n.dtype(n.stored(0))) ? n.stored(0) : n.cast(n.stored(0), DType::float32);
}

}  // namespace

std::vector<Operator> arithmetic_operators() {
  using enum Device;
  return {
      {"Add", import_arithmetic<Math::add>, npu},
      {"And", import_bitwise<IntegerMath::and_>, host},
      {"BitShift", import_shift, host},
      {"BitwiseAnd", import_bitwise<IntegerMath::and_>, host},
      {"BitwiseNot", import_complement, host},
      {"BitwiseOr", import_bitwise<IntegerMath::or_>, host},
      {"BitwiseXor", import_bitwise<IntegerMath::xor_>, host},
      {"Cast", import_cast, host, "between floats it rounds only at the model's outputs"},
      {"CastLike", import_cast, host},
      {"Div", import_arithmetic<Math::divide>, npu},
      {"Equal", import_comparison<Comparison::equal>, host},
      {"Greater", import_comparison<Comparison::less, true>, host},
      {"GreaterOrEqual", import_comparison<Comparison::less_equal, true>, host},
      {"IsInf", import_is_infinite, host},
      {"IsNaN", [](OnnxNode& n) -> Results { return negation(n, equal(n, n.input(), n.input())); }, host},
      {"Less", import_comparison<Comparison::less>, host},
      {"LessOrEqual", import_comparison<Comparison::less_equal>, host},
      {"Max", import_arithmetic<Math::maximum>, npu},
      {"Mean", import_mean, npu},
      {"Min", import_arithmetic<Math::minimum>, npu},
      {"Mod", import_modulo, host},
      {"Mul", import_arithmetic<Math::multiply>, npu},
      {"Not", [](OnnxNode& n) -> Results { return negation(n, n.input()); }, host},
      {"Or", import_bitwise<IntegerMath::or_>, host},
      {"Pow", import_power, npu, "on the host unless the exponent is one constant"},
      {"PRelu", import_prelu, npu},
      {"Sub", import_arithmetic<Math::subtract>, npu},
      {"Sum", import_arithmetic<Math::add>, npu},
      {"Where", [](OnnxNode& n) -> Results { return n.add(Where{}, n.inputs()); }, host,
       "on the NPU as the mask of a softmax"},
      {"Xor", import_bitwise<IntegerMath::xor_>, host},
  };
}

}  // namespace headrace
