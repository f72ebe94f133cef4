#include "quant/plan.h"

#include <algorithm>

namespace headrace {
namespace {

bool is_npu_node(const Node* node) { return node != nullptr && node->device == Device::npu; }

// Copies nodes into a new graph, each value in the form or forms that its readers want.
class Assembler {
 public:
  Assembler(const Graph& source, const Plan& plan) : source_(source), plan_(plan) {}

  bool is_quantized(const Node* node) const {
    return is_npu_node(node) && plan_.grids.contains(node->output());
  }

  void add_input(ValueId value, const std::string& name, bool as_integers) {
    (as_integers ? integers_ : reals_)[value] =
        graph_.add_input(name, as_integers ? grid_type(value) : source_.type(value));
  }

  void add_node(const Node& node) {
    const bool quantized = is_quantized(&node);
    const auto rounded = is_npu_node(&node) ? plan_.weights.find(node.id) : plan_.weights.end();
    // A layer with rounded weights but no grid for its result takes integers and gives floats.
    const bool takes_integers = quantized || rounded != plan_.weights.end();
    Node copy = node;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (rounded != plan_.weights.end() && index == kWeights) {
        const RoundedWeights& weights = rounded->second;
        copy.inputs[index] =
            add_constant(weights.codes, Type::quantized(weights.codes.shape(), weights.quantization));
      } else if (rounded != plan_.weights.end() && index == kBias) {
        copy.inputs[index] = graph_.add_constant(Tensor::of(rounded->second.bias));
      } else {
        copy.inputs[index] = takes_integers && reads_integers(source_, node, index)
                                 ? integers(node.input(index))
                                 : real(node.input(index));
      }
    }
    std::vector<Type> types;
    for (const ValueId output : node.outputs)
      types.push_back(quantized ? grid_type(output) : source_.type(output));
    const Node& added = insert(std::move(copy), std::move(types));
    for (size_t index = 0; index < node.outputs.size(); ++index)
      (quantized ? integers_ : reals_)[node.outputs[index]] = added.outputs[index];
  }

  void add_output(const std::string& name, ValueId value, bool as_integers) {
    graph_.add_output(name, as_integers ? integers(value) : real(value));
  }

  Graph finish() { return std::move(graph_); }

 private:
  Type grid_type(ValueId value) const {
    const std::shared_ptr<const Quantization>& grid = plan_.grids.at(value);
    return {grid->storage(), source_.shape(value), grid};
  }

  ValueId add_constant(Tensor tensor, Type type) {
    return graph_.add_value(
        {.type = std::move(type), .storage = Storage::constant, .constant = std::move(tensor)});
  }

  const Node& insert(Node node, std::vector<Type> types) {
    node.position = static_cast<int>(graph_.node_count());
    return graph_.insert(std::move(node), std::move(types));
  }

  ValueId convert(ValueId value, Type type, std::string name) {
    return insert({.op = Unary{}, .inputs = {value}, .name = std::move(name)}, {std::move(type)}).output();
  }

  ValueId real(ValueId value) {
    if (const auto found = reals_.find(value); found != reals_.end()) return found->second;
    if (source_.producer(value) == nullptr) return reals_[value] = graph_.add_value(source_.value(value));
    return reals_[value] =
               convert(integers_.at(value), source_.type(value), cat("dequantize", ++dequantizers_));
  }

  ValueId integers(ValueId value) {
    if (const auto found = integers_.find(value); found != integers_.end()) return found->second;
    const Type type = grid_type(value);
    if (const Tensor* constant = source_.constant(value))
      return integers_[value] = add_constant(quantize(*constant, *type.quantization), type);
    return integers_[value] = convert(real(value), type, cat("quantize", ++quantizers_));
  }

  const Graph& source_;
  const Plan& plan_;
  Graph graph_;
  std::map<ValueId, ValueId> reals_;
  std::map<ValueId, ValueId> integers_;
  int quantizers_ = 0;
  int dequantizers_ = 0;
};

}  // namespace

bool reads_integers(const Graph& graph, const Node& node, size_t input) {
  if (node.is<Conv, Dense>()) return input == kData || input == kAddend;
  if (node.is<Binary>()) return graph.constant(node.input(input)) == nullptr;
  return input == 0 || node.is<MatMul, Concat>();
}

std::vector<const Node*> weighted_layers(const Graph& graph) {
  std::vector<const Node*> layers = graph.nodes();
  std::erase_if(layers, [](const Node* node) { return !is_npu_node(node) || !node->is<Conv, Dense>(); });
  return layers;
}

LayerDepths::LayerDepths(const Graph& graph) : before(graph), after(graph) {
  const std::vector<const Node*> nodes = graph.nodes();
  const auto extend = [](IdMap<NodeId, int>& depths, const Node& from, const Node& to) {
    depths[to.id] =
        std::max(depths[to.id], depths[from.id] + (is_npu_node(&from) && from.is<Conv, Dense>() ? 1 : 0));
  };
  for (const Node* node : nodes) {
    for (const ValueId input : node->inputs) {
      if (const Node* producer = graph.producer(input)) extend(before, *producer, *node);
    }
  }
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (const ValueId input : (*node)->inputs) {
      if (const Node* producer = graph.producer(input)) extend(after, **node, *producer);
    }
  }
}

int64_t macs_of(const Graph& graph, const Node& node) {
  return count_macs(node.op, Operands(graph.operands(node.inputs)), graph.type(node.output()));
}

std::vector<ValueId> cut_values(const Graph& graph) {
  const std::vector<const Node*> nodes = graph.nodes();
  IdMap<NodeId, bool> leads_to_npu(graph);
  std::vector<ValueId> values;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    bool leaves = graph.is_output((*node)->output());
    leads_to_npu[(*node)->id] = is_npu_node(*node);
    for (const ValueId output : (*node)->outputs) {
      for (const NodeId user : graph.value(output).users) {
        if (leads_to_npu[user]) leads_to_npu[(*node)->id] = true;
        leaves = leaves || !leads_to_npu[user];
      }
    }
    if (leaves && is_npu_node(*node)) values.push_back((*node)->output());
  }
  std::ranges::reverse(values);
  return values;
}

Graph assemble(const Graph& graph, const Plan& plan, std::span<const ValueId> probes) {
  Assembler assembler(graph, plan);
  for (const GraphPort& port : graph.inputs()) assembler.add_input(port.value, port.name, false);
  for (const Node* node : graph.nodes()) assembler.add_node(*node);
  for (const ValueId probe : probes) assembler.add_output({}, probe, false);
  if (probes.empty()) {
    for (const GraphPort& port : graph.outputs()) assembler.add_output(port.name, port.value, false);
  }
  Graph assembled = assembler.finish();
  assembled.remove_unused();
  return assembled;
}

Excerpt excerpt(const Graph& graph, const Node& node, const Plan& plan, Edges edges) {
  Assembler assembler(graph, plan);
  const auto is_integer = [&](ValueId value) {
    return edges == Edges::stored && assembler.is_quantized(graph.producer(value));
  };
  std::vector<size_t> inputs;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const ValueId value = node.input(index);
    const Storage storage = graph.value(value).storage;
    const bool repeats = std::ranges::find(node.inputs, value) - node.inputs.begin() < index;
    if (repeats || (storage != Storage::computed && storage != Storage::input)) continue;
    assembler.add_input(value, cat(index), is_integer(value));
    inputs.push_back(index);
  }
  assembler.add_node(node);
  for (const ValueId output : node.outputs) assembler.add_output({}, output, is_integer(output));
  return {assembler.finish(), std::move(inputs)};
}

}  // namespace headrace
