#pragma once

#include <set>

#include "quant/samples.h"

namespace headrace {

// A MatMul's operands have one scale each, so a few large channels would leave the rest few codes. Where they
// come straight from weighted layers, as in attention, this rescales those layers' rows to even the channels
// out: a query's against its key's, and a value's against the layer that reads the result. It also centres
// the keys of a softmax. The graph's function stays the same, up to float rounding, and so do the values
// that are `kept`.
void balance_products(Graph& graph, const Samples& samples, const Workshop& shop,
                      const std::set<ValueId>& kept = {});

}  // namespace headrace
