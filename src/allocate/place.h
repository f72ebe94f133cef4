#pragma once

#include "allocate/problem.h"

namespace headrace {

// Gives each of a context's nodes a cluster, within the clusters' resources and ports. False if it finds no
// way in a fixed number of steps for each node. It always finds one for the nodes of a single cheapest
// design.
bool place_nodes(const Demands& demands, std::span<MappedNode> nodes, Steps& steps);

}  // namespace headrace
