#include "ir/patch.h"

#include <algorithm>

namespace headrace {
namespace {

bool is_layout(const Node& node) { return node.is<Reshape, Transpose>(); }

// The first group that is not empty: new nodes of the same op, new nodes that compute, any new nodes.
std::vector<NodeId> heirs_of(const Graph& graph, const Node& removed, const std::vector<NodeId>& candidates) {
  std::vector<NodeId> same_op;
  std::vector<NodeId> computing;
  for (const NodeId id : candidates) {
    const Node& node = graph.node(id);
    if (node.op.index() == removed.op.index() || (is_layout(node) && is_layout(removed)))
      same_op.push_back(id);
    if (!is_layout(node)) computing.push_back(id);
  }
  return !same_op.empty() ? same_op : !computing.empty() ? computing : candidates;
}

}  // namespace

Patch Patch::replace(const Graph& graph, const Node& node, Op op, std::vector<ValueId> inputs) {
  Patch patch(graph);
  return patch.redirect(node.output(), patch.add(std::move(op), std::move(inputs)));
}

Patch Patch::bypass(const Graph& graph, const Node& node, ValueId value) {
  return Patch(graph).redirect(node.output(), value);
}

const Patch::NewValue* Patch::find_new(ValueId value) const {
  const auto index = static_cast<size_t>(value);
  return index < first_id_ ? nullptr : &values_[index - first_id_];
}

const Type& Patch::type(ValueId value) const {
  const NewValue* added = find_new(value);
  return added != nullptr ? added->type : graph_->type(value);
}

const Tensor* Patch::constant(ValueId value) const {
  const NewValue* added = find_new(value);
  return added == nullptr ? graph_->constant(value) : added->constant ? &*added->constant : nullptr;
}

ValueId Patch::add_constant(Tensor tensor) {
  const ValueId id = next_id();
  values_.push_back({Type::of(tensor), tensor});
  additions_.push_back({.constant = std::move(tensor)});
  return id;
}

std::vector<ValueId> Patch::add_node(Op op, std::vector<ValueId> inputs) {
  std::vector<Type> types = infer(op, Operands(operands(inputs)));
  std::vector<ValueId> outputs;
  for (const Type& type : types) {
    outputs.push_back(next_id());
    values_.push_back({type});
  }
  additions_.push_back({{.op = std::move(op), .inputs = std::move(inputs)}, std::move(types)});
  return outputs;
}

Patch&& Patch::redirect(ValueId old_value, ValueId new_value) {
  ensure(type(old_value) == type(new_value), "a rewrite turns ", type(old_value), " into ", type(new_value));
  redirections_.emplace_back(old_value, new_value);
  return std::move(*this);
}

void Patch::apply_to(Graph& graph) const {
  ensure(&graph == graph_ && graph.value_count() == first_id_ && !redirections_.empty(),
         "a stale or empty patch");
  const Node& root = *graph.producer(redirections_.front().first);
  std::vector<NodeId> added;
  for (const Addition& addition : additions_) {
    if (addition.constant) {
      graph.add_constant(*addition.constant);
      continue;
    }
    Node node = addition.node;
    node.position = root.position;
    node.device = root.device;
    added.push_back(graph.insert(std::move(node), addition.types).id);
  }

  for (const auto& [old_value, new_value] : redirections_) graph.replace_uses(old_value, new_value);
  // Scaffolding that the rule built and did not use goes first, so that it inherits nothing.
  std::vector<NodeId> removed;
  const auto remove = [&](NodeId id) {
    std::ranges::copy(graph.remove_if_unused(id), std::back_inserter(removed));
  };
  for (const NodeId id : added) remove(id);
  for (const auto& redirection : redirections_) remove(graph.producer(redirection.first)->id);
  std::erase_if(added, [&](NodeId id) { return graph.node(id).removed; });

  // With no new node, the work was done already by whatever computes the stand-in.
  const ValueId stand_in = redirections_.front().second;
  if (added.empty() && graph.producer(stand_in) != nullptr) added = {graph.producer(stand_in)->id};
  if (added.empty() && graph.constant(stand_in) == nullptr) added = graph.value(stand_in).users;
  for (const NodeId id : removed) {
    const Node& node = graph.node(id);
    for (const NodeId heir : heirs_of(graph, node, added))
      merge_origins(graph.annotate(heir).origins, node.origins);
  }
}

}  // namespace headrace
