#pragma once

#include "formats/onnx/import.h"

namespace headrace {

// The vendor files an input's shape under its start node, and headrace under the tensor that the node reads.
ParseOptions with_shapes_by_tensor(ParseOptions parse, const SourceGraph& graph);

}  // namespace headrace
