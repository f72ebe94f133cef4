// Where a program's NPU layers sit on a dataflow device. docs/mapping.md has the model.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "program/hardware.h"

namespace headrace {

struct Span {
  int64_t first = 0;
  int64_t count = 0;
  HEADRACE_FIELDS(first, count)

  int64_t end() const { return first + count; }
  Span overlap(Span other) const {
    const int64_t from = std::max(first, other.first);
    return {from, std::max<int64_t>(0, std::min(end(), other.end()) - from)};
  }
};

// The same part of every row of a tensor.
struct Region {
  Span columns;
  Span channels;
  HEADRACE_FIELDS(columns, channels)

  int64_t size() const { return columns.count * channels.count; }
  Region overlap(const Region& other) const {
    return {columns.overlap(other.columns), channels.overlap(other.channels)};
  }
};

// The part of a layer's work that one node does.
struct Share {
  Region output;
  // For a layer whose sums can be split, the input channels that the node adds up. With only some of them it
  // gives partial sums, and a node with none joins those.
  Span inputs;
  HEADRACE_FIELDS(output, inputs)
};

struct LineBuffer {
  int64_t rows = 0;
  bool spilled = false;  // it is in the host's memory, and its rows pass through streams
  HEADRACE_FIELDS(rows, spilled)
};

struct Resources {
  int64_t controllers = 0;
  int64_t subclusters = 0;
  int64_t banks = 0;
  HEADRACE_FIELDS(controllers, subclusters, banks)

  void add(const Resources& more, int64_t times = 1) {
    controllers += times * more.controllers;
    subclusters += times * more.subclusters;
    banks += times * more.banks;
  }
  bool fits(const Resources& room) const {
    return controllers <= room.controllers && subclusters <= room.subclusters && banks <= room.banks;
  }
};

// A share of a layer, on one cluster.
struct MappedNode {
  int layer = 0;  // into the function's layers
  Share share;
  int cluster = 0;
  Resources resources;
  // One for each of the layer's inputs, and then one for its result. Those that it does not need have no
  // rows.
  std::vector<LineBuffer> buffers;
  bool spills_weights = false;
  HEADRACE_FIELDS(layer, share, cluster, resources, buffers, spills_weights)

  // Spilling takes streams of the context, besides those that it lists.
  bool spills_buffers() const { return std::ranges::any_of(buffers, &LineBuffer::spilled); }
  int spill_streams_in() const { return spills_weights || spills_buffers() ? 1 : 0; }
  int spill_streams_out() const { return spills_buffers() ? 1 : 0; }
};

// A channel between the host's memory and a context. It carries one value, except that the host may
// interleave the inputs of a context that has a single layer.
struct HostStream {
  std::vector<int> values;  // into the function's values
  HEADRACE_FIELDS(values)
};

// Nodes that are on the device together, and pass rows to each other.
struct NpuContext {
  std::vector<MappedNode> nodes;  // each after those that it reads
  std::vector<HostStream> inputs;
  std::vector<HostStream> outputs;
  HEADRACE_FIELDS(nodes, inputs, outputs)
};

// The CPU engine ignores it, so loading a program does not check it. Whatever uses it calls check_mapping.
struct Mapping {
  Hardware hardware;
  std::vector<NpuContext> contexts;  // in the order in which they run
  int64_t batch = 1;                 // the frames that each context takes in its turn
  bool like_dfc = false;             // it keeps the vendor's utilisation caps
  HEADRACE_FIELDS(hardware, contexts, batch, like_dfc)
};

// For each of a function's layers, the first context that holds a part of it. Safe on any mapping.
std::vector<std::optional<int>> layer_contexts(const Mapping& mapping, size_t layer_count);

}  // namespace headrace
