#include "formats/onnx/ops/codes.h"

#include <limits>

#include "ir/algebra.h"

namespace headrace {
namespace {

std::pair<float, float> limits_of(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) -> std::pair<float, float> {
    if constexpr (std::is_integral_v<T>)
      return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
    refuse("it quantizes to a float type, which headrace does not");
  });
}

ScaleAxis scale_axis_of(const OnnxNode& n) { return {n.integer("axis", 1), n.integer("block_size", 0)}; }

// A scale or a zero point as floats that broadcast against `x`.
ValueId grid_parameter(OnnxNode& n, int index, ValueId x, ScaleAxis along) {
  const ValueId given = n.cast(n.input(index), DType::float32);
  if (n.shape(given).is_fixed() && n.shape(given).elements() == 1) return n.reshape(given, {});
  const int position = axis_from_front(along.axis, n.rank(x));
  if (along.block <= 0) return n.rank(given) == 1 ? along_axis(n, given, position, n.rank(x)) : given;
  std::vector<int64_t> blocks = counting(fixed_sizes(n, x)[position]);
  for (int64_t& item : blocks) item /= along.block;
  return take(n, given, position, blocks);
}

// How many steps from the zero point the nearest code is.
Activation steps_on_grid(float scale, float zero, DType dtype) {
  const auto [lowest, highest] = limits_of(dtype);
  return Activation::of(Math::affine, 1 / scale)
      .then(Math::round)
      .then(Math::clip, lowest - zero, highest - zero);
}

// Dequantizes before whatever only moved, pooled or resized the codes. Those ops then work on real values
// like any other layer, and the dequantization meets the rounding that it undoes.
class EarlyDequantizer {
 public:
  EarlyDequantizer(Importer& importer, float scale, float zero, DType dtype)
      : importer_(importer), scale_(scale), zero_(zero), dtype_(dtype) {}

  ValueId real(ValueId codes) {
    if (const auto done = reals_.find(codes); done != reals_.end()) return done->second;
    const Node* node = importer_.graph().producer(codes);
    if (node != nullptr && commutes(*node)) return reals_[codes] = repeated(*node);
    const ValueId steps = scaled(importer_, importer_.cast(codes, DType::float32), 1, -zero_);
    return reals_[codes] = scaled(importer_, steps, scale_);
  }

 private:
  bool is_rounding(const Node& node) const {
    return node.is<Unary>() && node.as<Unary>()->activation == rounding_to(dtype_);
  }

  bool holds_codes(ValueId value) const {
    if (importer_.dtype(value) == dtype_) return true;
    const Node* node = importer_.graph().producer(value);
    if (node == nullptr) return false;
    if (node->is<Cast>()) return importer_.dtype(node->input()) == dtype_ && is_float(importer_.dtype(value));
    return is_rounding(*node) ||
           (op_role(node->op) == Role::movement && !node->is<Concat, Pad>() && holds_codes(node->input()));
  }

  bool commutes(const Node& node) const {
    if (node.is<Cast>()) return holds_codes(node.input());
    return op_role(node.op) == Role::movement || node.is<Resize>() || is_rounding(node);
  }

  ValueId repeated(const Node& node) {
    std::vector<ValueId> inputs = node.inputs;
    for (int index = 0; index < std::ssize(inputs); ++index) {
      if (moves_input(node.op, index)) inputs[index] = real(inputs[index]);
    }
    if (node.is<Cast>()) return inputs[0];
    Op op = node.op;
    if (auto* pad = op.as<Pad>()) pad->value = (pad->value - zero_) * scale_;
    if (node.is<Unary>()) op = Unary{steps_on_grid(scale_, zero_, dtype_).then(Math::affine, scale_)};
    std::vector<int> origins = importer_.set_origins(node.origins);
    const ValueId result = importer_.add(std::move(op), std::move(inputs));
    importer_.set_origins(std::move(origins));
    return result;
  }

  Importer& importer_;
  float scale_;
  float zero_;
  DType dtype_;
  std::map<ValueId, ValueId> reals_;
};

}  // namespace

Activation rounding_to(DType dtype) {
  const auto [lowest, highest] = limits_of(dtype);
  return Activation::of(Math::round).then(Math::clip, lowest, highest);
}

ValueId centred_codes(OnnxNode& n, int data, int zero_point, ScaleAxis along) {
  const ValueId x = n.cast(n.input(data), DType::float32);
  return n.has_input(zero_point) ? minus(n, x, grid_parameter(n, zero_point, x, along)) : x;
}

ValueId real_values(OnnxNode& n, int first, ScaleAxis along) {
  const ValueId codes = n.input(first);
  const ValueId scale = grid_parameter(n, first + 1, codes, along);
  const std::optional<float> zero =
      n.has_input(first + 2) ? n.scalar(grid_parameter(n, first + 2, codes, along)) : 0.0F;
  if (zero && n.scalar(scale) > 0.0F && !is_float(n.dtype(codes)))
    return EarlyDequantizer(n.importer(), *n.scalar(scale), *zero, n.dtype(codes)).real(codes);
  return times(n, centred_codes(n, first, first + 2, along), scale);
}

ValueId to_codes(Builder& b, ValueId x, ValueId scale, ValueId zero_point, DType dtype) {
  if (const auto step = b.scalar(scale), zero = b.scalar(zero_point); step && zero)
    return b.cast(b.apply(steps_on_grid(*step, *zero, dtype).then(Math::affine, 1, *zero), x), dtype);
  const auto [lowest, highest] = limits_of(dtype);
  const ValueId steps = plus(b, b.apply(Activation::of(Math::round), over(b, x, scale)), zero_point);
  return b.cast(b.apply(Activation::of(Math::clip, lowest, highest), steps), dtype);
}

ValueId requantized(OnnxNode& n, ValueId x, int first, DType dtype, ScaleAxis along) {
  const ValueId scale = grid_parameter(n, first, x, along);
  if (!n.has_input(first + 1)) return to_codes(n, x, scale, number(n, 0), dtype);
  if (n.scope().has_nibbles(n.source().inputs[first + 1]))
    refuse("it gives 4-bit integers, which headrace takes only as weights");
  return to_codes(n, x, scale, grid_parameter(n, first + 1, x, along), n.dtype(n.input(first + 1)));
}

Results import_quantize(OnnxNode& n) {
  const DType dtype = n.integer("output_dtype", 0) == 0 ? DType::uint8 : n.data_type("output_dtype");
  return requantized(n, n.cast(n.input(), DType::float32), 1, dtype, scale_axis_of(n));
}

Results import_dequantize(OnnxNode& n) { return real_values(n, 0, scale_axis_of(n)); }

}  // namespace headrace
