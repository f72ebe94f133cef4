#include "ir/graph.h"

#include <algorithm>
#include <queue>
#include <utility>

namespace headrace {

const Tensor* Graph::constant(ValueId value) const {
  const Value& found = this->value(value);
  return found.storage == Storage::constant ? &found.constant : nullptr;
}

ValueId Graph::add_constant(Tensor tensor) {
  return add_value({.type = Type::of(tensor), .storage = Storage::constant, .constant = std::move(tensor)});
}

std::vector<ValueId> Graph::add_node(Op op, std::vector<ValueId> inputs) {
  std::vector<Type> types = infer(op, Operands(operands(inputs)));
  const int position = static_cast<int>(nodes_.size());
  return insert({.op = std::move(op), .inputs = std::move(inputs), .position = position}, std::move(types))
      .outputs;
}

ValueId Graph::add_value(Value value) {
  const auto id = static_cast<ValueId>(values_.size());
  if (value.storage == Storage::input) inputs_.push_back({value.name, id});
  value.users.clear();
  values_.push_back(std::move(value));
  return id;
}

ValueId Graph::add_input(std::string name, Type type) {
  return add_value({.type = std::move(type), .storage = Storage::input, .name = std::move(name)});
}

void Graph::add_output(std::string name, ValueId value) { outputs_.push_back({std::move(name), value}); }

const Node& Graph::insert(Node node, std::vector<Type> output_types) {
  check_types(node.op, Operands(operands(node.inputs)), output_types);
  node.id = static_cast<NodeId>(nodes_.size());
  node.outputs.clear();
  for (Type& type : output_types)
    node.outputs.push_back(add_value({.type = std::move(type), .producer = node.id}));
  for (const ValueId input : node.inputs) edit(input).users.push_back(node.id);
  return nodes_.emplace_back(std::move(node));
}

std::vector<const Node*> Graph::nodes() const {
  using Key = std::pair<int, NodeId>;
  std::priority_queue<Key, std::vector<Key>, std::greater<>> ready;
  IdMap<NodeId, int64_t> waiting(*this);
  size_t live = 0;
  for (const Node& node : nodes_) {
    if (node.removed) continue;
    ++live;
    waiting[node.id] =
        std::ranges::count_if(node.inputs, [&](ValueId input) { return producer(input) != nullptr; });
    if (waiting[node.id] == 0) ready.emplace(node.position, node.id);
  }
  std::vector<const Node*> order;
  while (!ready.empty()) {
    order.push_back(&node(ready.top().second));
    ready.pop();
    for (const ValueId output : order.back()->outputs) {
      for (const NodeId user : value(output).users) {
        if (--waiting[user] == 0) ready.emplace(node(user).position, user);
      }
    }
  }
  ensure(order.size() == live, "the graph has a cycle");
  return order;
}

const Node* Graph::producer(ValueId value) const {
  const std::optional<NodeId>& id = this->value(value).producer;
  return id ? &node(*id) : nullptr;
}

bool Graph::is_output(ValueId value) const {
  return std::ranges::any_of(outputs_, [&](const GraphPort& port) { return port.value == value; });
}

const Node* Graph::sole_user(ValueId value) const {
  const std::vector<NodeId>& users = this->value(value).users;
  if (users.empty() || std::ranges::count(users, users[0]) != std::ssize(users) || is_output(value))
    return nullptr;
  return &node(users[0]);
}

void Graph::replace_uses(ValueId from, ValueId to) {
  for (const NodeId user : std::exchange(edit(from).users, {})) {
    std::vector<ValueId>& inputs = annotate(user).inputs;
    *std::find(inputs.begin(), inputs.end(), from) = to;
    edit(to).users.push_back(user);
  }
  for (GraphPort& port : outputs_) {
    if (port.value == from) port.value = to;
  }
}

bool Graph::is_needed(const Node& node) const {
  return node.is<UpdateState>() || std::ranges::any_of(node.outputs, [&](ValueId output) {
           return !value(output).users.empty() || is_output(output);
         });
}

std::vector<NodeId> Graph::remove_if_unused(NodeId id) {
  std::vector<NodeId> removed;
  for (std::vector<NodeId> pending = {id}; !pending.empty();) {
    Node& node = annotate(pending.back());
    pending.pop_back();
    if (node.removed || is_needed(node)) continue;
    node.removed = true;
    removed.push_back(node.id);
    for (const ValueId input : node.inputs) {
      Value& value = edit(input);
      std::erase(value.users, node.id);
      if (value.producer) pending.push_back(*value.producer);
      // Weights that a rewrite has replaced would otherwise stay in memory beside the new ones.
      if (value.users.empty() && !is_output(input)) value.constant = {};
    }
  }
  return removed;
}

void Graph::remove_unused() {
  for (const Node& node : nodes_) remove_if_unused(node.id);
  for (size_t index = 0; index < values_.size(); ++index) {
    if (values_[index].users.empty() && !is_output(static_cast<ValueId>(index))) values_[index].constant = {};
  }
}

void merge_origins(std::vector<int>& origins, const std::vector<int>& more) {
  origins.insert(origins.end(), more.begin(), more.end());
  std::sort(origins.begin(), origins.end());
  origins.erase(std::unique(origins.begin(), origins.end()), origins.end());
}

}  // namespace headrace
