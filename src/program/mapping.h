// Where a program's NPU layers sit on a dataflow device. docs/targets.md has the resource model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace headrace {

// What a node occupies on its cluster.
struct NodeResources {
  int64_t controllers = 0;
  int64_t subclusters = 0;
  int64_t weight_banks = 0;
  int64_t buffer_banks = 0;
  // What is too large for the cluster stays in host memory, and passes through one bank.
  bool spills_weights = false;
  bool spills_buffers = false;
  HEADRACE_FIELDS(controllers, subclusters, weight_banks, buffer_banks, spills_weights, spills_buffers)

  int64_t banks() const { return weight_banks + buffer_banks; }
  // Spilling takes streams of the context, besides those that it lists.
  int spill_streams_in() const { return spills_weights || spills_buffers ? 1 : 0; }
  int spill_streams_out() const { return spills_buffers ? 1 : 0; }
};

// A layer, or a range of its output channels, on one cluster.
struct MappedNode {
  int layer = 0;  // into the function's layers
  int64_t first_channel = 0;
  int64_t channels = 0;
  int cluster = 0;
  NodeResources resources;
  HEADRACE_FIELDS(layer, first_channel, channels, cluster, resources)
};

// A channel between host memory and a context. It carries one value, except that the host may interleave
// several inputs of one layer.
struct HostStream {
  std::vector<int> values;  // into the function's values
  HEADRACE_FIELDS(values)
};

// Nodes that are on the device together, and pass rows to each other.
struct NpuContext {
  std::vector<MappedNode> nodes;  // by layer, then by channel
  std::vector<HostStream> inputs;
  std::vector<HostStream> outputs;
  HEADRACE_FIELDS(nodes, inputs, outputs)
};

// The CPU engine ignores it, so loading a program does not check its indices.
struct Mapping {
  std::string target;
  std::vector<NpuContext> contexts;  // in the order in which they run
  HEADRACE_FIELDS(target, contexts)
};

// For each of a function's layers, the first context that holds a part of it. Safe on any mapping.
std::vector<std::optional<int>> layer_contexts(const Mapping& mapping, size_t layer_count);

}  // namespace headrace
