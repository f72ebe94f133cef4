// Finding the layers that a user's name stands for: formats/archive/directives.h has the kinds of name.
#pragma once

#include "allocate/options.h"
#include "base/reporter.h"
#include "formats/archive/directives.h"
#include "program/program.h"

namespace headrace {

// Indices into the main function's layers. There are several if one ONNX node has become several layers.
std::vector<int> find_layers(const Program& program, const std::string& name);

// These two skip, and report, the names that stand for no layer on the NPU.

// The settings, with each layer under its own name in the float program.
QuantizationSettings with_own_names(QuantizationSettings settings, const Program& program,
                                    Reporter& reporter);

std::vector<Pin> find_pins(std::span<const PinnedContext> contexts, const Program& program,
                           Reporter& reporter);

}  // namespace headrace
