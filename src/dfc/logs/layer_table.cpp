#include "dfc/logs/layer_table.h"

#include <algorithm>
#include <cctype>

#include "dfc/logs/log_text.h"
#include "dfc/script/call.h"

namespace headrace {
namespace {

constexpr std::string_view kLayerKinds =
    "activation|argmax|avgpool|batch_norm|concat|const_input|conv|deconv|depth_to_space|dw|ew_add|ew_max|"
    "ew_min|ew_mult|ew_sub|external_pad|fc|feature_multiplier|feature_shuffle|feature_splitter|"
    "format_conversion|input_layer|layer_normalization|matmul|maxpool|mul_and_add|normalization|output_layer|"
    "precision_change|reduce_max|reduce_mean|reduce_min|reduce_sum|resize|shortcut|slice|softmax|"
    "space_to_depth|spatial_splitter|width_splitter";

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-' ||
         letter == '.' || letter == '/';
}

// The length of the kind and number that start the text, as in "conv12_d0", or 0.
size_t numbered_kind_length(std::string_view text) {
  static const std::vector<std::string_view> kKinds = alternatives(kLayerKinds);
  for (const std::string_view kind : kKinds) {
    if (!text.starts_with(kind)) continue;
    const size_t end = std::min(text.find_first_not_of("0123456789", kind.size()), text.size());
    if (end > kind.size() && (end == text.size() || text[end] == '_' || text[end] == '-')) return end;
  }
  return 0;
}

// "sh_from_conv1_to_concat2" has conv1 and concat2.
std::vector<std::string> numbered_kinds_in(std::string_view name) {
  std::vector<std::string> found;
  while (!name.empty()) {
    const size_t length = numbered_kind_length(name);
    if (length > 0) found.emplace_back(name.substr(0, length));
    name.remove_prefix(std::min(name.find('_', length), name.size() - 1) + 1);
  }
  return found;
}

// A word may go on past its layer, as "net/conv1/kernel" does. Paths and ONNX names start with a slash.
std::string_view layer_in_word(std::string_view word) {
  word = word.substr(0, word.find_last_not_of(".-") + 1);
  if (word.starts_with('/')) return {};
  const size_t slash = word.find('/');
  const size_t start = slash == std::string_view::npos ? 0 : slash + 1;
  const std::string_view layer = word.substr(0, word.find('/', start));
  if (!numbered_kinds_in(layer.substr(start)).empty()) return layer;
  return start > 0 && numbered_kind_length(word.substr(0, slash)) == slash ? word.substr(0, slash) : "";
}

}  // namespace

std::vector<std::string> layers_named_in(std::string_view text) {
  std::vector<std::string> names;
  while (!text.empty()) {
    const size_t end = std::ranges::find_if_not(text, is_name_letter) - text.begin();
    if (const std::string_view layer = layer_in_word(text.substr(0, end)); !layer.empty())
      names.emplace_back(layer);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return names;
}

LayerTable::LayerTable(const Har& har) {
  for (const HarLayer& layer : har.layers) nodes_[layer.name] = layer.original_names;
  for (const HarLayer& layer : har.layers) {
    if (layer.type == "output_layer" && !layer.inputs.empty()) nodes_[layer.name] = nodes_[layer.inputs[0]];
  }
}

LayerTable::LayerTable(const SourceModel& model, const ImportedModel& imported) {
  const std::vector<SourceNode>& nodes = model.graph.nodes;
  for (const SourceLayer& layer : name_layers(model, imported, uncut_nodes(model, imported))) {
    for (const int node : layer.nodes) nodes_[layer.name()].push_back(nodes[node].name);
  }
  int inputs = 0;
  for (const GraphPort& port : imported.graph.inputs()) nodes_[cat("input_layer", ++inputs)] = {port.name};
  int outputs = 0;
  const std::map<std::string, int> producers = producers_of(model.graph);
  for (const GraphPort& port : imported.graph.outputs()) {
    const auto producer = producers.find(port.name);
    nodes_[cat("output_layer", ++outputs)] = {producer == producers.end() ? port.name
                                                                          : nodes[producer->second].name};
  }
}

std::vector<ParsedLayer> LayerTable::resolve(const std::string& name) const {
  const std::string bare = without_scope(name);
  for (const std::string& spelling : {name, bare}) {
    if (nodes_.contains(spelling)) return {{bare, nodes_.at(spelling)}};
  }
  // The layers of a language model have their block before them, as in `block1__conv2`.
  const size_t block_end = bare.find("__");
  const std::string block = block_end == std::string::npos ? "" : bare.substr(0, block_end + 2);
  const std::string scope = name.substr(0, name.size() - bare.size());
  std::vector<ParsedLayer> layers;
  for (const std::string& part : numbered_kinds_in(bare)) {
    auto found = nodes_.find(cat(scope, block, part));
    if (found == nodes_.end()) found = nodes_.find(block + part);
    if (found != nodes_.end()) layers.push_back({block + part, found->second});
  }
  return layers;
}

}  // namespace headrace
