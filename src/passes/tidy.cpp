// Removes work that changes nothing, so that later rules need not look through it.
#include <algorithm>
#include <cmath>

#include "lower/evaluate.h"
#include "passes/rules.h"

namespace headrace {
namespace {

bool is_same_value(const Graph& graph, ValueId a, ValueId b) {
  if (a == b) return true;
  const Tensor* left = graph.constant(a);
  const Tensor* right = graph.constant(b);
  return left != nullptr && right != nullptr && *left == *right;
}

bool keeps_order(const Node& node) {
  if (const auto* transpose = node.as<Transpose>()) return std::ranges::is_sorted(transpose->order);
  if (const auto* slice = node.as<Slice>())
    return std::ranges::all_of(slice->ranges, [](const SliceRange& range) { return range.step > 0; });
  if (const auto* unary = node.as<Unary>()) return unary->activation.empty();
  if (const auto* pool = node.as<Pool>())
    return pool->kernel == std::array<int64_t, 2>{1, 1} && pool->sweeps == Sweeps{};
  return node.is<Reshape, Expand, Pad, Cast, Reduce>() || (node.is<Concat>() && node.inputs.size() == 1);
}

}  // namespace

std::optional<Patch> fold_constants(const Graph& graph, const Node& node) {
  const auto results = try_fold(graph, node.op, node.inputs);
  if (!results) return std::nullopt;
  Patch patch(graph);
  for (size_t index = 0; index < results->size(); ++index) {
    // A result whose size depends on the data has a wider type than its value.
    if (Type::of((*results)[index]) != graph.type(node.outputs[index])) return std::nullopt;
    patch.redirect(node.outputs[index], patch.add_constant((*results)[index]));
  }
  return patch;
}

std::optional<Patch> drop_no_op(const Graph& graph, const Node& node) {
  const Type& type = graph.type(node.output());
  if (!keeps_order(node) || !type.shape.is_fixed() || graph.type(node.input()) != type) return std::nullopt;
  return Patch::bypass(graph, node, node.input());
}

// The same op on the same inputs  ->  the earlier one's result.
std::optional<Patch> drop_duplicate(const Graph& graph, const Node& node) {
  if (node.outputs.size() != 1 || node.is<If, Loop, UpdateState>()) return std::nullopt;
  for (const NodeId id : graph.value(node.input()).users) {
    const Node& twin = graph.node(id);
    if (id < node.id && twin.device == node.device && twin.op == node.op &&
        std::ranges::equal(
            twin.inputs, node.inputs, [&](ValueId a, ValueId b) { return is_same_value(graph, a, b); })) {
      return Patch::bypass(graph, node, twin.output());
    }
  }
  return std::nullopt;
}

// Binary(x, Expand(y))  ->  Binary(x, y), where that broadcasts to the same shape.
std::optional<Patch> drop_expand(const Graph& graph, const Node& node) {
  for (size_t side = 0; side < 2 && node.is<Binary>(); ++side) {
    const Node* expand = producer_of<Expand>(graph, node.input(side));
    if (expand == nullptr) continue;
    std::vector<ValueId> inputs = node.inputs;
    inputs[side] = expand->input();
    if (broadcast(graph.shape(inputs[0]), graph.shape(inputs[1])) == graph.shape(node.output())) {
      return Patch::replace(graph, node, node.op, inputs);
    }
  }
  return std::nullopt;
}

// Cast(float, Cast(integer, x))  ->  x, where x is rounded and clipped to fit: a QuantizeLinear and its
// inverse.
std::optional<Patch> drop_cast_pair(const Graph& graph, const Node& node) {
  const Node* narrowing = node.is<Cast>() ? producer_of<Cast>(graph, node.input()) : nullptr;
  const Node* rounding = narrowing == nullptr ? nullptr : producer_of<Unary>(graph, narrowing->input());
  if (rounding == nullptr || graph.dtype(node.output()) != DType::float32) return std::nullopt;
  // A short float holds both limits but not every whole number between them.
  if (is_float(graph.dtype(node.input()))) return std::nullopt;
  std::span<const Term> terms = rounding->as<Unary>()->activation.terms;
  float shift = 0;
  if (!terms.empty() && terms.back().function == Math::affine && terms.back().alpha == 1) {
    shift = terms.back().beta;
    terms = terms.first(terms.size() - 1);
  }
  if (terms.size() < 2 || terms.back().function != Math::clip ||
      terms[terms.size() - 2].function != Math::round)
    return std::nullopt;
  const Tensor limits = Tensor::of(std::vector{terms.back().alpha + shift, terms.back().beta + shift});
  if (limits.cast(graph.dtype(node.input())).cast(DType::float32) != limits || shift != std::floor(shift))
    return std::nullopt;
  return Patch::bypass(graph, node, rounding->output());
}

}  // namespace headrace
