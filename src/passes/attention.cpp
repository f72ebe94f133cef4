// Brings every exporter's attention to one form: MatMul, a Softmax that holds the scale and the mask, MatMul.
// A mask of -10⁹ then never shares a tensor, and its 8 bits, with the scores.
#include <algorithm>
#include <cmath>

#include "passes/rules.h"

namespace headrace {
namespace {

// A score this low has no weight, and one this low swallows any score added to it.
constexpr float kMaskingScore = -1e4F;
constexpr float kSwallowingScore = -1e30F;

bool is_scores(const Graph& graph, ValueId value, int reach = 8) {
  const Node* node = graph.producer(value);
  if (node == nullptr || node->is<MatMul>() || reach == 0) return node != nullptr && node->is<MatMul>();
  if (!node->is<Unary, Reshape, Where>() && !is_binary(node, Math::add)) return false;
  return std::ranges::any_of(node->inputs, [&](ValueId input) { return is_scores(graph, input, reach - 1); });
}

// The Softmax `node` on `scores`, with `bias` added to them first.
Patch with_bias(Draft& draft, const Node& node, ValueId scores, ValueId bias) {
  bias = scaled(draft, bias, node.as<Softmax>()->scale);
  return draft.replacing(
      node, draft.add(node.op, {scores, node.inputs.size() > 1 ? plus(draft, bias, node.input(1)) : bias}));
}

std::optional<Patch> absorb_where(const Graph& graph, const Node& node, const Node& choice) {
  // A negative scale would turn the mask's lowest score into the highest.
  if (node.as<Softmax>()->scale <= 0) return std::nullopt;
  for (size_t side = 1; side < 3; ++side) {
    const Tensor* constant = graph.constant(choice.input(side));
    const ValueId scores = choice.input(3 - side);
    if (constant == nullptr || constant->size() == 0 || graph.shape(scores) != graph.shape(node.output()))
      continue;
    const std::vector<float> fills = constant->to_vector<float>();
    if (std::ranges::count(fills, fills[0]) != std::ssize(fills) ||
        !(fills[0] * node.as<Softmax>()->scale <= kMaskingScore))
      continue;
    Draft draft(graph);
    std::vector<ValueId> inputs(3, number(draft, 0));
    inputs[0] = choice.input(0);
    inputs[side] = number(draft, std::min(fills[0], kSwallowingScore));
    return with_bias(draft, node, scores, draft.add(Where{}, inputs));
  }
  return std::nullopt;
}

// The scalar factor that the value has been through, looking past changes of layout.
const Node* scaling_behind(const Graph& graph, ValueId value) {
  const Node* node = graph.sole_user(value) == nullptr ? nullptr : graph.producer(value);
  if (node != nullptr && node->is<Reshape, Transpose>()) return scaling_behind(graph, node->input());
  return affine_term(node) != nullptr && affine_term(node)->beta == 0 ? node : nullptr;
}

ValueId without_scaling(Draft& draft, const Graph& graph, ValueId value) {
  const Node& node = *graph.producer(value);
  return node.is<Unary>() ? node.input() : draft.add(node.op, {without_scaling(draft, graph, node.input())});
}

}  // namespace

std::optional<Patch> absorb_into_softmax(const Graph& graph, const Node& node) {
  const Node* before = node.is<Softmax>() ? fusible_producer(graph, node) : nullptr;
  if (before == nullptr || !is_scores(graph, node.input())) return std::nullopt;
  Softmax softmax = *node.as<Softmax>();
  const Shape& shape = graph.shape(node.output());
  if (before->is<Where>() && !softmax.logarithm) return absorb_where(graph, node, *before);

  Draft draft(graph);
  std::vector<ValueId> inputs = node.inputs;
  if (const Term* term = affine_term(before)) {
    // Adding the same number to every score changes nothing.
    softmax.scale *= term->alpha;
    inputs[0] = before->input();
    return draft.replacing(node, draft.add(softmax, inputs));
  }
  if (before->is<Reshape>() && shape.is_fixed() &&
      graph.shape(before->input()).channels() == shape.channels()) {
    // Windowed attention adds its mask under another shape. Go there if a mask that we hold can come along.
    const Shape& inner = graph.shape(before->input());
    if (inputs.size() > 1 && graph.constant(inputs[1]) == nullptr) return std::nullopt;
    if (inputs.size() > 1)
      inputs[1] = draft.reshape(draft.add(Expand{shape.to_vector()}, {inputs[1]}), inner.to_vector());
    inputs[0] = before->input();
    return draft.replacing(node, draft.reshape(draft.add(softmax, inputs), shape.to_vector()));
  }
  for (size_t side = 0; side < 2 && is_binary(before, Math::add); ++side) {
    const ValueId scores = before->input(side);
    if (graph.shape(scores) == shape && is_scores(graph, scores))
      return with_bias(draft, node, scores, before->input(1 - side));
  }
  return std::nullopt;
}

// MatMul(a * s, b)  ->  MatMul(a, b) * s, for a softmax to absorb.
std::optional<Patch> scale_after_matmul(const Graph& graph, const Node& node) {
  if (!node.is<MatMul>() || node.input(0) == node.input(1)) return std::nullopt;
  const Node* user = graph.sole_user(node.output());
  while (user != nullptr && user->is<Unary, Binary, Where, Reshape>()) user = graph.sole_user(user->output());
  for (size_t side = 0; side < 2 && user != nullptr && user->is<Softmax>(); ++side) {
    const Node* scaling = scaling_behind(graph, node.input(side));
    if (scaling == nullptr) continue;
    Draft draft(graph);
    std::vector<ValueId> inputs = node.inputs;
    inputs[side] = without_scaling(draft, graph, inputs[side]);
    return draft.replacing(node, scaled(draft, draft.add(node.op, inputs), affine_term(scaling)->alpha));
  }
  return std::nullopt;
}

// MatMul reads its right operand either way round, so a Transpose there need never move the channels. And
// (A B)ᵀ is Bᵀ Aᵀ, which spares the left operand the same where the result is transposed anyway.
std::optional<Patch> absorb_operand_transpose(const Graph& graph, const Node& node) {
  if (!node.is<MatMul>()) return std::nullopt;
  const auto has_channels_in_rows = [&](ValueId value) {
    const Node* transpose = producer_of<Transpose>(graph, value);
    return transpose != nullptr &&
           transpose->as<Transpose>()->order[graph.rank(value) - 2] == graph.rank(value) - 1;
  };
  const bool transpose_b = node.as<MatMul>()->transpose_b;
  const ValueId left = node.input(0);
  const ValueId right = node.input(1);
  Draft draft(graph);
  if (has_channels_in_rows(right))
    return draft.replacing(node, draft.add(MatMul{!transpose_b}, {left, swapped_last_axes(draft, right)}));
  if (!has_channels_in_rows(left) || !transpose_b) return std::nullopt;
  return draft.replacing(
      node, swapped_last_axes(draft, draft.add(MatMul{}, {right, swapped_last_axes(draft, left)})));
}

}  // namespace headrace
