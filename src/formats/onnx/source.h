// An ONNX file as plain structs: the user's own nodes, which no pass changes.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/fields.h"
#include "base/tensor.h"

namespace headrace {

struct SourceGraph;

// A tensor or an attribute of a kind that we do not hold. It is an error only if a node needs it.
struct Unreadable {
  std::string what;
  HEADRACE_FIELDS(what)
};

// Files store the position of the alternative: add at the end.
using Attribute =
    std::variant<Unreadable, int64_t, float, std::string, Tensor, std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, std::shared_ptr<const SourceGraph>>;

struct SourceNode {
  std::string name;  // unique in its graph
  std::string op;
  std::string domain;  // empty for ONNX's own
  int64_t opset = 0;
  std::vector<std::string> inputs;  // an omitted one is empty
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
  HEADRACE_FIELDS(name, op, domain, opset, inputs, outputs, attributes)

  // Its inputs, and what its subgraphs read from outside themselves.
  std::vector<std::string> tensors_read() const;
};

struct SourceDim {
  std::optional<int64_t> size;
  std::string symbol;
  HEADRACE_FIELDS(size, symbol)
};

struct SourcePort {
  std::string name;
  std::optional<DType> dtype;
  std::string other_type;  // "sequence", "string": set if the file gives a type that we lack
  std::optional<std::vector<SourceDim>> shape;
  HEADRACE_FIELDS(name, dtype, other_type, shape)
};

struct SourceGraph {
  std::vector<SourceNode> nodes;   // each after those that it reads
  std::vector<SourcePort> inputs;  // in the main graph, without those that have an initializer
  std::vector<SourcePort> outputs;
  std::map<std::string, std::variant<Unreadable, Tensor>> initializers;
  std::vector<std::string> four_bit_initializers;  // and outputs of Constant nodes; all are held in 8 bits
  HEADRACE_FIELDS(nodes, inputs, outputs, initializers, four_bit_initializers)
};

// Calls of the model's own functions are already replaced by their nodes.
struct SourceModel {
  SourceGraph graph;
  std::string producer;
  int64_t opset = 0;
  std::map<std::string, std::string> metadata;
  HEADRACE_FIELDS(graph, producer, opset, metadata)

  std::vector<std::string> node_names() const;
};

// Our type for a value of ONNX's `TensorProto.DataType`, and the name of any such value.
std::optional<DType> dtype_from_onnx(int64_t code);
std::string onnx_type_name(int64_t code);

// "[batch,3,?,?]".
std::string to_string(const std::vector<SourceDim>& shape);

// Puts the nodes in a topological order, the file's own if it is one, and gives each a name of its own.
// Throws Error `onnx-invalid` for a cycle, or a tensor with two producers.
void normalize(SourceGraph& graph);

// The index of the node that writes each tensor.
std::map<std::string, int> producers_of(const SourceGraph& graph);

}  // namespace headrace
