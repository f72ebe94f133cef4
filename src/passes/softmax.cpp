// Recognises a softmax that an exporter spelled out. As one layer, its exponentials are never rounded.
#include "passes/rules.h"

namespace headrace {
namespace {

std::optional<ValueId> argument_of(const Graph& graph, ValueId value, Math function) {
  const Node* node = producer_of<Unary>(graph, value);
  if (node == nullptr || !node->as<Unary>()->activation.is(function)) return std::nullopt;
  return node->input();
}

// The x of `x - max(x)`, which has the same softmax, or else the value itself.
ValueId without_peak(const Graph& graph, ValueId value, const Reduce& axes) {
  const Node* difference = graph.producer(value);
  if (!is_binary(difference, Math::subtract)) return value;
  const Node* peak = reduction_behind(graph, difference->input(1), Reduction::max);
  const bool matches = peak != nullptr && peak->input() == difference->input(0) &&
                       *peak->as<Reduce>() == Reduce{Reduction::max, axes.first, axes.last};
  return matches ? peak->input() : value;
}

}  // namespace

// exp(x) / sum(exp(x)), or x - log(sum(exp(x))), along one axis.
std::optional<Patch> recognise_softmax(const Graph& graph, const Node& node) {
  const bool logarithm = is_binary(&node, Math::subtract);
  if (!logarithm && !is_binary(&node, Math::divide)) return std::nullopt;
  const std::optional<ValueId> total =
      logarithm ? argument_of(graph, node.input(1), Math::log) : node.input(1);
  const Node* sum = total ? reduction_behind(graph, *total, Reduction::sum) : nullptr;
  const std::optional<ValueId> x =
      sum == nullptr ? std::nullopt : argument_of(graph, sum->input(), Math::exp);
  if (!x || node.input(0) != (logarithm ? *x : sum->input())) return std::nullopt;
  const Reduce& axes = *sum->as<Reduce>();
  if (axes.last != axes.first + 1) return std::nullopt;
  Draft draft(graph);
  const ValueId rows = draft.move_axis(without_peak(graph, *x, axes), axes.first, -1);
  return draft.replacing(node, draft.move_axis(draft.add(Softmax{logarithm}, {rows}), -1, axes.first));
}

}  // namespace headrace
