#pragma once

#include <optional>
#include <span>
#include <vector>

#include "program/mapping.h"
#include "target/target.h"

namespace headrace {

// The nodes of one context, each given a cluster with room for it. This is a heuristic, which may give
// nothing although a placement exists. It always places a single node.
std::optional<std::vector<MappedNode>> place_nodes(std::span<const MappedNode> nodes, const Target& target);

}  // namespace headrace
