// Makes one layer of a sum and the element-wise work after it, so that its result is rounded only once.
#include <algorithm>
#include <cmath>

#include "passes/rules.h"

namespace headrace {
namespace {

// The side of a Binary that is constant, finite and the same for every row, if the other has the result's
// shape.
std::optional<size_t> channel_constant_side(const Graph& graph, const Node& node) {
  for (size_t side = 0; side < 2 && node.is<Binary>(); ++side) {
    const Tensor* constant = graph.constant(node.input(side));
    if (constant == nullptr || constant->shape().rows() != 1 ||
        graph.shape(node.input(1 - side)) != graph.shape(node.output()))
      continue;
    if (std::ranges::all_of(constant->values<float>(), [](float value) { return std::isfinite(value); }))
      return side;
  }
  return std::nullopt;
}

// Whether the node's result is linear in its inputs 1 and 2: weights and a bias, or a gain and a bias.
bool is_open_sum(const Graph& graph, const Node* node) {
  if (node == nullptr || !node->is<Conv, Dense, LayerNorm, GroupNorm>() || node->inputs.size() > kAddend)
    return false;
  const Activation* activation = final_activation(node->op, node->inputs.size());
  return (activation == nullptr || activation->empty()) && graph.constant(node->input(kWeights)) != nullptr &&
         graph.constant(node->input(kBias)) != nullptr;
}

// What the moves before one of a node's inputs start from, if each has no other user.
const Node* behind_private_moves(const Graph& graph, const Node& node, size_t input) {
  const Node* producer = fusible_producer(graph, node, input);
  return producer != nullptr && producer->is<Reshape, Transpose, Slice>()
             ? behind_private_moves(graph, *producer, 0)
             : producer;
}

// The channel constant for a move's input that gives `constant` at its output.
std::optional<ValueId> constant_before(Draft& draft, const Graph& graph, const Node& move, ValueId constant) {
  const Shape& before = graph.shape(move.input());
  const int64_t channels = graph.shape(constant).channels();
  const int last = before.rank() - 1;
  const auto cuts_channels = [&](const SliceRange& range) { return range.axis == last; };
  if (!before.is_fixed() || channels == 0 || before.channels() % channels != 0 ||
      (move.is<Transpose>() && move.as<Transpose>()->order[last] != last) ||
      (move.is<Slice>() && std::ranges::any_of(move.as<Slice>()->ranges, cuts_channels))) {
    return std::nullopt;
  }
  return draft.reshape(
      draft.add(Expand{{before.channels() / channels, channels}}, {draft.reshape(constant, {channels})}),
      {-1});
}

}  // namespace

// f(Move(y))  ->  Move(f(y)), where f could then join the layer that makes y.
std::optional<Patch> hoist_above_move(const Graph& graph, const Node& node) {
  const std::optional<size_t> constant = channel_constant_side(graph, node);
  if (!constant && !node.is<Unary>()) return std::nullopt;
  const size_t data = constant ? 1 - *constant : 0;
  const Node* move = fusible_producer(graph, node, data);
  const Node* source = behind_private_moves(graph, node, data);
  if (source == nullptr || source == move || graph.rank(move->input()) == 0) return std::nullopt;
  if (constant ? !is_open_sum(graph, source) : final_activation(source->op, source->inputs.size()) == nullptr)
    return std::nullopt;

  Draft draft(graph);
  std::vector<ValueId> inputs = node.inputs;
  inputs[data] = move->input();
  if (constant) {
    const std::optional<ValueId> moved = constant_before(draft, graph, *move, inputs[*constant]);
    if (!moved) return std::nullopt;
    inputs[*constant] = *moved;
  }
  return draft.replacing(node, draft.add(move->op, {draft.add(node.op, inputs)}));
}

// A scale or a shift for each channel, such as a batch norm  ->  other weights and another bias.
std::optional<Patch> fold_channel_affine(const Graph& graph, const Node& node) {
  const std::optional<size_t> side = channel_constant_side(graph, node);
  const Term* term = affine_term(&node);
  const Node* sum = side || term != nullptr ? fusible_producer(graph, node, side ? 1 - *side : 0) : nullptr;
  if (!is_open_sum(graph, sum)) return std::nullopt;

  Draft draft(graph);
  std::vector<ValueId> inputs = sum->inputs;
  const auto scale = [&](Math function, ValueId factors) {
    const ValueId weights = draft.cast(inputs[kWeights], DType::float32);
    inputs[kWeights] =
        arithmetic(draft, function, weights, along_axis(draft, factors, 0, draft.rank(weights)));
    inputs[kBias] = arithmetic(draft, function, inputs[kBias], factors);
  };
  if (term != nullptr) {
    if (term->alpha != 1) scale(Math::multiply, number(draft, term->alpha));
    inputs[kBias] = scaled(draft, inputs[kBias], 1, term->beta);
    return draft.replacing(node, draft.add(sum->op, inputs));
  }
  const Binary& binary = *node.as<Binary>();
  const ValueId values = draft.reshape(node.input(*side), {-1});
  const bool divides = binary.function == Math::divide && *side == 1 &&
                       std::ranges::count(draft.constant(values)->values<float>(), 0.0F) == 0;
  if (binary.function == Math::multiply || divides) {
    scale(binary.function, values);
  } else if (binary.function == Math::add || (binary.function == Math::subtract && *side == 1)) {
    inputs[kBias] = arithmetic(draft, binary.function, inputs[kBias], values);
  } else {
    return std::nullopt;
  }
  return draft.replacing(node, draft.apply(binary.activation, draft.add(sum->op, inputs)));
}

std::optional<Patch> fuse_activation(const Graph& graph, const Node& node) {
  const Node* layer = node.is<Unary>() ? fusible_producer(graph, node) : nullptr;
  if (layer == nullptr || layer->is<Unary>() || !node.as<Unary>()->activation.is_reproducible())
    return std::nullopt;
  Op op = layer->op;
  Activation* activation = final_activation(op, layer->inputs.size());
  if (activation == nullptr) return std::nullopt;
  *activation = activation->then(node.as<Unary>()->activation);
  if (activation->size() > Activation::kMaxTerms) return std::nullopt;
  return Patch::replace(graph, node, op, layer->inputs);
}

// Conv(x) + y  ->  a Conv with y as its addend. Of two such layers the later takes the other's result.
std::optional<Patch> fuse_residual(const Graph& graph, const Node& node) {
  const Binary* add = node.as<Binary>();
  if (add == nullptr || add->function != Math::add || !add->activation.is_reproducible() ||
      node.input(0) == node.input(1) || graph.shape(node.input(0)) != graph.shape(node.input(1)) ||
      !graph.shape(node.output()).is_fixed()) {
    return std::nullopt;
  }
  const Node* layer = nullptr;
  for (size_t side = 0; side < 2; ++side) {
    if (graph.constant(node.input(side)) != nullptr) return std::nullopt;
    const Node* candidate = fusible_producer(graph, node, side);
    if (candidate == nullptr || !candidate->is<Conv, Dense>() || candidate->inputs.size() > kAddend) continue;
    if (layer == nullptr || candidate->origins > layer->origins) layer = candidate;
  }
  if (layer == nullptr) return std::nullopt;
  Op op = layer->op;
  std::vector<ValueId> inputs = layer->inputs;
  inputs.push_back(node.input(node.input(0) == layer->output() ? 1 : 0));
  *final_activation(op, inputs.size()) = add->activation;
  return Patch::replace(graph, node, op, inputs);
}

}  // namespace headrace
