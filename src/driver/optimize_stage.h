// The second stage: from a float model and samples of its input to a program of integers.
#pragma once

#include "driver/parse_stage.h"
#include "driver/stages.h"

namespace headrace {

// An archive that is quantized already stays as it is, unless the options ask for that again.
// Throws Error `calib-needed` if samples are needed and none are given.
Staged optimize_stage(ParsedModel model, const Options& options, Reporter& reporter);

}  // namespace headrace
