// The compiler's stages, as the command line and Python call them. Each runs those before it that are still
// to do. They throw Error for bad input, and InternalError, naming the stage, for a bug of ours.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "base/reporter.h"
#include "driver/options.h"

namespace headrace {

// An archive, and the program that it now stands for: in float, or quantized, with no mapping.
struct Staged {
  Archive archive;
  Program program;
};

Staged parse(const ModelSource& source, const Options& options, Reporter& reporter);
Staged optimize(const ModelSource& source, const Options& options, Reporter& reporter);
Program compile(const ModelSource& source, const Options& options, Reporter& reporter);

// The last stage alone. A float program is mapped as if it had 8 bits.
Mapping map_program(const Program& program, Hardware hardware, const MappingOptions& options,
                    const MappingSettings& settings, Reporter& reporter);

// The rest are in load.cpp.

// A program's graph is settled, but its name and how it takes images and names classes can be overridden.
// Throws Error `usage` for options that would change more.
Program adjust_program(Program program, const Options& options, Reporter& reporter);

// What any model file runs as: a program as it is, an archive as far as it has come, and ONNX in float.
// `example_inputs` specialises an ONNX file, as for import_onnx.
Program load(const ModelSource& source, const Options& options, Reporter& reporter,
             const std::map<std::string, Tensor>& example_inputs = {});

// The same, with the settings for its mapping. A model that brings its own scales is quantized with them, as
// `compile` would. A float one has the precisions that are forced on it, and then cannot be run.
std::pair<Program, MappingSettings> load_for_mapping(const ModelSource& source, const Options& options,
                                                     Reporter& reporter);

// A program as it is, or else the model quantized, with no mapping. Throws Error `usage` for a program with
// settings that would quantize it again.
Program load_quantized(const ModelSource& source, const Options& options, Reporter& reporter);

// The float model of an ONNX file or an archive, however far that has come.
Program load_float(const ModelSource& source, const Options& options, Reporter& reporter);

}  // namespace headrace
