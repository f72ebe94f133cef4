// The choices that the user has taken from the quantizer.
#pragma once

#include "formats/archive/directives.h"
#include "quant/grids.h"

namespace headrace {

// Entries name the graph's own nodes, or its inputs and outputs.
using LayerSettings = std::span<const LayerQuantization>;

// Clips weights. And where an input with a forced range shares its scale with other readers, puts a layer
// before it that rescales, so that the range is that input's alone. Throws Error `forced-range` for an input
// that the layer lacks.
void prepare_for_overrides(Graph& graph, LayerSettings settings);

// Where a family of tensors is asked to have both 8 and 16 bits, it has 16.
Precision forced_precision(const Graph& graph, const ScaleClasses& classes, LayerSettings settings);

struct ForcedRange {
  ValueId value;
  std::string subject;  // "input 1 of matmul2"
  ValueRange asked;

  Interval with_zero() const { return {std::min(asked.low, 0.0F), std::max(asked.high, 0.0F)}; }
};

std::vector<ForcedRange> forced_ranges(const Graph& graph, LayerSettings settings);

// The percentiles that bound each of these values.
std::map<ValueId, ValueRange> bounding_percentiles(const Graph& graph, LayerSettings settings);

// The graph with the forced precisions and otherwise 8 bits, but with made-up scales and weights: it can be
// mapped, and not run.
Graph with_nominal_scales(Graph graph, LayerSettings settings);

}  // namespace headrace
