#pragma once

#include "ir/graph.h"

namespace headrace {

// Sends to the host every node before the cut that the NPU cannot run, or would only spoil. Afterwards each
// `npu` node can be quantized and mapped, on any target.
void place_on_host(Graph& graph);

}  // namespace headrace
