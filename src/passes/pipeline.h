#pragma once

#include "base/function_ref.h"
#include "ir/graph.h"

namespace headrace {

// Sees the graph after each step, by the step's name.
using PassObserver = FunctionRef<void(std::string_view step, const Graph& graph)>;

// From an imported graph to one whose activations, norms and attention are single nodes. The cut is found on
// this form.
void recognise(Graph& graph, PassObserver observer = {});

// From a recognised graph with its cut marked to the layers that are quantized and run, each on its device.
void form_layers(Graph& graph, PassObserver observer = {});

}  // namespace headrace
