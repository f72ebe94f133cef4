// Attention and RotaryEmbedding, as the products, softmax and moves that they stand for.
#include <array>
#include <cmath>
#include <limits>

#include "formats/onnx/operators.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

enum AttentionInput : int { kQueries, kKeys, kValues, kMask, kPastKeys, kPastValues, kValidKeys };

constexpr double kMasked = -std::numeric_limits<double>::infinity();

// From [batch, tokens, heads * size] to [batch, heads, tokens, size], unless it is that already.
ValueId by_head(OnnxNode& n, int input, const std::string& heads) {
  const std::vector<int64_t> sizes = fixed_sizes(n, n.input(input));
  if (sizes.size() == 4) return n.input(input);
  expect(sizes.size() == 3, "input ", input, " has the shape ", n.shape(n.input(input)));
  return n.move_axis(n.reshape(n.input(input), {sizes[0], sizes[1], n.integer(heads), -1}), 2, 1);
}

ValueId heads_merged(Builder& b, ValueId x) { return regrouped(b, b.move_axis(x, 1, 2), {0, 1, 2, 4}); }

// Gives each query head its group's keys or values.
ValueId for_each_query_head(Builder& b, ValueId x, int64_t heads) {
  const int64_t groups = b.shape(x)[1];
  expect(groups > 0 && heads % groups == 0, heads, " query heads do not make ", groups, " groups");
  if (groups == heads || groups == 1) return x;
  std::vector<int64_t> picks = counting(heads);
  for (int64_t& pick : picks) pick /= heads / groups;
  return take(b, x, 1, picks);
}

// What is added to the scores: the given mask, and minus infinity where position forbids attention.
std::optional<ValueId> attention_bias(OnnxNode& n, int64_t queries, int64_t keys) {
  std::optional<ValueId> bias;
  const auto include = [&](ValueId mask) {
    if (n.dtype(mask) == DType::bool_) mask = where(n, mask, number(n, 0), number(n, kMasked));
    bias = bias ? plus(n, *bias, mask) : n.cast(mask, DType::float32);
  };
  if (n.has_input(kMask)) {
    const ValueId mask = with_rank(n, n.input(kMask), 1);
    // Opset 24 began to mask the keys beyond a short mask. Before it, a mask of one key broadcasts.
    const int64_t given = fixed_sizes(n, mask).back();
    const int64_t missing = n.opset() < 24 && given == 1 ? 0 : keys - given;
    include(padded(n, mask, -1, 0, missing, n.dtype(mask) == DType::bool_ ? 0 : kMasked));
  }
  const ValueId key_positions = integers(n, counting(keys));
  ValueId offset = integers(n, {n.has_input(kPastKeys) ? fixed_sizes(n, n.input(kPastKeys)).at(2) : 0});
  if (n.has_input(kValidKeys)) {
    const ValueId valid = along_axis(n, n.indices(kValidKeys), 0, 4);
    include(less(n, key_positions, valid));
    offset = minus(n, valid, integers(n, {queries}));
  }
  const int64_t behind = n.integer("left_window_size", -1);
  const int64_t ahead = n.flag("is_causal") ? 0 : n.integer("right_window_size", -1);
  if (behind < 0 && ahead < 0) return bias;
  const ValueId distance =
      minus(n, key_positions, plus(n, unsqueezed(n, integers(n, counting(queries)), {1}), offset));
  if (ahead >= 0) include(at_most(n, distance, integers(n, {ahead})));
  if (behind >= 0) include(at_most(n, integers(n, {-behind}), distance));
  return bias;
}

// A row with no key to attend to gives zeros, where a plain softmax would give NaN.
ValueId masked_softmax(Builder& b, ValueId scores, ValueId bias) {
  const ValueId is_open = less(b, number(b, kMasked), reduced(b, Reduction::max, bias, {b.rank(bias) - 1}));
  const ValueId weights = b.add(Softmax{}, {scores, where(b, is_open, bias, number(b, 0))});
  const Tensor* known = b.constant(is_open);
  if (known != nullptr && known->bytes().text().find('\0') == std::string_view::npos) return weights;
  return times(b, weights, b.cast(is_open, DType::float32));
}

Results import_attention(OnnxNode& n) {
  const ValueId queries = by_head(n, kQueries, "q_num_heads");
  ValueId keys = by_head(n, kKeys, "kv_num_heads");
  ValueId values = by_head(n, kValues, "kv_num_heads");
  if (n.has_input(kPastKeys)) {
    keys = n.concat({n.input(kPastKeys), keys}, 2);
    values = n.concat({n.input(kPastValues), values}, 2);
  }
  const Shape shape = n.shape(queries);
  const ValueId products =
      n.add(MatMul{.transpose_b = true}, {queries, for_each_query_head(n, keys, shape[1])});
  const ValueId raw = scaled(n, products, n.number("scale", 1 / std::sqrt(static_cast<float>(shape[3]))));
  const float cap = n.number("softcap", 0);
  const ValueId capped =
      cap > 0 ? n.apply(Activation::of(Math::affine, 1 / cap).then(Math::tanh).then(Math::affine, cap), raw)
              : raw;
  const std::optional<ValueId> bias = attention_bias(n, shape[2], fixed_sizes(n, keys)[2]);
  const ValueId weights = bias ? masked_softmax(n, capped, *bias) : n.add(Softmax{}, {capped});
  const ValueId mixed = n.add(MatMul{}, {weights, for_each_query_head(n, values, shape[1])});

  const std::array stages = {raw, capped, bias ? plus(n, capped, *bias) : capped, weights};
  const int64_t shown = n.integer("qk_matmul_output_mode", 0);
  expect(shown >= 0 && shown < std::ssize(stages), "its qk_matmul_output_mode is ", shown);
  return {n.rank(n.input(kQueries)) == 3 ? heads_merged(n, mixed) : mixed, keys, values, stages[shown]};
}

Results import_rotary_embedding(OnnxNode& n) {
  const ValueId x = by_head(n, 0, "num_heads");
  const int64_t size = n.shape(x)[3];
  const int64_t turned = n.integer("rotary_embedding_dim", 0) > 0 ? n.integer("rotary_embedding_dim") : size;
  const auto table = [&](int input) {
    const ValueId rows = n.has_input(3) ? n.add(Gather{0}, {n.input(input), n.indices(3)}) : n.input(input);
    return unsqueezed(n, n.slice(rows, -1, 0, turned / 2), {1});
  };
  const ValueId cosines = table(1);
  const ValueId sines = table(2);
  const bool interleaved = n.flag("interleaved");
  const ValueId real = interleaved ? n.slice(x, 3, 0, turned, 2) : n.slice(x, 3, 0, turned / 2);
  const ValueId imaginary = interleaved ? n.slice(x, 3, 1, turned, 2) : n.slice(x, 3, turned / 2, turned);
  const std::vector<ValueId> halves = {minus(n, times(n, real, cosines), times(n, imaginary, sines)),
                                       plus(n, times(n, real, sines), times(n, imaginary, cosines))};
  ValueId y = interleaved ? regrouped(n, stacked(n, halves, 4), {0, 1, 2, 3, 5}) : n.concat(halves, 3);
  if (turned < size) y = n.concat({y, n.slice(x, 3, turned, size)}, 3);
  return n.rank(n.input()) == 3 ? heads_merged(n, y) : y;
}

}  // namespace

std::vector<Operator> attention_operators() {
  return {
      {"Attention", import_attention, Device::npu},
      {"RotaryEmbedding", import_rotary_embedding, Device::npu},
  };
}

}  // namespace headrace
