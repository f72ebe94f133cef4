// Writing a quantized model in a form that other tools take.
#pragma once

#include "base/reporter.h"
#include "driver/options.h"

namespace headrace {

HEADRACE_ENUM(ExportFormat, qdq)

// Quantizes the model if that is still to do. Returns the program that the file stands for.
Program export_model(const ModelSource& source, const Options& options, ExportFormat format,
                     const std::string& path, Reporter& reporter);

}  // namespace headrace
