// Brings every exporter's attention to one form: MatMul, a Softmax that holds the scale and the mask, MatMul.
// A mask of -10⁹ then never shares a tensor, and its 8 bits, with the scores.
#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/rules.h"

namespace headrace {
namespace {

// A score this low has no weight, and one this low swallows any score added to it.
constexpr float kMaskingScore = -1e4F;
constexpr float kSwallowingScore = -1e30F;

bool is_scores(const Graph& graph, ValueId value, int reach = 8) {
  const Node* node = graph.producer(value);
  if (node == nullptr || node->is<MatMul>() || reach == 0) return node != nullptr && node->is<MatMul>();
  if (!node->is<Unary, Binary, Reshape, Where>()) return false;
  return std::ranges::any_of(node->inputs, [&](ValueId input) { return is_scores(graph, input, reach - 1); });
}

bool feeds_softmax(const Graph& graph, const Node& node) {
  const Node* user = graph.sole_user(node.output());
  while (user != nullptr && user->is<Unary, Binary, Where, Reshape>()) user = graph.sole_user(user->output());
  return user != nullptr && user->is<Softmax>();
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

// scores + mask, or scores - mask.
struct MaskedScores {
  ValueId scores;
  ValueId mask;
};

std::optional<MaskedScores> masked_scores(Draft& draft, const Graph& graph, const Node* node) {
  const bool subtracts = is_binary(node, Math::subtract);
  for (size_t side = 0; side < (subtracts ? 1 : is_binary(node, Math::add) ? 2 : 0); ++side) {
    const ValueId scores = node->input(side);
    if (graph.shape(scores) == graph.shape(node->output()) && is_scores(graph, scores))
      return MaskedScores{scores, scaled(draft, node->input(1 - side), subtracts ? -1 : 1)};
  }
  return std::nullopt;
}

// max(x, lowest), which keeps a sum of masks finite. No score is that low, so it acts on the mask alone.
bool is_mask_floor(const Node& node) {
  if (!node.is<Unary>() || !node.as<Unary>()->activation.is(Math::clip)) return false;
  const Term& limits = node.as<Unary>()->activation.terms[0];
  return limits.alpha <= kSwallowingScore && limits.beta >= -kSwallowingScore;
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

// The x of Where(IsNaN(x), 0, x), where IsNaN is spelled (x == x) == false.
std::optional<ValueId> guarded_value(const Graph& graph, const Node& node) {
  if (!node.is<Where>() || !is_all(graph.constant(node.input(1)), 0) ||
      graph.shape(node.input(2)) != graph.shape(node.output()))
    return std::nullopt;
  const Op equality = Compare{Comparison::equal};
  const Node* negated = graph.producer(node.input(0));
  if (negated == nullptr || negated->op != equality || !is_all(graph.constant(negated->input(1)), 0))
    return std::nullopt;
  const Node* test = graph.producer(negated->input(0));
  const ValueId x = node.input(2);
  return test != nullptr && test->op == equality && test->inputs == std::vector{x, x} ? std::optional(x)
                                                                                      : std::nullopt;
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
  const bool has_floor = is_mask_floor(*before);
  const auto sum = masked_scores(draft, graph, has_floor ? fusible_producer(graph, *before) : before);
  if (!sum) return std::nullopt;
  return with_bias(draft, node, sum->scores, has_floor ? draft.add(before->op, {sum->mask}) : sum->mask);
}

// Exporters write a mask even where nothing is masked.
std::optional<Patch> drop_empty_mask(const Graph& graph, const Node& node) {
  if (!node.is<Softmax>() || node.inputs.size() < 2 || !is_all(graph.constant(node.input(1)), 0))
    return std::nullopt;
  return Patch::replace(graph, node, node.op, {node.input()});
}

// PyTorch follows its softmax with Where(IsNaN(p), 0, p), for the rows that are masked with -∞ throughout.
// The mask alone says which those are, so the probabilities need not visit the host: such rows are unmasked,
// and cleared in the product with the values.
std::optional<Patch> drop_nan_guard(const Graph& graph, const Node& node) {
  const std::optional<ValueId> guarded = guarded_value(graph, node);
  const Node* softmax = guarded ? producer_of<Softmax>(graph, *guarded) : nullptr;
  if (softmax == nullptr || softmax->as<Softmax>()->logarithm ||
      producer_of<MatMul>(graph, softmax->input()) == nullptr)
    return std::nullopt;
  if (softmax->inputs.size() < 2) return Patch::bypass(graph, node, *guarded);

  Draft draft(graph);
  const ValueId mask = with_rank(draft, softmax->input(1), graph.rank(*guarded));
  const ValueId attends = less(draft, number(draft, -std::numeric_limits<double>::infinity()),
                               reduced(draft, Reduction::max, mask, {draft.rank(mask) - 1}));
  if (is_all(draft.constant(attends), 1)) return Patch::bypass(graph, node, *guarded);
  const Node* product = graph.sole_user(node.output());
  if (product == nullptr || !product->is<MatMul>() || product->input(1) == node.output()) return std::nullopt;
  const ValueId weights =
      draft.add(softmax->op, {softmax->input(), where(draft, attends, mask, number(draft, 0))});
  return draft.replacing(*product, times(draft, draft.add(product->op, {weights, product->input(1)}),
                                         draft.cast(attends, DType::float32)));
}

// MatMul(a * s, b)  ->  MatMul(a, b) * s, for a softmax to absorb.
std::optional<Patch> scale_after_matmul(const Graph& graph, const Node& node) {
  if (!node.is<MatMul>() || node.input(0) == node.input(1) || !feeds_softmax(graph, node))
    return std::nullopt;
  for (size_t side = 0; side < 2; ++side) {
    const Node* scaling = scaling_behind(graph, node.input(side));
    if (scaling == nullptr) continue;
    Draft draft(graph);
    std::vector<ValueId> inputs = node.inputs;
    inputs[side] = without_scaling(draft, graph, inputs[side]);
    return draft.replacing(node, scaled(draft, draft.add(node.op, inputs), affine_term(scaling)->alpha));
  }
  return std::nullopt;
}

// MatMul(a, b) * t  ->  MatMul(a * t, b), for a temperature that differs by head, which no softmax can hold.
std::optional<Patch> temperature_before_matmul(const Graph& graph, const Node& node) {
  for (size_t side = 0; side < 2 && is_binary(&node, Math::multiply); ++side) {
    const Tensor* temperature = graph.constant(node.input(side));
    const Node* product = fusible_producer(graph, node, 1 - side);
    const Term* scaling = affine_term(product);
    if (scaling != nullptr && scaling->beta == 0) product = fusible_producer(graph, *product);
    if (temperature == nullptr || temperature->size() < 2 || temperature->shape().channels() != 1 ||
        product == nullptr || !product->is<MatMul>() || !feeds_softmax(graph, node))
      continue;
    Draft draft(graph);
    const ValueId factors = scaled(draft, node.input(side), scaling == nullptr ? 1 : scaling->alpha);
    return draft.replacing(
        node, draft.add(product->op, {times(draft, product->input(0), factors), product->input(1)}));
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
