#include "driver/heads/trace.h"

#include <algorithm>
#include <set>

#include "lower/evaluate.h"

namespace headrace {
namespace {

struct TracedElement {
  ValueId value;
  int64_t index;
};

using Coordinates = std::array<int64_t, kMaxRank>;

Coordinates coordinates_in(const Shape& shape, int64_t index) {
  Coordinates at{};
  for (int axis = shape.rank() - 1; axis >= 0; index /= shape[axis--]) at[axis] = index % shape[axis];
  return at;
}

TracedElement element_at(const Graph& graph, ValueId value, const Coordinates& at) {
  int64_t index = 0;
  for (int axis = 0; axis < graph.rank(value); ++axis) index = index * graph.shape(value)[axis] + at[axis];
  return {value, index};
}

// The element that the node copies to this place of its output, if it only moves elements.
std::optional<TracedElement> copied_from(const Graph& graph, const Node& node, int64_t index) {
  if (node.is<Reshape>() || (node.is<Cast>() && is_float(graph.dtype(node.input()))))
    return TracedElement{node.input(), index};
  if (!node.is<Transpose, Slice, Concat>()) return std::nullopt;
  Coordinates at = coordinates_in(graph.shape(node.output()), index);
  if (const auto* transpose = node.as<Transpose>()) {
    Coordinates moved{};
    for (size_t axis = 0; axis < transpose->order.size(); ++axis) moved[transpose->order[axis]] = at[axis];
    return element_at(graph, node.input(), moved);
  }
  if (const auto* slice = node.as<Slice>()) {
    for (const SliceRange& range : slice->ranges)
      at[range.axis] =
          range.resolve(graph.shape(node.input())[range.axis]).first + at[range.axis] * range.step;
    return element_at(graph, node.input(), at);
  }
  if (const auto* concat = node.as<Concat>()) {
    for (const ValueId part : node.inputs) {
      if (at[concat->axis] < graph.shape(part)[concat->axis]) return element_at(graph, part, at);
      at[concat->axis] -= graph.shape(part)[concat->axis];
    }
  }
  return std::nullopt;
}

// The input from which the node computes each element in place.
std::optional<ValueId> mapped_from(const Graph& graph, const Node& node) {
  if (node.is<Unary, Softmax>()) return node.input();
  if (!node.is<Binary>()) return std::nullopt;
  for (const int side : {0, 1}) {
    if (graph.constant(node.input(1 - side)) != nullptr &&
        graph.shape(node.input(side)) == graph.shape(node.output())) {
      return node.input(side);
    }
  }
  return std::nullopt;
}

// `raw` if the node leaves a linear layer's sum as it is.
Treatment treatment_by(const Node& node) {
  if (node.is<Cast>()) return Treatment::index;
  if (const auto* softmax = node.as<Softmax>())
    return softmax->logarithm ? Treatment::raw : Treatment::softmax;
  const Activation* activation = final_activation(node.op, node.inputs.size());
  if (activation == nullptr) return Treatment::computed;
  if (activation->empty()) return node.is<Conv, Dense, Unary>() ? Treatment::raw : Treatment::computed;
  return activation->terms.back().function == Math::sigmoid ? Treatment::sigmoid : Treatment::computed;
}

// A layer that only takes the mean of a distribution has not been learnt.
bool is_learnt_layer(const Graph& graph, const Node& node) {
  return node.is<Conv, Dense>() && (graph.shape(node.output()).channels() > 1 ||
                                    trace_element(graph, node.input(), 0).treatment != Treatment::softmax);
}

}  // namespace

Lineage trace_element(const Graph& graph, ValueId value, int64_t element) {
  Treatment treatment = Treatment::raw;
  for (TracedElement at = {value, element};;) {
    const Node* node = graph.producer(at.value);
    const Shape& shape = graph.shape(at.value);
    if (node == nullptr || !shape.is_fixed() || shape.elements() == 0) {
      const Treatment unknown =
          graph.constant(at.value) != nullptr ? Treatment::constant : Treatment::computed;
      return {treatment == Treatment::raw ? unknown : treatment};
    }
    if (const auto source = copied_from(graph, *node, at.index)) {
      at = *source;
      continue;
    }
    if (treatment == Treatment::raw) treatment = treatment_by(*node);
    if (node->is<Conv, Dense>())
      return {treatment, node, at.index / shape.channels(), at.index % shape.channels()};
    const std::optional<ValueId> source = mapped_from(graph, *node);
    if (!source) return {treatment};
    at.value = *source;
  }
}

std::vector<const Node*> tail_of(const Graph& graph, ValueId value) {
  std::vector<const Node*> tail;
  std::set<const Node*> seen = {nullptr};
  const auto visit = [&](ValueId read) {
    if (seen.insert(graph.producer(read)).second) tail.push_back(graph.producer(read));
  };
  visit(value);
  for (size_t next = 0; next < tail.size();) {
    const Node& node = *tail[next++];
    if (!is_learnt_layer(graph, node)) std::ranges::for_each(node.inputs, visit);
  }
  return tail;
}

std::vector<Tensor> outputs_at_level(const Graph& graph, float level) {
  Graph tail = graph;
  std::set<const Node*> replaced;
  for (const GraphPort& port : graph.outputs()) {
    for (const Node* node : tail_of(graph, port.value)) {
      const Shape& shape = graph.shape(node->output());
      if (!is_learnt_layer(graph, *node) || !shape.is_fixed() || !replaced.insert(node).second) continue;
      const ValueId sums = tail.add_constant(Tensor::of(shape, std::vector(shape.elements(), level)));
      tail.replace_uses(node->output(), tail.apply(*final_activation(node->op, node->inputs.size()), sums));
    }
  }
  tail.remove_unused();
  std::vector<Tensor> inputs;
  for (const GraphPort& port : graph.inputs())
    inputs.push_back(Tensor::zeros(graph.type(port.value).dtype, graph.shape(port.value)));
  return evaluate(tail, inputs);
}

}  // namespace headrace
