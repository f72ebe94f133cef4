#include "dfc/client/parameters.h"

#include <algorithm>
#include <cmath>

#include "dfc/script/place.h"
#include "dfc/surgery/attributes.h"
#include "lower/evaluate.h"

namespace headrace {
namespace {

Tensor with_axes_in(const Tensor& tensor, const std::vector<int>& order) {
  if (std::ranges::is_sorted(order)) return tensor;
  Graph graph;
  graph.add_output("moved", graph.transpose(graph.add_input("stored", Type::of(tensor)), order));
  return evaluate(graph, {tensor})[0];
}

// The inverse of LayerParameter::value.
Tensor in_stored_form(const LayerParameter& parameter, const Tensor& value) {
  Shape moved;
  std::vector<int> back(parameter.order.size());
  for (const int axis : parameter.order) {
    back[axis] = moved.rank();
    moved.push_back(parameter.split[axis]);
  }
  return with_axes_in(value.reshaped(moved), back)
      .reshaped(parameter.stored.shape())
      .cast(parameter.stored.dtype());
}

class ParameterSearch {
 public:
  explicit ParameterSearch(const ParsedSource& source)
      : source_(source), graph_(source.model.graph), producers_(producers_of(graph_)), axes_(source) {}

  std::vector<LayerParameter> run() {
    for (const SourceLayer& layer : source_.layers) {
      for (const int node : layer.nodes) add_those_of(layer, node);
    }
    return std::move(found_);
  }

 private:
  const SourceNode* producer(const std::string& tensor) const {
    const auto found = producers_.find(tensor);
    return found == producers_.end() ? nullptr : &graph_.nodes[found->second];
  }

  std::optional<Tensor> stored(int node, int input) const {
    if (input >= std::ssize(graph_.nodes[node].inputs)) return std::nullopt;
    const std::string& name = graph_.nodes[node].inputs[input];
    Tensor tensor;
    if (const auto found = graph_.initializers.find(name); found != graph_.initializers.end()) {
      if (const auto* held = std::get_if<Tensor>(&found->second)) tensor = *held;
    } else if (const SourceNode* maker = producer(name)) {
      if (maker->op == "Identity") return stored(producers_.at(name), 0);
      if (maker->op == "Transpose") {
        const std::optional<Tensor> before = stored(producers_.at(name), 0);
        if (before) tensor = with_axes_in(*before, axes_kept_by(*maker, before->shape().rank()));
      }
      if (maker->op == "Constant") tensor = attribute_or(*maker, "value", Tensor());
    }
    return tensor.size() > 0 && is_float(tensor.dtype()) ? std::optional(tensor) : std::nullopt;
  }

  void add_those_of(const SourceLayer& layer, int node) {
    const std::string& op = graph_.nodes[node].op;
    const auto add_vectors = [&](std::initializer_list<const char*> roles) {
      int input = 0;
      for (const char* role : roles) add_vector(layer, role, node, ++input);
    };
    if (op == "Conv" || op == "ConvTranspose") add_convolution(layer, node);
    if (op == "Gemm" || op == "MatMul") add_product(layer, node);
    if (op == "BatchNormalization") add_vectors({"gamma", "beta", "moving_mean", "moving_variance"});
    if (op == "LayerNormalization" || op == "InstanceNormalization") add_vectors({"gamma", "beta"});
  }

  void add_vector(const SourceLayer& layer, const char* role, int node, int input,
                  const Tensor& absent = {}) {
    const std::vector<std::string>& inputs = graph_.nodes[node].inputs;
    const bool is_absent = input >= std::ssize(inputs) || inputs[input].empty();
    const Tensor tensor = is_absent ? absent : stored(node, input).value_or(Tensor());
    if (tensor.size() > 0)
      found_.push_back({layer.name(), role, node, input, tensor, {tensor.size()}, {0}, {tensor.size()}});
  }

  void add_convolution(const SourceLayer& layer, int node) {
    const std::optional<Tensor> weights = stored(node, 1);
    if (!weights || weights->shape().rank() > 4) return;
    const Shape& shape = weights->shape();
    const int64_t groups = attribute_or<int64_t>(graph_.nodes[node], "group", 1);
    const int64_t height = shape.rank() == 4 ? shape[2] : 1;
    // A depthwise kernel is shown as [H, W, channels, multiplier].
    const Shape split = layer.kind == "dw" ? Shape{groups, shape[0] / groups, height, shape[-1]}
                                           : Shape{shape[0], shape[1], height, shape[-1]};
    const int inputs = layer.kind == "conv" ? 1 : 0;
    const Shape shown = {height, shape[-1], split[inputs], split[1 - inputs]};
    found_.push_back({layer.name(), "kernel", node, 1, *weights, split, {2, 3, inputs, 1 - inputs}, shown});
    const int64_t outputs = layer.kind == "deconv" ? shape[1] * groups : shape[0];
    add_vector(layer, "bias", node, 2, Tensor::zeros(weights->dtype(), {outputs}));
  }

  // The channels of the image that a vector of this length was flattened from, channels first; else 1.
  int64_t flattened_channels(std::string tensor, int64_t length) const {
    while (const Shape* shape = source_.data_shape(tensor)) {
      if (shape->rank() == 4)
        return shape->is_fixed() && axes_.of(tensor) == -3 && shape->elements(1, 4) == length ? (*shape)[1]
                                                                                              : 1;
      const SourceNode* maker = producer(tensor);
      if (maker == nullptr || maker->op == "Transpose" || !only_changes_layout(*maker)) break;
      tensor = maker->inputs[0];
    }
    return 1;
  }

  // The rows of a dense kernel are shown in the order H, W, C.
  void add_product(const SourceLayer& layer, int node) {
    const SourceNode& product = graph_.nodes[node];
    const std::optional<Tensor> weights = stored(node, 1);
    if (!weights || weights->shape().rank() != 2) return;
    const bool outputs_first = attribute_or<int64_t>(product, "transB", 0) != 0;
    const int64_t inputs = weights->shape()[outputs_first ? 1 : 0];
    const int64_t outputs = weights->size() / inputs;
    const int64_t channels = flattened_channels(product.inputs[0], inputs);
    found_.push_back({layer.name(), "kernel", node, 1, *weights,
                      outputs_first ? Shape{outputs, channels, inputs / channels}
                                    : Shape{channels, inputs / channels, outputs},
                      outputs_first ? std::vector{2, 1, 0} : std::vector{1, 0, 2},
                      layer.kind == "conv" ? Shape{1, 1, inputs, outputs} : Shape{inputs, outputs}});
    if (product.op == "Gemm") {
      add_vector(layer, "bias", node, 2, Tensor::zeros(weights->dtype(), {outputs}));
    } else if (layer.nodes.size() > 1 && graph_.nodes[layer.nodes[1]].op == "Add") {
      for (const int input : {0, 1}) add_vector(layer, "bias", layer.nodes[1], input);
    }
  }

  const ParsedSource& source_;
  const SourceGraph& graph_;
  std::map<std::string, int> producers_;
  ChannelAxes axes_;
  std::vector<LayerParameter> found_;
};

const LayerParameter& parameter_called(const std::string& name, std::span<const LayerParameter> parameters,
                                       const std::string& net) {
  std::vector<std::string> keys;
  for (const LayerParameter& parameter : parameters) {
    keys.push_back(parameter.key(net));
    if (keys.back() == name || keys.back() == cat(net, "/", name)) return parameter;
  }
  const std::string near = suggestion(name, keys);
  throw Error("params", cat("the model has no parameter ", ticked(name)),
              near.empty() ? "get_params() lists them all" : near);
}

// An initializer that other nodes share keeps its value for them.
void store_parameter(SourceGraph& graph, const LayerParameter& parameter, const Tensor& tensor) {
  std::vector<std::string>& inputs = graph.nodes[parameter.node].inputs;
  if (parameter.input >= std::ssize(inputs)) inputs.resize(parameter.input + 1);
  std::string& name = inputs[parameter.input];
  int64_t uses = 0;
  for (const SourceNode& node : graph.nodes) uses += std::ranges::count(node.tensors_read(), name);
  if (uses != 1 || !graph.initializers.contains(name)) {
    const std::map<std::string, int> producers = producers_of(graph);
    name = cat(graph.nodes[parameter.node].name, ".", parameter.role);
    while (graph.initializers.contains(name) || producers.contains(name)) name += "_";
  }
  graph.initializers[name] = tensor;
}

}  // namespace

Tensor LayerParameter::value() const {
  return with_axes_in(stored.cast(DType::float32).reshaped(split), order).reshaped(shown);
}

std::vector<LayerParameter> layer_parameters(const ParsedSource& source) {
  return ParameterSearch(source).run();
}

bool assign_parameters(SourceModel& model, std::span<const LayerParameter> parameters, const std::string& net,
                       std::span<const NamedTensor> values) {
  std::vector<std::pair<const LayerParameter*, Tensor>> changes;
  for (const auto& [name, given] : values) {
    // A copy, since the caller may go on to change its array.
    const Tensor value = Tensor::of(given.shape(), given.to_vector<float>());
    if (name == "params_kind" && std::ranges::count(value.values<float>(), 0.0F) != value.size()) {
      throw Error("params", "these are the parameters of an optimized or quantized model",
                  "load those of the model as it was parsed, and call optimize()");
    }
    // The vendor's files hold these two beside the weights.
    if (name == "params_kind" || name.ends_with("/padding_const_value:0")) continue;
    const LayerParameter& parameter = parameter_called(name, parameters, net);
    if (value.shape() != parameter.shown) {
      throw Error("params", cat(ticked(name), " must be ", parameter.shown, ", not ", value.shape()),
                  "keep the shape that get_params() gives: a kernel is [height, width, inputs, outputs]");
    }
    if (value == parameter.value()) continue;
    if (!std::ranges::all_of(value.values<float>(), [](float number) { return std::isfinite(number); }))
      throw Error("params", cat(ticked(name), " has NaN or infinite values"), "mend what made it");
    changes.emplace_back(&parameter, in_stored_form(parameter, value));
  }
  for (const auto& [parameter, tensor] : changes) store_parameter(model.graph, *parameter, tensor);
  return !changes.empty();
}

}  // namespace headrace
