#include "formats/onnx/source_cut.h"

#include <algorithm>
#include <array>
#include <set>

namespace headrace {

bool carries_data(const ImportedModel& imported, const std::string& tensor) {
  const auto facts = imported.tensors.find(tensor);
  return facts != imported.tensors.end() && !facts->second.constant;
}

bool computes_data(const ImportedModel& imported, const SourceNode& node) {
  return std::ranges::any_of(node.outputs,
                             [&](const std::string& tensor) { return carries_data(imported, tensor); });
}

bool only_changes_layout(const SourceNode& node) {
  constexpr std::array<std::string_view, 7> kOps = {"Reshape",   "Flatten",  "Squeeze", "Unsqueeze",
                                                    "Transpose", "Identity", "Dropout"};
  return std::ranges::find(kOps, node.op) != kOps.end();
}

std::vector<bool> uncut_nodes(const SourceModel& model, const ImportedModel& imported) {
  const std::map<std::string, int> producers = producers_of(model.graph);
  std::vector<bool> last(model.graph.nodes.size());
  for (const GraphPort& port : imported.graph.outputs()) {
    if (const auto producer = producers.find(port.name); producer != producers.end())
      last[producer->second] = imported.is_imported[producer->second];
  }
  return with_ancestors(model, imported, last);
}

std::vector<bool> with_ancestors(const SourceModel& model, const ImportedModel& imported,
                                 std::vector<bool> nodes) {
  const std::map<std::string, int> producers = producers_of(model.graph);
  for (auto index = std::ssize(nodes); index-- > 0;) {
    if (!nodes[index]) continue;
    for (const std::string& tensor : model.graph.nodes[index].tensors_read()) {
      const auto producer = producers.find(tensor);
      if (producer != producers.end() && imported.is_imported[producer->second] &&
          carries_data(imported, tensor))
        nodes[producer->second] = true;
    }
  }
  return nodes;
}

std::vector<int> end_nodes_of(const SourceModel& model, const ImportedModel& imported,
                              const std::vector<bool>& included) {
  const std::vector<SourceNode>& nodes = model.graph.nodes;
  std::set<std::string> leaving;
  for (const GraphPort& port : imported.graph.outputs()) leaving.insert(port.name);
  const std::vector<bool> needed = uncut_nodes(model, imported);
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (included[index] || !needed[index] || !computes_data(imported, nodes[index])) continue;
    for (const std::string& tensor : nodes[index].tensors_read()) leaving.insert(tensor);
  }
  std::vector<int> ends;
  for (int index = 0; index < std::ssize(nodes); ++index) {
    const auto leaves = [&](const std::string& tensor) {
      return leaving.contains(tensor) && carries_data(imported, tensor);
    };
    if (included[index] && std::ranges::any_of(nodes[index].outputs, leaves)) ends.push_back(index);
  }
  return ends;
}

std::vector<bool> source_nodes_before_cut(const SourceModel& model, const ImportedModel& imported) {
  std::vector<bool> before(model.graph.nodes.size());
  for (const Node* node : imported.graph.nodes()) {
    if (node->device != Device::npu) continue;
    for (const int origin : node->origins) {
      // A layer inherits a Transpose that cancels one of ours, but the cut is still at the layer.
      if (node->is<Reshape, Transpose>() || !only_changes_layout(model.graph.nodes[origin]))
        before[origin] = true;
    }
  }
  return with_ancestors(model, imported, before);
}

}  // namespace headrace
