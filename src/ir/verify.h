#pragma once

#include "ir/graph.h"

namespace headrace {

// Checks the links between nodes and values, and every type. Throws InternalError: a graph that
// fails was broken by us.
void verify(const Graph& graph);

}  // namespace headrace
