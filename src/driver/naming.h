#pragma once

#include "formats/onnx/layer_names.h"

namespace headrace {

// Gives each node a distinct name: that of the source layer whose work it does, or failing that its kind and
// the next free number, with the NPU's nodes counted first. Returns the source layers that no node is named
// after, because they were fused into others.
std::vector<const SourceLayer*> name_nodes(Graph& graph, std::span<const SourceLayer> layers);

}  // namespace headrace
