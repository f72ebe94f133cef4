#include "dfc/script/layers.h"

#include "dfc/script/globs.h"

namespace headrace {
namespace {

using LayerRole = ScriptLayer::Role;

// What the vendor's compiler puts after the name of a layer that it splits or rewrites: `_d0`, `_sdc`,
// `_s2d`.
bool is_split_suffix(std::string_view suffix) {
  if (suffix == "s2d" || suffix == "fs" || suffix == "ws") return true;
  if (suffix.starts_with('s')) suffix.remove_prefix(1);
  return suffix == "dc" || (suffix.size() > 1 && suffix[0] == 'd' &&
                            suffix.find_first_not_of("0123456789", 1) == std::string_view::npos);
}

ScriptLayer part_of(ScriptLayer layer) {
  layer.is_part = true;
  return layer;
}

std::string selects_nothing(const ScriptValue& selector) {
  return selector.kind == ScriptValue::Kind::glob
             ? cat("no layer matches ", ticked(cat("{", selector.text, "}")))
             : cat("the model has no layer ", ticked(selector.text));
}

}  // namespace

ScriptLayers::ScriptLayers(const ScriptedModel& model) : has_model_(true) {
  add_layers(model);
  add_ports(model);
}

void ScriptLayers::add_layers(const ScriptedModel& model) {
  const std::vector<SourceNode>& source_nodes = model.source.graph.nodes;
  for (const Node* node : model.graph.nodes()) {
    if (node->device == Device::npu) {
      layers_[node->name] = {node->name};
    } else {
      host_layers_.insert(node->name);
    }
    for (const int origin : node->origins)
      onnx_names_[source_nodes[origin].name] = {source_nodes[origin].name};
  }
  for (const SourceLayer& layer : model.source_layers) {
    layers_[layer.name()] = {layer.name()};
    if (layer.inputs.empty() || (layer.kind != "feature_splitter" && layer.kind != "slice")) continue;
    // The vendor's compiler makes a conv for each part of a conv's result. Here it stays one layer.
    const SourceLayer& before = model.source_layers[layer.inputs[0]];
    if (before.kind != "conv") continue;
    const ScriptLayer part = part_of({before.name()});
    if (layer.kind == "slice") layers_["conv_" + layer.name()] = part;
    const size_t parts = layer.kind == "slice" ? 0 : source_nodes[layer.nodes[0]].outputs.size();
    for (size_t index = 1; index <= parts; ++index) layers_[cat("conv_", layer.name(), "_", index)] = part;
  }
}

void ScriptLayers::add_ports(const ScriptedModel& model) {
  int inputs = 0;
  for (const GraphPort& port : model.graph.inputs()) {
    layers_[cat("input_layer", ++inputs)] = {port.name, LayerRole::input};
    onnx_names_.insert({port.name, {port.name, LayerRole::input}});
  }
  int outputs = 0;
  for (const std::string& node : model.end_nodes)
    layers_[cat("output_layer", ++outputs)] = {node, LayerRole::output};
  for (const GraphPort& port : model.graph.outputs())
    onnx_names_.insert({port.name, {port.name, LayerRole::output}});
}

void ScriptLayers::declare_layer(const std::string& name) { declared_[name] = {name}; }

void ScriptLayers::declare_part(const std::string& name, const std::string& whole) {
  if (const std::optional<ScriptLayer> layer = find(whole)) declared_[name] = part_of(*layer);
}

void ScriptLayers::declare_plumbing(const std::string& name) {
  if (!layers_.contains(name)) declared_[name] = {name, LayerRole::plumbing};
}

std::optional<ScriptLayer> ScriptLayers::find(const std::string& name) const {
  for (const std::string& spelling : {name, without_scope(name)}) {
    for (const auto* names : {&declared_, &layers_, &onnx_names_}) {
      if (const auto found = names->find(spelling); found != names->end()) return found->second;
    }
    if (host_layers_.contains(spelling)) return ScriptLayer{spelling};
  }
  return find_derived(without_scope(name));
}

std::optional<ScriptLayer> ScriptLayers::find_derived(const std::string& name) const {
  std::string whole = name;
  while (whole.find('_') != std::string::npos && is_split_suffix(whole.substr(whole.rfind('_') + 1)))
    whole.resize(whole.rfind('_'));
  if (layers_.contains(whole)) return part_of(layers_.at(whole));
  // The steps of these two are named as in `reduce_sum_softmax1`.
  for (const std::string_view kind : {"_softmax", "_layer_normalization"}) {
    const size_t at = whole.rfind(kind);
    if (at != std::string::npos && layers_.contains(whole.substr(at + 1)))
      return part_of(layers_.at(whole.substr(at + 1)));
  }
  return std::nullopt;
}

std::optional<std::vector<ScriptLayer>> ScriptLayers::match(const std::string& pattern) const {
  const auto matches_in = [](const auto& names, const std::string& glob) {
    std::vector<ScriptLayer> found;
    for (const auto& [name, layer] : names) {
      if (glob_matches(glob, name)) found.push_back(layer);
    }
    return found;
  };
  if (!has_wildcard(pattern)) {
    const std::optional<ScriptLayer> layer = find(pattern);
    return layer ? std::optional(std::vector{*layer}) : std::nullopt;
  }
  // What looks like a scope may be the start of ONNX names, which is the narrower reading.
  const std::string bare = without_scope(pattern);
  const bool has_named_scope = bare != pattern && !pattern.starts_with('*');
  std::vector<ScriptLayer> found =
      has_named_scope ? matches_in(onnx_names_, pattern) : std::vector<ScriptLayer>();
  if (found.empty()) found = matches_in(layers_, bare);
  if (found.empty()) found = matches_in(onnx_names_, pattern);
  // A layer that the script adds is usually folded away, so a glob finds it but does not select it.
  if (found.empty() && matches_in(declared_, bare).empty()) return std::nullopt;
  return found;
}

std::vector<ScriptLayer> ScriptLayers::gather(const GivenValue& selector,
                                              std::vector<ScriptValue>& unknown) const {
  std::vector<ScriptLayer> selected;
  for (const GivenValue& item : selector.items()) {
    const ScriptValue& value = item.value();
    if (item.is_list() || value.text.empty())
      throw item.must_be("a layer's name, a {glob} or a list of them");
    if (!has_model_) {
      selected.push_back({value.text});
    } else if (value.kind == ScriptValue::Kind::glob) {
      for (const std::string& pattern : glob_patterns(value.text)) {
        if (const auto found = match(pattern)) {
          selected.insert(selected.end(), found->begin(), found->end());
        } else {
          unknown.push_back({value.kind, pattern, {}, value.place});
        }
      }
    } else if (const std::optional<ScriptLayer> layer = find(value.text)) {
      selected.push_back(*layer);
    } else {
      unknown.push_back(value);
    }
  }
  std::erase_if(selected, [](const ScriptLayer& layer) { return layer.role == LayerRole::plumbing; });
  return selected;
}

std::string ScriptLayers::advice(const std::string& unknown) const {
  const std::string name = without_scope(unknown);
  const std::string kind = name.substr(0, name.find_last_not_of("0123456789") + 1);
  int count = 0;
  while (kind != name && layers_.contains(cat(kind, count + 1))) ++count;
  constexpr std::string_view kListing = "`headrace inspect` lists the layers, and ONNX node names work too";
  if (count > 0) return cat("the last of that kind is ", ticked(cat(kind, count)), "; ", kListing);
  std::vector<std::string> known;
  for (const auto* names : {&declared_, &layers_, &onnx_names_}) {
    for (const auto& entry : *names) known.push_back(entry.first);
  }
  const std::string near = suggestion(name, known);
  return near.empty() ? std::string(kListing) : near;
}

std::vector<ScriptLayer> ScriptLayers::select(const GivenValue& selector, Reporter& reporter) const {
  std::vector<ScriptValue> unknown;
  std::vector<ScriptLayer> selected = gather(selector, unknown);
  if (!unknown.empty()) {
    const std::string outcome =
        unknown.size() == 1 ? "it is" : cat("it and ", unknown.size() - 1, " more here are");
    PlacedReporter(unknown[0].place, reporter)
        .warn("no-such-layer", cat(selects_nothing(unknown[0]), ", so ", outcome, " skipped"),
              advice(unknown[0].text));
  }
  return selected;
}

std::vector<ScriptLayer> ScriptLayers::require(const GivenValue& selector) const {
  std::vector<ScriptValue> unknown;
  std::vector<ScriptLayer> selected = gather(selector, unknown);
  if (!unknown.empty())
    throw unknown[0].place.error("no-such-layer", selects_nothing(unknown[0]), advice(unknown[0].text));
  if (selected.empty()) throw selector.must_be("a layer of the model");
  return selected;
}

std::vector<std::string> ScriptLayers::require_inputs(const GivenValue& selector) const {
  std::vector<std::string> names;
  for (const ScriptLayer& layer : require(selector)) {
    if (has_model_ && layer.role != LayerRole::input)
      throw selector.must_be("one of the model's inputs", "write `input_layer1`, or leave it out");
    names.push_back(layer.name);
  }
  return names;
}

std::vector<std::string> ScriptLayers::outputs() const {
  if (!has_model_) return {"output_layer1"};
  std::vector<std::string> names;
  for (const auto& [name, layer] : layers_) {
    if (layer.role == LayerRole::output) names.push_back(layer.name);
  }
  return names;
}

}  // namespace headrace
