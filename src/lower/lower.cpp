#include "lower/lower.h"

#include <algorithm>
#include <map>

namespace headrace {
namespace {

class Lowering {
 public:
  explicit Lowering(std::span<const std::string> source_names) : source_names_(source_names) {}

  int add_function(const std::string& name, const Graph& graph) {
    Function function = {.name = name};
    IdMap<ValueId, std::optional<int>> indices(graph);
    const auto index_of = [&](ValueId id) {
      if (!indices[id]) {
        indices[id] = static_cast<int>(function.values.size());
        function.values.push_back(lower_value(graph.value(id)));
      }
      return *indices[id];
    };
    for (const GraphPort& port : graph.inputs()) function.inputs.push_back({port.name, index_of(port.value)});
    for (const Node* node : graph.nodes()) {
      Layer layer = {
          .name = node->name, .op = node->op, .device = node->device, .onnx_nodes = onnx_nodes(graph, *node)};
      if (layer.name.empty()) layer.name = op_name(node->op);
      for (const ValueId input : node->inputs) layer.inputs.push_back(index_of(input));
      for (const ValueId output : node->outputs) layer.outputs.push_back(index_of(output));
      for (const auto& body : node->bodies) layer.bodies.push_back(add_function("", *body));
      function.layers.push_back(std::move(layer));
    }
    for (const GraphPort& port : graph.outputs())
      function.outputs.push_back({port.name, index_of(port.value)});
    program_.functions.push_back(std::move(function));
    return static_cast<int>(program_.functions.size()) - 1;
  }

  Program finish() { return std::move(program_); }

 private:
  ProgramValue lower_value(const Value& value) {
    ProgramValue lowered = {value.name, value.type, value.storage};
    if (value.storage == Storage::constant) lowered.index = constant_index(value.constant);
    if (value.storage == Storage::state) lowered.index = variable_index(program_.states, value);
    if (value.storage == Storage::slot) lowered.index = variable_index(program_.slots, value);
    return lowered;
  }

  int constant_index(const Tensor& tensor) {
    const auto [entry, is_new] = constants_.try_emplace(
        {tensor.bytes().data(), tensor.dtype(), tensor.shape().to_vector()}, program_.constants.size());
    if (is_new) program_.constants.push_back(tensor);
    return entry->second;
  }

  static int variable_index(std::vector<Variable>& variables, const Value& value) {
    const auto index = std::ranges::find(variables, value.name, &Variable::name) - variables.begin();
    if (index == std::ssize(variables)) variables.push_back({value.name, value.type});
    ensure(variables[index].type == value.type, "entry points disagree on the type of ", value.name);
    return static_cast<int>(index);
  }

  // A node that we inserted answers for the nearest of the user's: the one it follows, or the one it feeds.
  std::vector<std::string> onnx_nodes(const Graph& graph, const Node& node) const {
    if (source_names_.empty()) return {};
    const Node* near = &node;
    while (near != nullptr && near->origins.empty()) near = graph.producer(near->input());
    std::vector<int> origins = near == nullptr ? std::vector<int>() : near->origins;
    if (near != nullptr && near != &node) origins = {origins.back()};
    for (near = &node; origins.empty() && !graph.value(near->output()).users.empty();) {
      near = &graph.node(graph.value(near->output()).users.front());
      if (!near->origins.empty()) origins = {near->origins.front()};
    }
    std::vector<std::string> names;
    for (const int origin : origins) names.push_back(source_names_[origin]);
    return names;
  }

  std::span<const std::string> source_names_;
  Program program_;
  std::map<std::tuple<const std::byte*, DType, std::vector<int64_t>>, int> constants_;
};

}  // namespace

Program lower(std::span<const EntryPoint> entries, std::span<const std::string> source_names) {
  Lowering lowering(source_names);
  for (const EntryPoint& entry : entries) lowering.add_function(entry.name, *entry.graph);
  return lowering.finish();
}

Program lower(const Graph& graph, std::span<const std::string> source_names) {
  const EntryPoint main = {"main", &graph};
  return lower({&main, 1}, source_names);
}

}  // namespace headrace
