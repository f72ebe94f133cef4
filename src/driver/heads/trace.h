// Following a model's outputs back to the layers that make them. Heads are recognised by what this finds.
#pragma once

#include "ir/graph.h"

namespace headrace {

// What has last been done to a value. `raw` is a linear layer's own sum, and `index` was an integer.
enum class Treatment { raw, sigmoid, softmax, computed, index, constant };

struct Lineage {
  Treatment treatment = Treatment::computed;
  const Node* layer = nullptr;  // the Conv or Dense that gives the element, if there is just one
  int64_t position = 0;         // its row in that layer's output: for a Conv, the pixel
  int64_t channel = 0;
};

// Of one element, by its row-major index.
Lineage trace_element(const Graph& graph, ValueId value, int64_t element);

// The nodes between the value and the nearest learnt layers, nearest first. Those layers are included.
std::vector<const Node*> tail_of(const Graph& graph, ValueId value);

// The graph's outputs if all of the last learnt layers gave `level` everywhere. At 0, a graph that decodes
// boxes gives its anchors themselves, however its arithmetic is spelt.
std::vector<Tensor> outputs_at_level(const Graph& graph, float level);

}  // namespace headrace
