// Moves work into the weights of a Conv or a Dense, and keeps their sums within 32 bits.
#include <utility>

#include "passes/rules.h"

namespace headrace {

// MatMul(W, x)  ->  Dense(xᵀ, W)ᵀ, which gives each row of W its own scale.
std::optional<Patch> left_constant_to_dense(const Graph& graph, const Node& node) {
  const Tensor* matrix = node.is<MatMul>() ? graph.constant(node.input(0)) : nullptr;
  if (matrix == nullptr || matrix->size() == 0 || matrix->shape().rows() != matrix->shape()[-2])
    return std::nullopt;
  const Shape shape = {matrix->shape()[-2], matrix->shape()[-1]};
  Draft draft(graph);
  const ValueId columns =
      node.as<MatMul>()->transpose_b ? node.input(1) : swapped_last_axes(draft, node.input(1));
  const ValueId product = draft.add(
      Dense{}, {columns, draft.add_constant(matrix->reshaped(shape)), filled(draft, {shape[0]}, 0)});
  return draft.replacing(node,
                         with_rank(draft, swapped_last_axes(draft, product), graph.rank(node.output())));
}

// Dense(Flatten(Transpose(x)))  ->  Dense(Flatten(x)), with the weights transposed instead.
std::optional<Patch> absorb_flattened_transpose(const Graph& graph, const Node& node) {
  const Node* flatten = node.is<Dense>() ? producer_of<Reshape>(graph, node.input()) : nullptr;
  const Node* transpose = flatten == nullptr ? nullptr : producer_of<Transpose>(graph, flatten->input());
  if (transpose == nullptr || graph.constant(node.input(kWeights)) == nullptr) return std::nullopt;
  const Shape& shape = graph.shape(transpose->output());
  const Shape& weights = graph.shape(node.input(kWeights));
  const std::vector<int>& order = transpose->as<Transpose>()->order;
  if (!shape.is_fixed() || order[0] != 0 || shape.elements(1, shape.rank()) != weights[1])
    return std::nullopt;
  Draft draft(graph);
  std::vector<ValueId> inputs = node.inputs;
  const ValueId blocks = draft.reshape(inputs[kWeights], shape.with(0, weights[0]).to_vector());
  inputs[kWeights] = draft.reshape(draft.transpose(blocks, inverse_order(order)), weights.to_vector());
  inputs[kData] = draft.add(flatten->op, transpose->inputs);
  return draft.replacing(node, draft.add(node.op, inputs));
}

// A sum of more products than 32 bits are proven to hold  ->  two sums over half the input channels each.
std::optional<Patch> split_deep_sum(const Graph& graph, const Node& node) {
  if (!node.is<Conv, Dense>() || node.device != Device::npu || node.inputs.size() > kAddend)
    return std::nullopt;
  const Shape& weights = graph.shape(node.input(kWeights));
  const bool grouped = node.is<Conv>() && node.as<Conv>()->groups > 1;
  if (weights.elements(1, weights.rank()) <= kMaxIntegerDepth || weights[1] < 2 || grouped)
    return std::nullopt;
  Op plain = node.op;
  const Activation activation = std::exchange(*final_activation(plain, node.inputs.size()), {});
  Draft draft(graph);
  const auto part = [&](int64_t first, int64_t end, ValueId bias) {
    return draft.add(plain, {draft.slice(node.input(), -1, first, end),
                             draft.slice(node.input(kWeights), 1, first, end), bias});
  };
  const ValueId front = part(0, weights[1] / 2, node.input(kBias));
  const ValueId back = part(weights[1] / 2, weights[1], filled(draft, {weights[0]}, 0));
  return draft.replacing(node, draft.apply(activation, plus(draft, front, back)));
}

}  // namespace headrace
