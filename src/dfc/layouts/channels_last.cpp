// Maps in TensorFlow's order, [N,H,W,C]. DFC takes ONNX's maps to be [N,C,H,W].
#include <algorithm>

#include "dfc/layouts/region.h"
#include "dfc/layouts/rules.h"
#include "dfc/surgery/repairs.h"

namespace headrace::layouts {
namespace {

const Axes kToChannelsLast = {0, 2, 3, 1};
const Axes kToChannelsFirst = {0, 3, 1, 2};

// Exporters write a Reshape if there is one channel, or one pixel.
bool reorders_map(const Rearrangement& effect, const Axes& order) {
  return effect.source().rank() == 4 && effect.source().elements() > 1 &&
         effect.same_as(Rearrangement(effect.source()).transposed(order));
}

std::vector<Match> find_channels_last_blocks(const Survey& survey) {
  const auto opens = [&](const SourceNode* node) {
    return is_layout_node(survey, node) && reorders_map(Chain(survey, {node}).effect, kToChannelsLast);
  };
  const auto closes = [&](const SourceNode* node) {
    return is_layout_node(survey, node) && reorders_map(Chain(survey, {node}).effect, kToChannelsFirst);
  };
  // Into tokens, or into one vector.
  const auto flattens = [&](const SourceNode* node) {
    return is_layout_node(survey, node) && node->op != "Transpose" &&
           fixed_rank(survey, node->outputs[0]) < 4 && survey.shape(node->outputs[0])->rank() > 1 &&
           (*survey.shape(node->outputs[0]))[0] == 1;
  };
  // Attention needs its softmax over the last axis.
  const std::set<std::string> attention = attention_tensors(survey);
  const auto attends = [&](const SourceNode& node) {
    return node.op == "Softmax" && attention.contains(node.outputs[0]);
  };
  std::vector<Match> matches;
  for (const Region& region : regions_for(survey, {kToChannelsLast, 4})) {
    if (region.has(attends) || !std::ranges::all_of(region.sources, opens)) continue;
    if (!std::ranges::all_of(region.readers,
                             [&](const SourceNode* node) { return closes(node) || flattens(node); }))
      continue;
    if (region.sources.empty() && std::ranges::none_of(region.readers, closes)) continue;
    const Shape& map = *survey.shape(variable_inputs(survey, *region.nodes[0])[0]);
    matches.push_back(relayout_match(survey, region, cat("they work on ", to_string(map))));
  }
  return matches;
}

std::vector<Match> find_channels_last_inputs(const Survey& survey) {
  std::vector<Match> matches;
  for (const Chain& chain : plain_chains(survey)) {
    if (survey.producer(chain.input()) != nullptr || !reorders_map(chain.effect, kToChannelsFirst)) continue;
    matches.push_back({chain.nodes, cat("input ", ticked(chain.input()), ", ", chain.description()),
                       to_host_before(survey, *chain.nodes.back())});
  }
  return matches;
}

}  // namespace

Rule channels_last_block_rule() {
  return {{.code = "channels-last-block",
           .severity = Severity::warning,
           .title = "Layers work on a map that was transposed to channels-last",
           .dfc_error = "UnsupportedShuffleLayerError or UnsupportedModelError",
           .fix = "Stay in [N,C,H,W], with 1x1 convolutions for the dense layers and norms over axis 1",
           .evidence = Evidence::reported,
           .source = "https://community.hailo.ai/t/18979",
           .repair_evidence = Evidence::unconfirmed},
          find_channels_last_blocks};
}

Rule channels_last_input_rule() {
  return {{.code = "channels-last-input",
           .severity = Severity::warning,
           .title = "A channels-last input is transposed inside the model",
           .dfc_error = "IndexError while it converts an axis",
           .fix = "Start the model after the Transpose. The chip takes channels-last data either way",
           .evidence = Evidence::reported,
           .source = "https://community.hailo.ai/t/18979",
           .repair_evidence = Evidence::unconfirmed},
          find_channels_last_inputs};
}

}  // namespace headrace::layouts
