#include "ir/text_form.h"

namespace headrace {
namespace {

std::string reference_text(const Graph& graph, ValueId id) {
  const Value& value = graph.value(id);
  if (value.storage == Storage::state || value.storage == Storage::slot)
    return cat(value.storage, " ", ticked(value.name));
  if (value.storage != Storage::constant) return cat("%", static_cast<int>(id));
  return value.constant.size() == 1 ? cat(value.constant.to_vector<double>()[0]) : to_string(value.type);
}

std::string definition_text(const Graph& graph, ValueId id) {
  return cat(reference_text(graph, id), ": ", graph.type(id));
}

void append_graph_text(std::string& text, const Graph& graph, const std::string& indent) {
  for (const GraphPort& port : graph.inputs()) {
    text += cat(indent, definition_text(graph, port.value), " = input ", ticked(port.name), "\n");
  }
  for (const Node* node : graph.nodes()) {
    text += cat(indent, node_text(graph, *node), "\n");
    for (const auto& body : node->bodies) append_graph_text(text, *body, indent + "    ");
  }
  for (const GraphPort& port : graph.outputs()) {
    text += cat(indent, "output ", ticked(port.name), " = ", reference_text(graph, port.value), "\n");
  }
}

}  // namespace

std::string node_text(const Graph& graph, const Node& node) {
  std::vector<std::string> outputs;
  for (const ValueId output : node.outputs) outputs.push_back(definition_text(graph, output));
  std::vector<std::string> inputs;
  for (const ValueId input : node.inputs) inputs.push_back(reference_text(graph, input));
  std::string text = cat(join(outputs), " = ", op_name(node.op), "(", join(inputs), ")");
  if (const std::string attributes = attribute_text(node.op); !attributes.empty()) text += " " + attributes;

  std::vector<std::string> notes;
  if (!node.name.empty()) notes.push_back(cat(printable(node.name), " on ", node.device));
  if (!node.origins.empty()) notes.push_back("from " + join(node.origins, " "));
  return notes.empty() ? text : cat(text, "  # ", join(notes));
}

std::string to_string(const Graph& graph) {
  std::string text;
  append_graph_text(text, graph, "");
  return text;
}

}  // namespace headrace
