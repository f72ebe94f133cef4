#include "driver/chip/export_analysis.h"

#include <algorithm>

#include "dfc/client/layout.h"
#include "quant/quantize.h"

namespace headrace {
namespace {

bool is_attention_layer(const SourceLayer& layer) {
  return layer.kind == "matmul" || layer.kind == "softmax" || layer.kind == "layer_normalization";
}

// Those that meet attention with no weighted layer in between.
std::vector<bool> layers_near_attention(std::span<const SourceLayer> layers) {
  const auto has_weights = [&](size_t index) {
    return layers[index].kind == "conv" || layers[index].kind == "fc";
  };
  std::vector<bool> follows(layers.size());
  std::vector<bool> precedes(layers.size());
  for (size_t index = 0; index < layers.size(); ++index) {
    for (const int input : layers[index].inputs)
      follows[index] =
          follows[index] || is_attention_layer(layers[input]) || (follows[input] && !has_weights(input));
  }
  for (size_t index = layers.size(); index-- > 0;) {
    for (const int input : layers[index].inputs)
      precedes[input] =
          precedes[input] || is_attention_layer(layers[index]) || (precedes[index] && !has_weights(index));
    follows[index] = follows[index] || precedes[index];
  }
  return follows;
}

bool is_read_by(std::span<const SourceLayer> layers, size_t index, std::string_view kind) {
  return std::ranges::any_of(layers, [&](const SourceLayer& reader) {
    return reader.kind == kind && std::ranges::count(reader.inputs, static_cast<int>(index)) > 0;
  });
}

// One that a dense layer adds to and a layer norm reads, unlike the sum of positions or of a mask.
bool is_residual_sum(std::span<const SourceLayer> layers, size_t index) {
  const auto is_dense = [&](int input) { return layers[input].kind == "conv" || layers[input].kind == "fc"; };
  return layers[index].kind == "ew_add" && std::ranges::any_of(layers[index].inputs, is_dense) &&
         layers[index].inputs.size() == 2 && is_read_by(layers, index, "layer_normalization");
}

}  // namespace

Network parse_chip_part(const SourceModel& part) {
  std::vector<std::string> outputs;
  for (const SourcePort& port : part.graph.outputs) outputs.push_back(port.name);
  return quiet_network({.source = part, .parse_options = {.end_nodes = outputs}});
}

void describe_chip_part(BundlePart& described, const SourceModel& part, const Network& network) {
  const ChannelAxes axes({part, network.imported, network.source_layers});
  const auto port_of = [&](const std::string& tensor, const std::string& origin) {
    const Shape& shape = network.imported.tensors.at(tensor).type.shape;
    return ChipPort{tensor, shape, axes.of(tensor), shape, origin};
  };
  for (const SourcePort& port : part.graph.inputs) {
    const std::string number = part.graph.inputs.size() == 1 ? "" : cat(described.chip_inputs.size() + 1);
    described.chip_inputs.push_back(port_of(port.name, cat(described.stem, "_calib", number, ".npy")));
  }
  const std::map<std::string, int> producers = producers_of(part.graph);
  std::vector<std::string> end_nodes;
  for (const SourcePort& port : part.graph.outputs) {
    end_nodes.push_back(part.graph.nodes[producers.at(port.name)].name);
    described.chip_outputs.push_back(port_of(port.name, end_nodes.back()));
  }
  const auto has_one_output = [&](const SourcePort& port) {
    return part.graph.nodes[producers.at(port.name)].outputs.size() == 1;
  };
  if (std::ranges::all_of(part.graph.outputs, has_one_output)) described.end_nodes = end_nodes;
  described.layers = named_layers(part, network.graph(), network.source_layers, end_nodes);
}

std::vector<std::string> noisy_layers(const SourceModel& part, const Network& network, const Samples& samples,
                                      std::optional<float> min_snr, const Workshop& shop) {
  if (!needs_calibration(network.graph())) return {};
  const Graph quantized = quantize_graph(network.graph(), samples, {.min_snr = min_snr}, shop).graph;
  std::set<int> wide;
  std::set<int> wide_results;
  const auto is_wide = [&](ValueId value) {
    return quantized.type(value).is_quantized() && quantized.type(value).quantization->bits == 16;
  };
  for (const Node* node : quantized.nodes()) {
    if (node->is<Conv, Dense>() && is_wide(node->input()))
      wide.insert(node->origins.begin(), node->origins.end());
    if (std::ranges::any_of(node->outputs, is_wide))
      wide_results.insert(node->origins.begin(), node->origins.end());
  }
  const std::vector<bool> is_near_attention = layers_near_attention(network.source_layers);
  std::vector<std::string> names;
  for (size_t index = 0; index < network.source_layers.size(); ++index) {
    const SourceLayer& layer = network.source_layers[index];
    // The chip's inputs stay bytes.
    const std::string& op = part.graph.nodes[layer.nodes[0]].op;
    const bool is_inner =
        !layer.inputs.empty() && network.source_layers[layer.inputs[0]].kind != "input_layer";
    // DFC replaces a conv before a Split with one for each piece, under other names.
    const bool stays = op != "ConvTranspose" && !is_read_by(network.source_layers, index, "feature_splitter");
    if (wide.contains(layer.nodes[0]) && stays && is_inner && !is_near_attention[index] &&
        (layer.kind == "conv" || layer.kind == "dw" || layer.kind == "fc"))
      names.push_back(layer.name());
    if (wide_results.contains(layer.nodes[0]) && is_residual_sum(network.source_layers, index))
      names.push_back(layer.name());
  }
  return names;
}

}  // namespace headrace
