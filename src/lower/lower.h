// Any graph, float or quantized, to a program. Layers are the graph's nodes, in the order of `Graph::nodes`.
#pragma once

#include <span>
#include <string>

#include "ir/graph.h"
#include "program/program.h"

namespace headrace {

struct EntryPoint {
  std::string name;
  const Graph* graph;
};

// Entry points share constants that view the same memory, and states and slots of the same name.
// `source_names` has the name of each ONNX node that an origin may refer to; without it layers get none.
Program lower(std::span<const EntryPoint> entries, std::span<const std::string> source_names = {});

// A program with the one entry point "main".
Program lower(const Graph& graph, std::span<const std::string> source_names = {});

}  // namespace headrace
