#include "passes/rewrite.h"

#include <algorithm>

#include "lower/evaluate.h"

namespace headrace {

void rewrite(Graph& graph, std::span<const Rewrite> rules) {
  // Rules that undo each other would be a bug of ours. Honest ones need a round for each step of a chain.
  const size_t most_rounds = 100 + graph.node_count();
  for (size_t round = 0;; ++round) {
    ensure(round < most_rounds, "the rewrites do not settle");
    bool changed = false;
    for (const Node* node : graph.nodes()) {
      for (const Rewrite rule : rules) {
        if (node->removed) break;
        if (const std::optional<Patch> patch = rule(graph, *node)) {
          patch->apply_to(graph);
          changed = true;
        }
      }
    }
    if (!changed) return;
  }
}

std::vector<ValueId> Draft::add_node(Op op, std::vector<ValueId> inputs) {
  const auto folded = try_fold(*this, op, inputs);
  if (!folded) return patch_.add_node(std::move(op), std::move(inputs));
  std::vector<ValueId> outputs;
  for (const Tensor& tensor : *folded) outputs.push_back(add_constant(tensor));
  return outputs;
}

const Node* fusible_producer(const Graph& graph, const Node& node, size_t input) {
  const Node* producer = graph.producer(node.input(input));
  return producer != nullptr && producer->device == node.device && graph.sole_user(node.input(input)) == &node
             ? producer
             : nullptr;
}

const Node* reduction_behind(const Graph& graph, ValueId value, Reduction reduction) {
  const Node* node = producer_of<Reduce>(graph, value);
  return node != nullptr && node->as<Reduce>()->reduction == reduction ? node : nullptr;
}

bool is_binary(const Node* node, Math function) {
  const Binary* binary = node == nullptr ? nullptr : node->as<Binary>();
  return binary != nullptr && binary->function == function && binary->activation.empty();
}

bool is_all(const Tensor* tensor, float number) {
  return tensor != nullptr && std::ranges::count(tensor->to_vector<float>(), number) == tensor->size();
}

const Term* affine_term(const Node* node) {
  const Unary* unary = node == nullptr ? nullptr : node->as<Unary>();
  return unary != nullptr && unary->activation.is(Math::affine) ? unary->activation.terms.data() : nullptr;
}

}  // namespace headrace
