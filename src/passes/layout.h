#pragma once

#include "ir/graph.h"

namespace headrace {

// The importer wraps each channels-last layer in two Transposes. This pushes Transposes down through the ops
// that work in any layout, until they meet their inverses and cancel. Afterwards an ordinary convolutional
// network has one at each input and output, and none between.
//
// It is one pass in topological order and not a set of rules, which could push a Transpose back and forth.
void sink_transposes(Graph& graph);

}  // namespace headrace
