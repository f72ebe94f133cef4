// From a float graph to a quantized one. docs/quantization.md explains the methods.
#pragma once

#include "formats/archive/directives.h"
#include "quant/samples.h"

namespace headrace {

struct QuantizeOptions {
  QuantizationSettings settings;  // whose layers go by the graph's own names
  std::optional<float> min_snr;
  bool analyses_noise = false;

  int level() const { return settings.opt_level.value_or(1); }
};

struct QuantizedGraph {
  Graph graph;
  Findings findings;  // those about quantization
};

// Whether quantize_graph can do without samples: the graph has no NPU layer, or brings its own scales.
bool needs_calibration(const Graph& graph);

// The graph's nodes must be placed, and have distinct names. One sample in eight is held out: nothing is
// fitted to it, each step is undone unless it does no harm there, and the reported noise is measured there.
QuantizedGraph quantize_graph(Graph graph, const Samples& samples, const QuantizeOptions& options,
                              const Workshop& shop);

}  // namespace headrace
