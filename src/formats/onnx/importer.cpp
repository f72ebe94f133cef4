#include "formats/onnx/importer.h"

#include <algorithm>
#include <numeric>

#include "formats/onnx/operators.h"
#include "lower/evaluate.h"

namespace headrace {

const Binding* Scope::find(const std::string& name) const {
  const auto found = bindings_.find(name);
  return found == bindings_.end() ? nullptr : &found->second;
}

bool Scope::has_nibbles(const std::string& name) const {
  const Binding* bound = find(name);
  return (bound != nullptr && bound->has_nibbles) ||
         std::ranges::count(graph_.four_bit_initializers, name) > 0 ||
         (outer_ != nullptr && outer_->has_nibbles(name));
}

const Binding& Scope::resolve(const std::string& name, Graph& graph) {
  if (const Binding* bound = find(name)) return *bound;
  const auto initializer = graph_.initializers.find(name);
  if (initializer == graph_.initializers.end()) {
    expect(outer_ != nullptr, "nothing in the model provides the tensor ", ticked(name));
    return outer_->resolve(name, graph);
  }
  if (const auto* unreadable = std::get_if<Unreadable>(&initializer->second)) {
    refuse("the tensor ", ticked(name), " has the type ", unreadable->what, ", which headrace does not have");
  }
  bind(name, graph.add_constant(std::get<Tensor>(initializer->second)));
  return *find(name);
}

ValueId Importer::add_constant(Tensor tensor) {
  budget_.keep(tensor);
  return graph_.add_constant(std::move(tensor));
}

std::vector<ValueId> Importer::add_node(Op op, std::vector<ValueId> inputs) {
  budget_.take_step();
  if (std::ranges::all_of(inputs, [this](ValueId input) { return constant(input) != nullptr; }))
    budget_.fold(op, Operands(operands(inputs)));
  std::vector<ValueId> outputs;
  if (auto folded = try_fold(*this, op, inputs)) {
    for (Tensor& tensor : *folded) outputs.push_back(add_constant(std::move(tensor)));
    return outputs;
  }
  outputs = graph_.add_node(op, inputs);
  graph_.annotate(graph_.producer(outputs[0])->id).origins = origins_;

  const auto elements = trace_elements(op, inputs);
  if (!elements) return outputs;
  std::vector<int64_t> values;
  for (const std::optional<int64_t>& element : *elements) {
    if (element) values.push_back(*element);
  }
  if (values.size() == elements->size()) return {add_constant(Tensor::of(shape(outputs[0]), values))};
  partly_known_[outputs[0]] = *elements;
  return outputs;
}

// Follows the elements of a shape through the ops that only move them, by moving their positions instead.
std::optional<std::vector<std::optional<int64_t>>> Importer::trace_elements(
    const Op& op, const std::vector<ValueId>& inputs) const {
  std::vector<std::optional<int64_t>> elements;
  if (is_any<ShapeOf>(op)) {
    const Shape& measured = shape(inputs[0]);
    for (int axis = 0; axis < measured.rank(); ++axis)
      elements.push_back(measured.dim(axis).fixed ? std::optional(measured[axis]) : std::nullopt);
    return elements;
  }
  if (!is_any<Reshape, Slice, Concat, Gather>(op)) return std::nullopt;
  Graph positions;
  std::vector<ValueId> operands;
  for (int index = 0; index < std::ssize(inputs); ++index) {
    const ValueId input = inputs[index];
    if (!moves_input(op, index)) {
      if (constant(input) == nullptr) return std::nullopt;
      operands.push_back(positions.add_constant(*constant(input)));
      continue;
    }
    if (dtype(input) != DType::int64 || !shape(input).is_fixed() || shape(input).elements() > kMaxRank)
      return std::nullopt;
    std::vector<int64_t> own(shape(input).elements());
    std::iota(own.begin(), own.end(), std::ssize(elements));
    operands.push_back(positions.add_constant(Tensor::of(shape(input), own)));
    std::ranges::copy(known_elements(input), std::back_inserter(elements));
  }
  const auto picked = try_fold(positions, op, operands);
  if (!picked) return std::nullopt;
  std::vector<std::optional<int64_t>> moved;
  for (const int64_t position : picked->front().values<int64_t>()) moved.push_back(elements[position]);
  return moved;
}

std::vector<std::optional<int64_t>> Importer::known_elements(ValueId value) const {
  if (const auto traced = partly_known_.find(value); traced != partly_known_.end()) return traced->second;
  if (constant(value) == nullptr) return std::vector<std::optional<int64_t>>(shape(value).elements());
  const std::vector<int64_t> values = constant(value)->to_vector<int64_t>();
  return {values.begin(), values.end()};
}

std::optional<Tensor> Importer::known(ValueId value) const {
  if (const Tensor* tensor = constant(value)) return *tensor;
  if (!examples_) return std::nullopt;
  Graph so_far = graph_;
  so_far.add_output("", value);
  so_far.remove_unused();
  return evaluate(so_far, *examples_).front();
}

ValueId Importer::tensor(const std::string& name, Scope& scope) {
  const Binding& binding = scope.resolve(name, graph_);
  if (binding.is_sequence) refuse(ticked(name), " is a sequence, where headrace needs a tensor");
  return binding.values.front();
}

ValueId Importer::widened(ValueId value) {
  if (!is_float(dtype(value)) || dtype(value) == DType::float32) return value;
  if (!widened_.contains(value)) {
    std::vector<int> origins = set_origins({});
    widened_[value] = cast(value, DType::float32);
    set_origins(std::move(origins));
  }
  return widened_[value];
}

void Importer::import_node(const SourceNode& node, Scope& scope) {
  expect(!node.outputs.empty(), "it has no outputs");
  budget_.take_step();
  const size_t first_new_value = graph_.value_count();
  OnnxNode view(*this, node, scope);
  const Results results = find_operator(node).import(view);
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index].empty()) continue;
    if (index >= results.bindings.size()) refuse("headrace does not give its output ", index);
    scope.bind(node.outputs[index], results.bindings[index]);
    // A node that needed no work of ours still belongs to some layer.
    for (const ValueId value : results.bindings[index].values) {
      const Node* producer = static_cast<size_t>(value) < first_new_value ? graph_.producer(value) : nullptr;
      while (producer != nullptr && producer->origins.empty()) producer = graph_.producer(producer->input());
      if (producer != nullptr) merge_origins(graph_.annotate(producer->id).origins, origins_);
    }
  }
}

std::vector<ValueId> Importer::import_body(const SourceGraph& body, const std::vector<ValueId>& arguments,
                                           Scope& outer) {
  expect(body.inputs.size() == arguments.size(), "its body takes ",
         count_of(std::ssize(body.inputs), "input"), ", not ", arguments.size());
  budget_.take_step();
  Scope scope(body, &outer);
  for (size_t index = 0; index < arguments.size(); ++index)
    scope.bind(body.inputs[index].name, arguments[index]);
  for (const SourceNode& node : body.nodes) {
    try {
      import_node(node, scope);
    } catch (const Error& error) {
      if (budget_.is_spent()) throw;
      throw Error(error.code(), cat("inside it, ", qualified_op(node), " ", ticked(node.name), ": ",
                                    error.diagnostic().message));
    }
  }
  std::vector<ValueId> outputs;
  for (const SourcePort& port : body.outputs) outputs.push_back(widened(tensor(port.name, scope)));
  return outputs;
}

}  // namespace headrace
