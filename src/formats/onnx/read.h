#pragma once

#include <string>

#include "formats/onnx/source.h"

namespace headrace {

// `path` is for messages and for finding external data, which is mapped and not read.
// Throws Error `onnx-read` if the bytes are no ONNX model, and `onnx-invalid` or `external-data`.
SourceModel parse_onnx(const Bytes& file, const std::string& path);

}  // namespace headrace
