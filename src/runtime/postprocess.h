// From a detector's outputs to boxes.
#pragma once

#include <span>

#include "program/processing.h"
#include "runtime/preprocess.h"
#include "runtime/view.h"

namespace headrace {

// The objects in the first image of the batch, best first, in that image's own pixels. Every pair of a box
// and a class above the threshold is a candidate. Throws Error `postprocess` if the outputs do not fit the
// head.
std::vector<Detection> detect(const Postprocessing& postprocessing, std::span<const View> outputs,
                              const Framing& framing);

}  // namespace headrace
