#include "formats/onnx/source.h"

#include <algorithm>
#include <array>
#include <queue>
#include <set>

namespace headrace {
namespace {

// By `TensorProto.DataType`. Those that we hold have the names of our own types.
constexpr std::array<std::string_view, 27> kOnnxTypeNames = {
    "undefined", "float32",    "uint8",      "int8",         "uint16",         "int16",      "int32",
    "int64",     "string",     "bool",       "float16",      "float64",        "uint32",     "uint64",
    "complex64", "complex128", "bfloat16",   "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
    "uint4",     "int4",       "float4e2m1", "float8e8m0",   "uint2",          "int2"};

void add_free_tensors(const SourceGraph& graph, std::vector<std::string>& free) {
  std::set<std::string> own;
  for (const SourcePort& port : graph.inputs) own.insert(port.name);
  for (const auto& [name, tensor] : graph.initializers) own.insert(name);
  for (const SourceNode& node : graph.nodes) own.insert(node.outputs.begin(), node.outputs.end());
  const auto note = [&](const std::string& name) {
    if (own.insert(name).second) free.push_back(name);
  };
  for (const SourceNode& node : graph.nodes) std::ranges::for_each(node.tensors_read(), note);
  for (const SourcePort& port : graph.outputs) note(port.name);
}

void name_nodes(std::vector<SourceNode>& nodes) {
  std::set<std::string> taken;
  std::vector<bool> keeps_name;
  for (const SourceNode& node : nodes)
    keeps_name.push_back(!node.name.empty() && taken.insert(node.name).second);
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (keeps_name[index]) continue;
    SourceNode& node = nodes[index];
    node.name = cat(node.name.empty() ? node.op : node.name, "_", index);
    while (!taken.insert(node.name).second) node.name += "_";
  }
}

}  // namespace

std::vector<std::string> SourceNode::tensors_read() const {
  std::vector<std::string> names = inputs;
  std::erase(names, "");
  for (const auto& [key, attribute] : attributes) {
    if (const auto* body = std::get_if<std::shared_ptr<const SourceGraph>>(&attribute))
      add_free_tensors(**body, names);
  }
  return names;
}

std::vector<std::string> SourceModel::node_names() const {
  std::vector<std::string> names;
  for (const SourceNode& node : graph.nodes) names.push_back(node.name);
  return names;
}

std::string onnx_type_name(int64_t code) {
  return code >= 0 && code < std::ssize(kOnnxTypeNames) ? std::string(kOnnxTypeNames[code])
                                                        : cat("type ", code);
}

std::optional<DType> dtype_from_onnx(int64_t code) { return parse_enum<DType>(onnx_type_name(code)); }

std::string to_string(const std::vector<SourceDim>& shape) {
  std::vector<std::string> axes;
  for (const SourceDim& dim : shape)
    axes.push_back(dim.size ? cat(*dim.size) : dim.symbol.empty() ? "?" : printable(dim.symbol));
  return cat("[", join(axes, ","), "]");
}

std::map<std::string, int> producers_of(const SourceGraph& graph) {
  std::map<std::string, int> producers;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const std::string& output : graph.nodes[index].outputs) {
      if (!output.empty() && !producers.emplace(output, index).second) {
        throw Error("onnx-invalid", cat("two nodes write the tensor ", ticked(output)),
                    "export the model again");
      }
    }
  }
  return producers;
}

void normalize(SourceGraph& graph) {
  name_nodes(graph.nodes);
  const std::map<std::string, int> producers = producers_of(graph);
  std::vector<std::vector<int>> readers(graph.nodes.size());
  std::vector<int> waiting(graph.nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const std::string& tensor : graph.nodes[index].tensors_read()) {
      const auto producer = producers.find(tensor);
      if (producer == producers.end()) continue;
      readers[producer->second].push_back(index);
      ++waiting[index];
    }
    if (waiting[index] == 0) ready.push(index);
  }
  std::vector<SourceNode> sorted;
  while (!ready.empty()) {
    const int index = ready.top();
    ready.pop();
    sorted.push_back(std::move(graph.nodes[index]));
    for (const int reader : readers[index]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (const auto stuck = std::ranges::find_if(waiting, [](int count) { return count > 0; });
      stuck != waiting.end()) {
    const std::string& name = graph.nodes[stuck - waiting.begin()].name;
    throw Error("onnx-invalid", cat("the graph has a cycle, at or before node ", ticked(name)),
                "export the model again");
  }
  graph.nodes = std::move(sorted);
}

}  // namespace headrace
