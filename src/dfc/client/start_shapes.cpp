#include "dfc/client/start_shapes.h"

#include <algorithm>

namespace headrace {

ParseOptions with_shapes_by_tensor(ParseOptions parse, const SourceGraph& graph) {
  const std::map<std::string, int> producers = producers_of(graph);
  const auto is_data = [&](const std::string& tensor) {
    const auto producer = producers.find(tensor);
    return producer == producers.end() ? !graph.initializers.contains(tensor)
                                       : graph.nodes[producer->second].op != "Constant";
  };
  for (const std::string& name : parse.start_nodes) {
    const auto node = std::ranges::find(graph.nodes, name, &SourceNode::name);
    if (node == graph.nodes.end() || !parse.input_shapes.contains(name)) continue;
    const auto data = std::ranges::find_if(node->inputs, is_data);
    if (data == node->inputs.end() || std::ranges::count(node->outputs, name) > 0) continue;
    auto shape = parse.input_shapes.extract(name);
    shape.key() = *data;
    parse.input_shapes.insert(std::move(shape));
  }
  return parse;
}

}  // namespace headrace
