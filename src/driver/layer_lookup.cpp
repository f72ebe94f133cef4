#include "driver/layer_lookup.h"

#include <algorithm>

namespace headrace {
namespace {

constexpr size_t kMostSkippedShown = 5;

bool is_port_name(const Function& function, const std::string& name) {
  return std::ranges::count(function.inputs, name, &Port::name) > 0 ||
         std::ranges::count(function.outputs, name, &Port::name) > 0;
}

// Finds layers on the NPU, and remembers the names that have none.
class NpuLayerLookup {
 public:
  // The program must outlive it.
  explicit NpuLayerLookup(const Program& program) : program_(program) {}

  std::vector<int> find(const std::string& name);
  // Says which names were skipped. `settings` is what they were given, as a plural.
  void report(std::string_view settings, Reporter& reporter) const;

 private:
  const Program& program_;
  std::vector<std::string> unknown_;
  std::vector<std::string> on_host_;
};

std::vector<int> NpuLayerLookup::find(const std::string& name) {
  std::vector<int> found = find_layers(program_, name);
  std::vector<std::string>& skipped = found.empty() ? unknown_ : on_host_;
  std::erase_if(found, [this](int index) { return program_.main().layers[index].device != Device::npu; });
  if (found.empty() && std::ranges::count(skipped, name) == 0) skipped.push_back(name);
  return found;
}

void NpuLayerLookup::report(std::string_view settings, Reporter& reporter) const {
  if (!unknown_.empty()) {
    reporter.warn("no-such-layer",
                  cat(settings, " are skipped for layers that the model lacks: ",
                      first_names(unknown_, kMostSkippedShown)),
                  "`headrace inspect` lists the layers and their ONNX nodes");
  }
  if (!on_host_.empty()) {
    reporter.note("host-layer", cat(settings, " are skipped for layers that the host runs, in float: ",
                                    first_names(on_host_, kMostSkippedShown)));
  }
}

}  // namespace

std::vector<int> find_layers(const Program& program, const std::string& name) {
  const std::vector<Layer>& layers = program.main().layers;
  if (const auto named = std::ranges::find(layers, name, &Layer::name); named != layers.end())
    return {static_cast<int>(named - layers.begin())};

  const std::vector<LayerAlias>& aliases = program.findings.aliases;
  const auto alias = std::ranges::find(aliases, name, &LayerAlias::name);
  const std::string& node = alias == aliases.end() || alias->onnx_nodes.empty() ? name : alias->onnx_nodes[0];
  std::vector<int> found;
  for (int index = 0; index < std::ssize(layers); ++index) {
    if (std::ranges::count(layers[index].onnx_nodes, node) > 0) found.push_back(index);
  }
  // Changes of layout and of scale answer for their neighbours' nodes, but are not what the user means.
  const auto only_converts = [&](int index) {
    return is_any<Reshape, Transpose>(layers[index].op) || layers[index].op == Op(Unary{});
  };
  if (!std::ranges::all_of(found, only_converts)) std::erase_if(found, only_converts);
  return found;
}

QuantizationSettings with_own_names(QuantizationSettings settings, const Program& program,
                                    Reporter& reporter) {
  NpuLayerLookup lookup(program);
  std::vector<LayerQuantization> resolved;
  for (const LayerQuantization& entry : settings.layers) {
    if (is_port_name(program.main(), entry.layer) && find_layers(program, entry.layer).empty()) {
      resolved.push_back(entry);
      continue;
    }
    for (const int index : lookup.find(entry.layer))
      resolved.emplace_back(entry).layer = program.main().layers[index].name;
  }
  lookup.report("quantization settings", reporter);
  settings.layers = std::move(resolved);
  return settings;
}

std::vector<Pin> find_pins(std::span<const PinnedContext> contexts, const Program& program,
                           Reporter& reporter) {
  NpuLayerLookup lookup(program);
  std::vector<Pin> pins;
  for (const PinnedContext& context : contexts) {
    Pin& pin = pins.emplace_back(Pin{context.name});
    for (const std::string& name : context.layers)
      std::ranges::copy(lookup.find(name), std::back_inserter(pin.layers));
  }
  lookup.report("pins to contexts", reporter);
  return pins;
}

}  // namespace headrace
