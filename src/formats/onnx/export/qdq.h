// A program as standard ONNX, with its roundings as QuantizeLinear and DequantizeLinear: docs/export.md.
#pragma once

#include "formats/onnx/source.h"
#include "program/program.h"

namespace headrace {

// Throws Error `export-unsupported`, naming the layer, for what ONNX has no way to say.
SourceModel to_qdq(const Program& program);

}  // namespace headrace
