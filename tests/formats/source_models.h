// Small ONNX models, built by hand. The node `a` writes the tensor `a:0`.
#pragma once

#include "formats/onnx/source.h"
#include "support/errors.h"

namespace headrace::testing {

inline SourceDim symbolic(std::string symbol) { return {std::nullopt, std::move(symbol)}; }

inline SourcePort float_port(std::string name, std::vector<SourceDim> shape) {
  return {std::move(name), DType::float32, {}, std::move(shape)};
}

inline SourceNode source_node(const std::string& name, std::string op, std::vector<std::string> inputs,
                              std::map<std::string, Attribute> attributes = {}) {
  return {name, std::move(op), {}, 17, std::move(inputs), {name + ":0"}, std::move(attributes)};
}

// A 1x1 convolution that keeps the image's shape.
inline SourceNode conv_node(const std::string& name, const std::string& input) {
  return source_node(name, "Conv", {input, "filter"});
}

// Its input is the image `x`, and its output is the last node's.
inline SourceModel model_of(std::vector<SourceNode> nodes) {
  SourceModel model = {.producer = "tests", .opset = 17};
  model.graph.inputs = {float_port("x", {{1}, {2}, {4}, {4}})};
  model.graph.outputs = {{nodes.back().outputs[0]}};
  model.graph.nodes = std::move(nodes);
  model.graph.initializers = {{"filter", Tensor::of<float>({2, 2, 1, 1}, {1, 2, 3, 4})},
                              {"pair", Tensor::of<float>({1, 2})},
                              {"three", Tensor::scalar(3.0F)}};
  return model;
}

inline Attribute subgraph(SourceGraph graph) { return std::make_shared<const SourceGraph>(std::move(graph)); }

}  // namespace headrace::testing
