// Recognises normalizations that an exporter spelled out. As single layers they keep their statistics wide,
// where a square or a variance in 8 bits would lose nearly everything. Gains and biases fold in later.
#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/rules.h"

namespace headrace {
namespace {

bool is_square(const Node* node) {
  return node != nullptr && node->is<Unary>() &&
         node->as<Unary>()->activation == Activation::combine(Math::multiply, {}, {});
}

// sqrt(mean(x²) + epsilon), or its reciprocal.
struct Spread {
  ValueId x;
  Reduce axes;
  float epsilon;
};

std::optional<Spread> spread_behind(const Graph& graph, ValueId value, bool inverted) {
  const Node* root = producer_of<Unary>(graph, value);
  const Node* mean = root == nullptr ? nullptr : reduction_behind(graph, root->input(), Reduction::mean);
  if (mean == nullptr || !is_square(graph.producer(mean->input()))) return std::nullopt;
  const Activation& formula = root->as<Unary>()->activation;
  const float epsilon =
      !formula.empty() && formula.terms[0].function == Math::affine ? formula.terms[0].beta : 0;
  Activation expected =
      (epsilon == 0 ? Activation() : Activation::of(Math::affine, 1, epsilon)).then(Math::sqrt);
  if (inverted) expected = expected.then(Math::reciprocal);
  const ValueId x = graph.producer(mean->input())->input();
  if (formula != expected || !graph.shape(x).is_fixed()) return std::nullopt;
  return Spread{x, *mean->as<Reduce>(), epsilon};
}

// The x of `x - mean(x)`.
std::optional<ValueId> uncentred(const Graph& graph, ValueId value, const Reduce& axes) {
  const Node* difference = graph.producer(value);
  const Node* mean = is_binary(difference, Math::subtract)
                         ? reduction_behind(graph, difference->input(1), Reduction::mean)
                         : nullptr;
  if (mean == nullptr || mean->input() != difference->input(0) || *mean->as<Reduce>() != axes)
    return std::nullopt;
  return mean->input();
}

// The operand of a product other than `factor`.
std::optional<ValueId> cofactor(const Graph& graph, ValueId product, ValueId factor) {
  const Node* node = graph.producer(product);
  if (!is_binary(node, Math::multiply) || (node->input(0) != factor && node->input(1) != factor))
    return std::nullopt;
  return node->input(node->input(0) == factor ? 1 : 0);
}

}  // namespace

// d / sqrt(mean(d²) + epsilon) is an RMS norm of d, and a layer norm of x if d is x - mean(x).
std::optional<Patch> recognise_layer_norm(const Graph& graph, const Node& node) {
  const bool multiplies = is_binary(&node, Math::multiply);
  if (!multiplies && !is_binary(&node, Math::divide)) return std::nullopt;
  for (size_t side = multiplies ? 0 : 1; side < 2; ++side) {
    const std::optional<Spread> spread = spread_behind(graph, node.input(side), multiplies);
    if (!spread || spread->x != node.input(1 - side)) continue;
    const std::optional<ValueId> x = uncentred(graph, spread->x, spread->axes);
    Draft draft(graph);
    return draft.replacing(node, layer_normalized(draft, x.value_or(spread->x), spread->axes.first,
                                                  spread->axes.last, {x.has_value(), spread->epsilon}));
  }
  return std::nullopt;
}

// x / max(sqrt(sum(x²)), floor), a vector scaled to length 1, is an RMS norm over the root of its size. The
// floor only keeps zeros from dividing by zero, and so does an epsilon.
std::optional<Patch> recognise_unit_length(const Graph& graph, const Node& node) {
  constexpr float kNegligibleLength = 1e-10F;
  const Node* root = is_binary(&node, Math::divide) ? producer_of<Unary>(graph, node.input(1)) : nullptr;
  const Node* sum = root == nullptr ? nullptr : reduction_behind(graph, root->input(), Reduction::sum);
  const Node* square = sum == nullptr ? nullptr : graph.producer(sum->input());
  const ValueId x = node.input();
  if (!is_square(square) || square->input() != x || !graph.shape(x).is_fixed() ||
      graph.shape(x).elements() == 0)
    return std::nullopt;
  const Activation& formula = root->as<Unary>()->activation;
  const Activation length = Activation::of(Math::sqrt);
  const Term last = formula.size() == 2 ? formula.terms[1] : Term{};
  const bool is_floored = last.alpha >= 0 && last.alpha <= kNegligibleLength &&
                          last.beta >= std::numeric_limits<float>::max() &&
                          formula == length.then(Math::clip, last.alpha, last.beta);
  if (formula != length && !is_floored) return std::nullopt;

  const Reduce& axes = *sum->as<Reduce>();
  const auto size = static_cast<float>(graph.shape(x).elements(axes.first, axes.last));
  const float epsilon = std::max(last.alpha * last.alpha / size, std::numeric_limits<float>::min());
  Draft draft(graph);
  const ValueId normal = layer_normalized(draft, x, axes.first, axes.last, {false, epsilon});
  return draft.replacing(node, scaled(draft, normal, 1 / std::sqrt(size)));
}

// TensorFlow's form: x * k + (bias - mean(x) * k), where k is gain / sqrt(variance + epsilon).
std::optional<Patch> recognise_folded_layer_norm(const Graph& graph, const Node& node) {
  for (size_t side = 0; side < 2 && is_binary(&node, Math::add); ++side) {
    const Node* product = graph.producer(node.input(side));
    const Node* offset = graph.producer(node.input(1 - side));
    if (!is_binary(product, Math::multiply) || !is_binary(offset, Math::subtract) ||
        graph.constant(offset->input(0)) == nullptr)
      continue;
    for (const ValueId k : product->inputs) {
      const Node* gained = graph.producer(k);
      const std::optional<ValueId> mean = cofactor(graph, offset->input(1), k);
      if (!mean || !is_binary(gained, Math::multiply)) continue;
      const size_t gain = graph.constant(gained->input(0)) != nullptr ? 0 : 1;
      const std::optional<Spread> spread = spread_behind(graph, gained->input(1 - gain), true);
      const std::optional<ValueId> x = spread ? uncentred(graph, spread->x, spread->axes) : std::nullopt;
      if (!x || x != cofactor(graph, product->output(), k) || graph.producer(spread->x)->input(1) != *mean)
        continue;
      Draft draft(graph);
      const ValueId normal =
          layer_normalized(draft, *x, spread->axes.first, spread->axes.last, {true, spread->epsilon});
      return draft.replacing(node, plus(draft, times(draft, normal, gained->input(gain)), offset->input(0)));
    }
  }
  return std::nullopt;
}

// PyTorch's form: reshape to [batch, groups, rest], an instance norm, and reshape back.
std::optional<Patch> recognise_group_norm(const Graph& graph, const Node& node) {
  const Node* back = node.is<Reshape>() ? graph.private_producer<Transpose>(node.input()) : nullptr;
  const Node* norm = back == nullptr ? nullptr : graph.private_producer<GroupNorm>(back->input());
  const Node* forth = norm == nullptr ? nullptr : producer_of<Transpose>(graph, norm->input());
  const Node* split = forth == nullptr ? nullptr : producer_of<Reshape>(graph, forth->input());
  if (split == nullptr || back->op != Op(Transpose{{0, 2, 1}}) || forth->op != back->op) return std::nullopt;
  const GroupNorm& op = *norm->as<GroupNorm>();
  const Shape& shape = graph.shape(node.output());
  const Shape& grouped = graph.shape(split->output());
  if (graph.shape(split->input()) != shape || !shape.is_fixed() || shape.rank() < 2 ||
      grouped[0] != shape[0] || grouped[1] != op.groups || shape[1] % op.groups != 0) {
    return std::nullopt;
  }
  Draft draft(graph);
  const auto by_channel = [&](ValueId values) {
    return draft.reshape(
        draft.add(Expand{{op.groups, shape[1] / op.groups}}, {unsqueezed(draft, values, {1})}), {-1});
  };
  const ValueId normal = draft.add(
      op, {draft.move_axis(split->input(), 1, -1), by_channel(norm->input(1)), by_channel(norm->input(2))});
  return draft.replacing(node, draft.move_axis(normal, -1, 1));
}

}  // namespace headrace
