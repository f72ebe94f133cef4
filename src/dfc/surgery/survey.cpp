#include "dfc/surgery/survey.h"

#include <algorithm>

#include "dfc/surgery/nodes.h"

namespace headrace {
namespace {}  // namespace

SourcePort port_with_type(const std::string& name, const Type& type) {
  SourcePort port = {name, type.dtype, {}, std::vector<SourceDim>()};
  for (int axis = 0; axis < type.shape.rank(); ++axis)
    port.shape->push_back({type.shape.dim(axis).fixed ? std::optional(type.shape[axis]) : std::nullopt});
  return port;
}

int PartedModel::part_of(const SourceNode& node) const {
  const auto found = parts.find(node.name);
  return found == parts.end() ? kFirstChipPart : found->second;
}

PartedModel whole_model(const SourceModel& model, const ParseOptions& options) {
  const ImportedModel imported = import_onnx(model, options);
  PartedModel whole = {model};
  SourceGraph& graph = whole.model.graph;
  const auto ports = [&](const std::vector<GraphPort>& imported_ports) {
    std::vector<SourcePort> stated;
    for (const GraphPort& port : imported_ports)
      stated.push_back(port_with_type(port.name, imported.graph.type(port.value)));
    return stated;
  };
  graph.inputs = ports(imported.graph.inputs());
  graph.outputs = ports(imported.graph.outputs());
  graph.nodes.clear();
  for (size_t index = 0; index < model.graph.nodes.size(); ++index) {
    if (imported.is_imported[index]) graph.nodes.push_back(model.graph.nodes[index]);
  }
  return whole;
}

Survey::Survey(PartedModel parted)
    : parted_(std::move(parted)), imported_(import_onnx(model(), {})), facts_(imported_.tensors) {
  for (auto& [name, facts] : facts_) {
    if (is_float(facts.type.dtype)) facts.type.dtype = DType::float32;
  }
  for (const auto& [name, initializer] : model().graph.initializers) {
    const Tensor* stored = std::get_if<Tensor>(&initializer);
    if (stored == nullptr) continue;
    const Tensor values = is_float(stored->dtype()) ? stored->cast(DType::float32) : *stored;
    facts_.emplace(name, TensorFacts{Type::of(values), values});
  }
  for (const SourceNode& node : model().graph.nodes) {
    for (const std::string& tensor : node.outputs) {
      if (!tensor.empty()) producers_[tensor] = &node;
    }
    if (computes_constant(node)) continue;
    for (const std::string& tensor : node.tensors_read()) {
      std::vector<const SourceNode*>& readers = consumers_[tensor];
      if (readers.empty() || readers.back() != &node) readers.push_back(&node);
    }
    if (is_on_chip(node)) chip_nodes_.push_back(&node);
  }
}

std::vector<const SourceNode*> Survey::chip_nodes(std::string_view op) const {
  std::vector<const SourceNode*> nodes = chip_nodes_;
  std::erase_if(nodes, [op](const SourceNode* node) { return node->op != op; });
  return nodes;
}

bool Survey::is_on_chip(const SourceNode& node) const {
  return is_chip_part(parted_.part_of(node)) && !computes_constant(node);
}

bool Survey::computes_constant(const SourceNode& node) const {
  return std::ranges::all_of(node.outputs, [this](const std::string& tensor) {
    return tensor.empty() || constant(tensor) != nullptr;
  });
}

const Type* Survey::type(const std::string& tensor) const {
  const auto found = facts_.find(tensor);
  return found == facts_.end() ? nullptr : &found->second.type;
}

const Shape* Survey::shape(const std::string& tensor) const {
  const Type* known = type(tensor);
  return known == nullptr ? nullptr : &known->shape;
}

const Tensor* Survey::constant(const std::string& tensor) const {
  const auto found = facts_.find(tensor);
  return found == facts_.end() || !found->second.constant ? nullptr : &*found->second.constant;
}

const Tensor* Survey::constant_input(const SourceNode& node, size_t index) const {
  return index < node.inputs.size() ? constant(node.inputs[index]) : nullptr;
}

const SourceNode* Survey::producer(const std::string& tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? nullptr : found->second;
}

const SourceNode* Survey::producer(const std::string& tensor, std::string_view op) const {
  const SourceNode* node = producer(tensor);
  return node != nullptr && node->op == op ? node : nullptr;
}

std::span<const SourceNode* const> Survey::consumers(const std::string& tensor) const {
  const auto found = consumers_.find(tensor);
  if (found == consumers_.end()) return {};
  return found->second;
}

const SourceNode* Survey::sole_consumer(const std::string& tensor) const {
  const auto readers = consumers(tensor);
  return readers.size() == 1 && !is_output(tensor) ? readers[0] : nullptr;
}

bool Survey::is_output(const std::string& tensor) const {
  return std::ranges::count(model().graph.outputs, tensor, &SourcePort::name) > 0;
}

std::vector<int> Survey::parts() const {
  std::set<int> used;
  for (const SourceNode& node : model().graph.nodes) {
    if (!computes_constant(node)) used.insert(parted_.part_of(node));
  }
  return {used.begin(), used.end()};
}

std::vector<std::string> Survey::inputs_of(int part) const {
  const auto is_inside = [&](const SourceNode* node) { return is_in_part(*this, node, part); };
  std::vector<std::string> inputs;
  for (const SourcePort& port : model().graph.inputs) {
    if (std::ranges::any_of(consumers(port.name), is_inside)) inputs.push_back(port.name);
  }
  for (const SourceNode& node : model().graph.nodes) {
    if (!is_inside(&node) || computes_constant(node)) continue;
    for (const std::string& tensor : node.tensors_read()) {
      if (constant(tensor) == nullptr && !is_inside(producer(tensor))) add_once(inputs, tensor);
    }
  }
  return inputs;
}

std::vector<std::string> Survey::outputs_of(int part) const {
  const auto is_outside = [&](const SourceNode* node) { return !is_in_part(*this, node, part); };
  std::vector<std::string> outputs;
  for (const SourcePort& port : model().graph.outputs) {
    if (constant(port.name) == nullptr && !is_outside(producer(port.name))) add_once(outputs, port.name);
  }
  for (const SourceNode& node : model().graph.nodes) {
    if (is_outside(&node) || computes_constant(node)) continue;
    for (const std::string& tensor : node.outputs) {
      if (std::ranges::any_of(consumers(tensor), is_outside)) add_once(outputs, tensor);
    }
  }
  return outputs;
}

}  // namespace headrace
