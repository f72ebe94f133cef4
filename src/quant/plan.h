// The quantizer's decisions about a float graph, and the quantized graph that they make.
#pragma once

#include <map>

#include "ir/graph.h"

namespace headrace {

// The scales and zero points of each activation that an NPU layer reads or writes.
using Grids = std::map<ValueId, std::shared_ptr<const Quantization>>;

// A Conv's or a Dense's weights, with the scales of its input folded in.
struct RoundedWeights {
  Tensor codes;
  Quantization quantization;
  std::vector<float> bias;
};

struct Plan {
  Grids grids;
  std::map<NodeId, RoundedWeights> weights;
};

// Whether an NPU node takes this input as integers. Gains, biases, masks and the constant operands of
// element-wise ops stay in float, as they apply to the wide result.
bool reads_integers(const Graph& graph, const Node& node, size_t input);

// The NPU's Conv and Dense nodes, in order.
std::vector<const Node*> weighted_layers(const Graph& graph);

// The most weighted layers on any path to each node, and on any path from it. Neither counts the node itself.
struct LayerDepths {
  IdMap<NodeId, int> before;
  IdMap<NodeId, int> after;

  explicit LayerDepths(const Graph& graph);
  double fraction(const Node& node) const {
    return before[node.id] / std::max(1.0, 1.0 * before[node.id] + after[node.id]);
  }
};

int64_t macs_of(const Graph& graph, const Node& node);

// The NPU's results that no later NPU layer depends on through the host: the tensors at the cut.
std::vector<ValueId> cut_values(const Graph& graph);

// The graph with its NPU layers in integers, and host layers that convert at their edges. With `probes`,
// those values are its outputs instead, in float. An empty plan gives a float copy.
Graph assemble(const Graph& graph, const Plan& plan, std::span<const ValueId> probes = {});

// How a node that runs alone takes and gives its tensors: as the whole graph would hold them, or in float.
enum class Edges { stored, real };

// One node as a graph.
struct Excerpt {
  Graph graph;
  std::vector<size_t> inputs;  // for each of its inputs, which of the node's that is
};
Excerpt excerpt(const Graph& graph, const Node& node, const Plan& plan, Edges edges);

}  // namespace headrace
