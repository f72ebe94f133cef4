#include "dfc/client/hn_writer.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "dfc/client/parameters.h"
#include "dfc/surgery/attributes.h"

namespace headrace {
namespace {

using HnEntry = nlohmann::ordered_json;

std::string hn_type_of(const std::string& kind) {
  return kind == "fc" ? "dense" : kind == "mul_and_add" ? "normalization" : kind;
}

// Older opsets give a Clip's limits as attributes, and newer ones as inputs.
std::optional<float> clip_limit(const ParsedSource& source, const SourceNode& clip,
                                const std::string& attribute, size_t input) {
  if (clip.attributes.contains(attribute)) return attribute_or(clip, attribute, 0.0F);
  if (input >= clip.inputs.size()) return std::nullopt;
  const Tensor* limit = nullptr;
  const auto& stored = source.model.graph.initializers;
  const auto& computed = source.imported.tensors;
  if (const auto found = stored.find(clip.inputs[input]); found != stored.end()) {
    limit = std::get_if<Tensor>(&found->second);
  } else if (const auto facts = computed.find(clip.inputs[input]);
             facts != computed.end() && facts->second.constant) {
    limit = &*facts->second.constant;
  }
  return limit != nullptr && limit->size() == 1 ? std::optional(limit->to_vector<float>()[0]) : std::nullopt;
}

std::string hn_activation_of(const ParsedSource& source, const SourceLayer& layer) {
  const SourceGraph& graph = source.model.graph;
  const auto has = [&](std::string_view op) {
    return std::ranges::any_of(layer.nodes, [&](int node) { return graph.nodes[node].op == op; });
  };
  const bool is_gated = has("Mul") && graph.nodes[layer.nodes.front()].op != "Mul";
  if (is_gated && has("Sigmoid")) return "silu";
  if (is_gated && (has("HardSigmoid") || has("Clip"))) return "hardswish";
  if (is_gated && has("Tanh")) return has("Softplus") ? "mish" : "gelu";
  if (has("Erf")) return "gelu";
  if (has("LeakyRelu")) return "leaky";
  for (const int index : layer.nodes) {
    const SourceNode& node = graph.nodes[index];
    if (node.op == "Clip" && clip_limit(source, node, "min", 1) == 0.0F &&
        clip_limit(source, node, "max", 2) == 6.0F)
      return "relu6";
  }
  for (const char* op :
       {"Relu", "Sigmoid", "Tanh", "PRelu", "Clip", "HardSigmoid", "HardSwish", "Gelu", "Mish", "Swish",
        "Elu", "Selu", "Softplus", "Softsign", "Exp", "Log", "Sqrt", "Pow", "Abs"}) {
    if (has(op)) return lower_case(op);
  }
  return "linear";
}

// [1, H, W, 1], from one value for each spatial axis.
std::vector<int64_t> hn_window(std::vector<int64_t> sizes) {
  while (sizes.size() < 3) sizes.insert(sizes.begin(), 1);
  sizes.push_back(1);
  return sizes;
}

// PyTorch's even padding is TensorFlow's too, unless there is a stride.
std::string hn_padding_of(const SourceNode& node) {
  const std::vector<int64_t> pads = attribute_or(node, "pads", std::vector<int64_t>());
  const std::vector<int64_t> strides = attribute_or(node, "strides", std::vector<int64_t>());
  if (attribute_or(node, "auto_pad", std::string()).starts_with("SAME")) return "SAME_TENSORFLOW";
  if (std::ranges::count(pads, 0) == std::ssize(pads)) return "VALID";
  const bool is_even = pads.front() == pads[pads.size() / 2];
  return is_even && std::ranges::count(strides, 1) < std::ssize(strides) ? "SAME" : "SAME_TENSORFLOW";
}

class HnWriter {
 public:
  HnWriter(const ParsedSource& source, const std::string& net)
      : source_(source), graph_(source.model.graph), net_(net), axes_(source) {}

  std::string write(const ScriptedEnds& ends) {
    add_inputs(ends);
    add_layers();
    add_tail();
    const HnEntry last_layers = add_outputs(ends);
    const HnEntry hn = {{"name", net_},
                        {"net_params",
                         {{"version", "1.0"},
                          {"stage", "HN"},
                          {"output_layers_order", last_layers},
                          {"net_scopes", HnEntry::array({net_})}}},
                        {"layers", layers_}};
    return hn.dump(-1, ' ', false, HnEntry::error_handler_t::replace);
  }

 private:
  // A layer's result. Reshapes are absorbed, so many tensors may stand for one.
  struct Result {
    std::string layer;
    std::vector<int64_t> sizes;
  };

  std::string add_layer(const std::string& name, const std::string& type) {
    std::string scoped = cat(net_, "/", name);
    HnEntry layer = {{"type", type}};
    for (const char* list : {"input", "output", "input_shapes", "output_shapes", "original_names"})
      layer[list] = HnEntry::array();
    layers_[scoped] = std::move(layer);
    return scoped;
  }

  void connect(const Result& from, const std::string& to) {
    layers_[from.layer]["output"].push_back(to);
    layers_[from.layer]["output_shapes"].push_back(from.sizes);
    layers_[to]["input"].push_back(from.layer);
    layers_[to]["input_shapes"].push_back(from.sizes);
  }

  std::vector<int64_t> sizes_of(const std::string& tensor) const {
    return nhwc_sizes(source_.imported.tensors.at(tensor).type.shape, axes_.of(tensor));
  }

  void add_inputs(const ScriptedEnds& ends) {
    int count = 0;
    for (const GraphPort& port : source_.imported.graph.inputs()) {
      const auto scripted = ends.inputs.find(port.name);
      const ScriptedEnds::Input input = scripted == ends.inputs.end()
                                            ? ScriptedEnds::Input{*source_.data_shape(port.name)}
                                            : scripted->second;
      Result result = {add_layer(cat("input_layer", ++count), "input_layer"),
                       nhwc_sizes(input.shape, axes_.of(port.name))};
      layers_[result.layer]["input_shapes"].push_back(result.sizes);
      layers_[result.layer]["original_names"].push_back(port.name);
      for (const ScriptedEnds::Step& step : input.steps) {
        const std::string layer = add_layer(step.name, step.type);
        connect(result, layer);
        result = {layer, sizes_of(port.name)};
      }
      results_[port.name] = result;
    }
  }

  // Connects what a node reads to its layer, and makes that layer the source of what it writes.
  void join_node(const SourceNode& node, const std::string& layer) {
    for (const std::string& tensor : node.tensors_read()) {
      if (const Result* from = result_for(tensor); from != nullptr && from->layer != layer)
        connect(*from, layer);
    }
    for (const std::string& tensor : node.outputs) {
      if (source_.data_shape(tensor) != nullptr) results_[tensor] = {layer, sizes_of(tensor)};
    }
  }

  // A tensor that no layer starts at stands for the first one that it is computed from.
  const Result* result_for(std::string tensor) const {
    while (!results_.contains(tensor)) {
      if (source_.data_shape(tensor) == nullptr) return nullptr;
      const std::vector<std::string> read = graph_.nodes[producers_.at(tensor)].tensors_read();
      const auto data = std::ranges::find_if(
          read, [this](const std::string& name) { return source_.data_shape(name) != nullptr; });
      if (data == read.end()) return nullptr;
      tensor = *data;
    }
    return &results_.at(tensor);
  }

  void add_layers() {
    for (const SourceLayer& layer : source_.layers) {
      const std::string name = add_layer(layer.name(), hn_type_of(layer.kind));
      join_node(graph_.nodes[layer.nodes.front()], name);
      for (const int node : layer.nodes) layers_[name]["original_names"].push_back(graph_.nodes[node].name);
      layers_[name]["params"] = params_of(layer);
    }
    for (const LayerParameter& parameter : layer_parameters(source_)) {
      if (parameter.role == "kernel")
        layers_[cat(net_, "/", parameter.layer)]["params"]["kernel_shape"] = parameter.shown.to_vector();
    }
  }

  HnEntry params_of(const SourceLayer& layer) const {
    const SourceNode& node = graph_.nodes[layer.nodes.front()];
    const auto window = [&](const char* name) {
      return hn_window(attribute_or(node, name, std::vector<int64_t>()));
    };
    const bool convolves = node.op == "Conv" || node.op == "ConvTranspose";
    HnEntry params = {{"activation", hn_activation_of(source_, layer)}};
    if (convolves || node.op == "MaxPool" || node.op == "AveragePool") {
      params["kernel_shape"] = window("kernel_shape");
      params["strides"] = window("strides");
      params["padding"] = hn_padding_of(node);
    }
    if (convolves) {
      params["dilations"] = window("dilations");
      params["groups"] = attribute_or<int64_t>(node, "group", 1);
    }
    return params;
  }

  void add_tail() {
    std::vector<bool> named(graph_.nodes.size());
    for (const SourceLayer& layer : source_.layers) {
      for (const int node : layer.nodes) named[node] = true;
    }
    named = with_ancestors(source_.model, source_.imported, named);
    const std::vector<bool> needed = uncut_nodes(source_.model, source_.imported);
    std::string tail;
    for (size_t index = 0; index < named.size(); ++index) {
      const SourceNode& node = graph_.nodes[index];
      if (named[index] || !needed[index] || only_changes_layout(node)) continue;
      if (tail.empty()) tail = add_layer("postprocess1", "postprocess");
      layers_[tail]["engine"] = "cpu";
      layers_[tail]["original_names"].push_back(node.name);
      join_node(node, tail);
    }
  }

  // Returns the layers that feed the outputs.
  HnEntry add_outputs(const ScriptedEnds& ends) {
    std::vector<std::pair<std::string, Result>> outputs;
    for (const GraphPort& port : source_.imported.graph.outputs()) {
      if (const Result* result = result_for(port.name))
        outputs.emplace_back(port.name, Result{result->layer, sizes_of(port.name)});
    }
    if (!ends.nms_layer.empty()) {
      const std::string nms = add_layer(ends.nms_layer, "postprocess");
      layers_[nms]["engine"] = "cpu";
      for (const auto& [name, result] : outputs) connect(result, nms);
      outputs = {{ends.nms_layer, {nms, ends.nms_sizes}}};
    }
    HnEntry last_layers = HnEntry::array();
    for (const auto& [name, result] : outputs) {
      last_layers.push_back(result.layer);
      const std::string layer = add_layer(cat("output_layer", last_layers.size()), "output_layer");
      connect(result, layer);
      layers_[layer]["output_shapes"].push_back(result.sizes);
      layers_[layer]["original_names"].push_back(name);
    }
    return last_layers;
  }

  const ParsedSource& source_;
  const SourceGraph& graph_;
  const std::string& net_;
  ChannelAxes axes_;
  std::map<std::string, int> producers_ = producers_of(graph_);
  std::map<std::string, Result> results_;  // by tensor
  HnEntry layers_ = HnEntry::object();
};

}  // namespace

std::string write_hn(const ParsedSource& source, const std::string& net, const ScriptedEnds& ends) {
  return HnWriter(source, net).write(ends);
}

}  // namespace headrace
