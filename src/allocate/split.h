#pragma once

#include <vector>

#include "program/program.h"
#include "target/target.h"

namespace headrace {

// The nodes of the main entry point's NPU layers, by layer and then by channel, not yet placed. A layer that
// is too large for a cluster becomes the fewest equal parts that each fit one.
std::vector<MappedNode> split_layers(const Program& program, const Target& target);

}  // namespace headrace
