// Computing at compile time. It runs on the engine, so a folded op means what it would at run time.
#pragma once

#include "ir/graph.h"

namespace headrace {

// The graph's outputs for these inputs, both in the graph's order.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs);

// The node's outputs, if all its inputs are constant, or nothing. Results that would be far larger than the
// inputs are left for run time.
std::optional<std::vector<Tensor>> try_fold(const Builder& builder, const Op& op,
                                            const std::vector<ValueId>& inputs);

}  // namespace headrace
