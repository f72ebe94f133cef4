#include "driver/naming.h"

#include <algorithm>
#include <set>

namespace headrace {
namespace {

std::string kind_of(const Graph& graph, const Node& node) {
  return layer_kind(node.op, Operands(graph.operands(node.inputs)), graph.type(node.output()));
}

bool is_weighted_kind(std::string_view kind) {
  return kind == "conv" || kind == "dw" || kind == "deconv" || kind == "fc";
}

}  // namespace

std::vector<const SourceLayer*> name_nodes(Graph& graph, std::span<const SourceLayer> layers) {
  std::map<int, const SourceLayer*> started_by;
  std::map<std::string, int> counts;
  for (const SourceLayer& layer : layers) {
    started_by[layer.nodes.front()] = &layer;
    counts[layer.kind] = std::max(counts[layer.kind], layer.number);
  }
  const std::vector<const Node*> nodes = graph.nodes();
  std::map<const SourceLayer*, int> claims;
  const auto claim_where = [&](auto fits) {
    for (const Node* node : nodes) {
      for (const int origin : node->origins) {
        const auto found = started_by.find(origin);
        if (!node->name.empty() || found == started_by.end() || !fits(*node, *found->second)) continue;
        const int claim = ++claims[found->second];
        graph.annotate(node->id).name =
            claim == 1 ? found->second->name() : cat(found->second->name(), "_", claim);
      }
    }
  };
  claim_where([&](const Node& node, const SourceLayer& layer) {
    return node.is<Conv, Dense>() ? is_weighted_kind(layer.kind) : kind_of(graph, node) == layer.kind;
  });
  const std::map<const SourceLayer*, int> matched = claims;
  claim_where([&](const Node& node, const SourceLayer& layer) {
    return !node.is<Reshape, Transpose>() && !matched.contains(&layer);
  });

  for (const Device device : {Device::npu, Device::host}) {
    for (const Node* node : nodes) {
      if (node->device != device || !node->name.empty()) continue;
      const std::string kind = kind_of(graph, *node);
      graph.annotate(node->id).name = cat(kind, ++counts[kind]);
    }
  }
  std::vector<const SourceLayer*> fused;
  for (const SourceLayer& layer : layers) {
    if (!claims.contains(&layer)) fused.push_back(&layer);
  }
  return fused;
}

}  // namespace headrace
