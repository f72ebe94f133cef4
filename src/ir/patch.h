#pragma once

#include <deque>

#include "ir/graph.h"

namespace headrace {

// A change to a graph, built without touching it: new nodes, and the values that they stand in for.
// A rule reads the graph and returns one of these, or drops it half built.
class Patch final : public Builder {
 public:
  explicit Patch(const Graph& graph) : graph_(&graph), first_id_(graph.value_count()) {}

  // The usual case: one new node in place of a node with one output.
  static Patch replace(const Graph& graph, const Node& node, Op op, std::vector<ValueId> inputs);
  // No new node: what read `node` now reads `value`.
  static Patch bypass(const Graph& graph, const Node& node, ValueId value);

  const Type& type(ValueId value) const override;
  const Tensor* constant(ValueId value) const override;
  ValueId add_constant(Tensor tensor) override;
  std::vector<ValueId> add_node(Op op, std::vector<ValueId> inputs) override;

  // Everything that read `old_value`, a node's output, will read `new_value`. Returns the patch.
  Patch&& redirect(ValueId old_value, ValueId new_value);

  // Changes the graph, which must be as it was when the patch began. Nodes that are no longer needed are
  // removed, and hand their origins to the nodes that do their work: this is the only place where they move.
  void apply_to(Graph& graph) const;

 private:
  struct Addition {
    Node node;
    std::vector<Type> types;
    std::optional<Tensor> constant;  // instead of a node
  };
  struct NewValue {
    Type type;
    std::optional<Tensor> constant;
  };

  const NewValue* find_new(ValueId value) const;
  ValueId next_id() const { return static_cast<ValueId>(first_id_ + values_.size()); }

  const Graph* graph_;
  size_t first_id_;
  std::deque<NewValue> values_;
  std::vector<Addition> additions_;
  std::vector<std::pair<ValueId, ValueId>> redirections_;
};

}  // namespace headrace
