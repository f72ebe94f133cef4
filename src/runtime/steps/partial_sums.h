// A quantized Conv or Dense in two halves, for one whose input channels are split. Sums pass between the
// halves as float64, which holds them exactly, so adding up the parts and then joining gives the whole
// layer's bits.
#pragma once

#include "runtime/step.h"

namespace headrace {

// Writes Σ weight * (code - zero point). The weights must be constants.
Step make_partial_sums_step(const Setup& setup);

// Takes dense sums in place of its data, and gives the layer's output.
Step make_joining_step(const Setup& setup);

}  // namespace headrace
