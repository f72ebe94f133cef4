#pragma once

#include "quant/plan.h"
#include "quant/samples.h"

namespace headrace {

// Rounds each layer's weights again, at optimization level 2, 3 or 4. The samples are taken through the float
// graph and the quantized one side by side, a layer at a time, so each layer is fitted to the inputs that the
// quantized layers before it really give. A layer keeps its old weights unless the new ones do better on
// `held_out`, which may be empty.
//
// It holds a few tensors of every sample at once, and takes fewer samples, with a note, if they would not
// fit.
Plan refine_rounding(const Graph& graph, Plan plan, int level, const Samples& fitting,
                     const Samples& held_out, const Workshop& shop);

}  // namespace headrace
