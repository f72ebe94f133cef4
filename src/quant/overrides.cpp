#include "quant/overrides.h"

#include <algorithm>

namespace headrace {
namespace {

// What one name stands for, with all its entries merged.
struct Subject {
  const Node* layer = nullptr;  // null for an input of the graph
  std::vector<ValueId> inputs;
  ValueId output{};
  LayerQuantization wishes;
};

std::vector<size_t> variable_inputs(const Graph& graph, const Node& node) {
  std::vector<size_t> indices;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (reads_integers(graph, node, index) && graph.constant(node.input(index)) == nullptr)
      indices.push_back(index);
  }
  return indices;
}

// The tensor that the NPU takes for an input of the graph, or gives for an output.
std::optional<ValueId> tensor_at_port(const Graph& graph, const std::string& name) {
  if (const auto port = std::ranges::find(graph.outputs(), name, &GraphPort::name);
      port != graph.outputs().end()) {
    const Node* node = graph.producer(port->value);
    while (node != nullptr && node->device == Device::host) node = graph.producer(node->input());
    return node == nullptr ? std::nullopt : std::optional(node->output());
  }
  const auto port = std::ranges::find(graph.inputs(), name, &GraphPort::name);
  if (port == graph.inputs().end()) return std::nullopt;
  for (ValueId value = port->value; !graph.value(value).users.empty();) {
    const Node& reader = graph.node(graph.value(value).users[0]);
    if (reader.device == Device::npu) {
      const auto index = std::ranges::find(reader.inputs, value) - reader.inputs.begin();
      return reads_integers(graph, reader, index) ? std::optional(value) : std::nullopt;
    }
    value = reader.output();
  }
  return std::nullopt;
}

void merge_wishes(LayerQuantization& wishes, const LayerQuantization& later) {
  const auto take = [](auto& field, const auto& given) {
    if (given) field = given;
  };
  wishes.layer = later.layer;
  take(wishes.input_bits, later.input_bits);
  take(wishes.weight_bits, later.weight_bits);
  take(wishes.output_bits, later.output_bits);
  take(wishes.output_range, later.output_range);
  take(wishes.output_percentiles, later.output_percentiles);
  take(wishes.weight_range, later.weight_range);
  for (const InputRange& range : later.input_ranges) {
    std::erase_if(wishes.input_ranges, [&](const InputRange& old) { return old.input == range.input; });
    wishes.input_ranges.push_back(range);
  }
}

// Those on the NPU. A port is one tensor, which is both its input and its output.
std::vector<Subject> subjects_of(const Graph& graph, LayerSettings settings) {
  std::map<std::string, LayerQuantization> merged;
  for (const LayerQuantization& entry : settings) merge_wishes(merged[entry.layer], entry);
  std::vector<Subject> subjects;
  for (const Node* node : graph.nodes()) {
    const auto entry = merged.extract(node->name);
    if (entry.empty() || node->device != Device::npu) continue;
    Subject& subject = subjects.emplace_back(Subject{node, {}, node->output(), entry.mapped()});
    for (const size_t index : variable_inputs(graph, *node)) subject.inputs.push_back(node->input(index));
  }
  for (const auto& [name, wishes] : merged) {
    if (const std::optional<ValueId> value = tensor_at_port(graph, name))
      subjects.push_back({nullptr, {*value}, *value, wishes});
  }
  return subjects;
}

bool has_weights(const Subject& subject) {
  return subject.layer != nullptr && subject.layer->is<Conv, Dense>();
}

// Whether one input of one layer is all that depends on the value's scale.
bool has_own_scale(const Graph& graph, ValueId value, const std::set<ValueId>& forced_outputs) {
  if (graph.value(value).users.size() != 1 || graph.is_output(value) || forced_outputs.contains(value))
    return false;
  if (!is_moved(graph, value)) return true;
  const Node& move = *graph.producer(value);
  return move.is<Reshape, Transpose>() && has_own_scale(graph, move.input(), forced_outputs);
}

ValueId add_rescaling(Graph& graph, const Node& reader, ValueId value, int input) {
  const Node rescaling = {.op = Unary{},
                          .inputs = {value},
                          .origins = reader.origins,
                          .device = Device::npu,
                          .name = cat(reader.name, "_input", input),
                          .position = reader.position};
  return graph.insert(rescaling, {graph.type(value)}).output();
}

ValueId add_clipped(Graph& graph, ValueId weights, ValueRange range) {
  std::vector<float> values = graph.constant(weights)->to_vector<float>();
  for (float& value : values) value = std::clamp(value, range.low, range.high);
  return graph.add_constant(Tensor::of(graph.shape(weights), std::move(values)));
}

}  // namespace

void prepare_for_overrides(Graph& graph, LayerSettings settings) {
  const std::vector<Subject> subjects = subjects_of(graph, settings);
  std::set<ValueId> forced_outputs;
  for (const Subject& subject : subjects) {
    if (subject.wishes.output_range) forced_outputs.insert(subject.output);
    for (const InputRange& range : subject.wishes.input_ranges) {
      if (range.input >= 0 && range.input < std::ssize(subject.inputs)) continue;
      throw Error("forced-range",
                  cat("a range is forced on input ", range.input, " of ", printable(subject.wishes.layer),
                      ", which has ", count_of(std::ssize(subject.inputs), "input")),
                  "inputs count from 0, and constants do not count");
    }
  }
  for (const Subject& subject : subjects) {
    if (subject.layer == nullptr) continue;
    const Node& layer = *subject.layer;
    Node changed = layer;
    if (subject.wishes.weight_range && has_weights(subject))
      changed.inputs[kWeights] = add_clipped(graph, layer.input(kWeights), *subject.wishes.weight_range);
    for (const InputRange& range : subject.wishes.input_ranges) {
      ValueId& input = changed.inputs[variable_inputs(graph, layer)[range.input]];
      if (!has_own_scale(graph, input, forced_outputs))
        input = add_rescaling(graph, layer, input, range.input);
    }
    if (changed.inputs == layer.inputs) continue;
    const ValueId output = graph.insert(changed, {graph.type(layer.output())}).output();
    if (subject.wishes.output_range) forced_outputs.insert(output);
    graph.replace_uses(layer.output(), output);
    graph.remove_if_unused(layer.id);
  }
}

Precision forced_precision(const Graph& graph, const ScaleClasses& classes, LayerSettings settings) {
  Precision precision;
  const auto force = [&](ValueId value, std::optional<int> bits) {
    if (bits)
      (bits == 16 ? precision.wide_families : precision.narrow_families).insert(classes.family(value));
  };
  for (const Subject& subject : subjects_of(graph, settings)) {
    for (const ValueId input : subject.inputs) force(input, subject.wishes.input_bits);
    force(subject.output, subject.wishes.output_bits);
    if (!has_weights(subject) || !subject.wishes.weight_bits) continue;
    precision.weight_bits[subject.layer->id] = *subject.wishes.weight_bits;
    precision.fixed_weights.insert(subject.layer->id);
    // The precision that has wide weights is a16_w16.
    if (subject.wishes.weight_bits == 16) force(subject.layer->input(), 16);
  }
  for (const int family : precision.wide_families) precision.narrow_families.erase(family);
  return precision;
}

std::vector<ForcedRange> forced_ranges(const Graph& graph, LayerSettings settings) {
  std::vector<ForcedRange> ranges;
  for (const Subject& subject : subjects_of(graph, settings)) {
    const std::string name = printable(subject.wishes.layer);
    for (const auto& [input, range] : subject.wishes.input_ranges)
      ranges.push_back({subject.inputs[input], cat("input ", input, " of ", name), range});
    if (subject.wishes.output_range)
      ranges.push_back({subject.output, cat("the output of ", name), *subject.wishes.output_range});
  }
  return ranges;
}

std::map<ValueId, ValueRange> bounding_percentiles(const Graph& graph, LayerSettings settings) {
  std::map<ValueId, ValueRange> percentiles;
  for (const Subject& subject : subjects_of(graph, settings)) {
    if (subject.wishes.output_percentiles) percentiles[subject.output] = *subject.wishes.output_percentiles;
  }
  return percentiles;
}

Graph with_nominal_scales(Graph graph, LayerSettings settings) {
  prepare_for_overrides(graph, settings);
  const ScaleClasses classes(graph);
  const Precision precision = forced_precision(graph, classes, settings);
  Plan plan;
  for (const ValueId value : classes.values()) {
    plan.grids[value] = std::make_shared<const Quantization>(
        Quantization{Scaling::per_tensor, precision.bits_of_family(classes.family(value)), 0, {1}, {0}});
  }
  for (const Node* layer : weighted_layers(graph)) {
    const Shape& shape = graph.shape(layer->input(kWeights));
    const Quantization rows = {Scaling::per_weight_row, precision.bits_of_weights(layer->id), 0,
                               std::vector<float>(shape[0], 1)};
    plan.weights[layer->id] = {Tensor::zeros(rows.storage(), shape), rows, std::vector<float>(shape[0])};
  }
  return assemble(graph, plan);
}

}  // namespace headrace
