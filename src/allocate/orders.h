// Topological orders of a function's layers. Every acyclic partition is some order cut into runs.
#pragma once

#include "allocate/problem.h"

namespace headrace {

using LayerOrder = std::vector<int>;

// For each layer, the most times that data goes from the NPU through the host and back on the way to it.
std::vector<int> round_trips(const MappingProblem& problem);

// The first three are fixed: the program's own, one that finishes each branch before it starts another, and
// one that advances all branches together. Later ones are random, and some are variations on `best`.
// All keep the layers of a pin together.
LayerOrder layer_order(const MappingProblem& problem, int attempt, const LayerOrder& best, Dice& dice);

}  // namespace headrace
