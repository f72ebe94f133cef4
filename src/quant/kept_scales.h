// Models that were quantized before they came to us.
#pragma once

#include "quant/plan.h"

namespace headrace {

// Whether most of the graph's multiplications read activations that it has itself rounded to a grid.
bool is_already_quantized(const Graph& graph);

// The plan that keeps the graph's own grids and weights. Layers lose the rounding that their output's type
// now does, and those that the model left in float move to the host.
Plan keep_own_scales(Graph& graph);

}  // namespace headrace
