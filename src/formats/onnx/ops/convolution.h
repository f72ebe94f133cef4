#pragma once

#include "formats/onnx/onnx_node.h"

namespace headrace {

// The node's convolution, on operands in ONNX's layout. The quantized ops use it too.
ValueId onnx_convolution(OnnxNode& n, ValueId image, ValueId weights, std::optional<ValueId> bias);

}  // namespace headrace
