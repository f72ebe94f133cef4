#pragma once

#include <span>

#include "ir/algebra.h"
#include "ir/patch.h"

namespace headrace {

// Reads the graph around one node, and says how to change it, or declines.
using Rewrite = std::optional<Patch> (*)(const Graph&, const Node&);

// Offers every node to the rules, in order, until none of them wants a change.
void rewrite(Graph& graph, std::span<const Rewrite> rules);

// A patch that folds constants as it is built, so that a rule can treat weights like any other value.
class Draft final : public Builder {
 public:
  explicit Draft(const Graph& graph) : patch_(graph) {}

  const Type& type(ValueId value) const override { return patch_.type(value); }
  const Tensor* constant(ValueId value) const override { return patch_.constant(value); }
  ValueId add_constant(Tensor tensor) override { return patch_.add_constant(std::move(tensor)); }
  std::vector<ValueId> add_node(Op op, std::vector<ValueId> inputs) override;

  // Ends the draft: what read the node will read `value`.
  Patch replacing(const Node& node, ValueId value) { return patch_.redirect(node.output(), value); }

 private:
  Patch patch_;
};

// The value's producer, if it is such an op.
template <class Specific>
const Node* producer_of(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  return node != nullptr && node->is<Specific>() ? node : nullptr;
}

// The producer of one of the node's inputs, if the two could become one layer: nothing else reads the value,
// and both are on the same side of the cut.
const Node* fusible_producer(const Graph& graph, const Node& node, size_t input = 0);

// The value's producer, if it is a Reduce of this kind.
const Node* reduction_behind(const Graph& graph, ValueId value, Reduction reduction);

// Whether the node is a Binary of this function, with no activation.
bool is_binary(const Node* node, Math function);

// Whether there is a tensor, and each of its elements is this number.
bool is_all(const Tensor* tensor, float number);

// The one term of a Unary that is x * alpha + beta, or null.
const Term* affine_term(const Node* node);

}  // namespace headrace
