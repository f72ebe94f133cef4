#pragma once

#include "ir/graph.h"
#include "support/errors.h"

namespace headrace::testing {

inline ValueId float_input(Graph& graph, const Shape& shape = {2, 3}) {
  return graph.add_input("x", {DType::float32, shape});
}

// Adds a node that stands for the ONNX node `origin`.
inline const Node& add_from(Graph& graph, int origin, Op op, std::vector<ValueId> inputs) {
  Node& node = graph.annotate(graph.producer(graph.add(std::move(op), std::move(inputs)))->id);
  node.origins = {origin};
  return node;
}

// The live nodes in order, each as its op and its origins: "unary 0 1".
inline std::vector<std::string> outline_of(const Graph& graph) {
  std::vector<std::string> lines;
  for (const Node* node : graph.nodes()) {
    lines.emplace_back(op_name(node->op));
    for (const int origin : node->origins) lines.back() += cat(" ", origin);
  }
  return lines;
}

inline auto is_our_bug(const std::string& text) {
  return ::testing::ThrowsMessage<InternalError>(::testing::HasSubstr(text));
}

}  // namespace headrace::testing
