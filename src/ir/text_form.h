// The IR as text, for `--dump-dir` and for tests. It is not read back.
#pragma once

#include <string>

#include "ir/graph.h"

namespace headrace {

// "%7: float32[1,8,8,16] = conv(%3, float32[16,3,3,3], float32[16]) groups=2  # conv1 on npu, from 0 1"
std::string node_text(const Graph& graph, const Node& node);

std::string to_string(const Graph& graph);

}  // namespace headrace
