#include "ir/verify.h"

#include <algorithm>

#include "ir/text_form.h"

namespace headrace {
namespace {

void verify_value(const Graph& graph, ValueId id) {
  const Value& value = graph.value(id);
  const std::string fault = quantization_fault(value.type);
  expect(fault.empty(), "a value is ", value.type, ", but ", fault);
  expect(!value.producer || !graph.node(*value.producer).removed, "it reads a removed node");
  expect(value.storage != Storage::constant ||
             (value.constant.dtype() == value.type.dtype && value.constant.shape() == value.type.shape),
         "a constant is not ", value.type);
}

void verify_node(const Graph& graph, const Node& node) {
  for (const ValueId input : node.inputs) {
    verify_value(graph, input);
    expect(std::ranges::count(graph.value(input).users, node.id) == std::ranges::count(node.inputs, input),
           "it is missing from the users of an input");
  }
  std::vector<Type> types;
  for (const ValueId output : node.outputs) {
    verify_value(graph, output);
    types.push_back(graph.type(output));
  }
  check_types(node.op, Operands(graph.operands(node.inputs)), types);
  if (node.is<UpdateState>()) {
    // Another reader could run before or after the update.
    expect(graph.value(node.input()).storage == Storage::state && graph.sole_user(node.input()) == &node,
           "it must be the only user of a state");
  }
  for (const auto& body : node.bodies) verify(*body);
}

}  // namespace

void verify(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    try {
      verify_node(graph, *node);
    } catch (const Error& error) {
      throw InternalError(cat(error.diagnostic().message, ", in: ", node_text(graph, *node)));
    }
  }
}

}  // namespace headrace
