// Layers that work on fewer axes than DFC expects of them.
#include <algorithm>

#include "dfc/layouts/region.h"
#include "dfc/layouts/rules.h"

namespace headrace::layouts {
namespace {

std::vector<Match> find_conv1d_chains(const Survey& survey) {
  const AxisMove to_map = {{0, 1, survey.parted().time_axis == TimeAxis::width ? 3 : 2}, 4};
  // Those two take the last axis for the features, so they are the start of a sequence of tokens.
  const auto keeps_channels_first = [&](const SourceNode& node) {
    return !is_dense(survey, node) && node.op != "LayerNormalization";
  };
  const auto slides = [](const SourceNode* node) { return has_window(*node); };
  std::vector<Match> matches;
  for (const Region& region : regions_for(survey, to_map, keeps_channels_first)) {
    const auto first = std::ranges::find_if(region.nodes, slides);
    if (first == region.nodes.end()) continue;
    const Shape& signal = *survey.shape((*first)->inputs[0]);
    matches.push_back(relayout_match(survey, region, cat("a chain of 1-D layers reads ", to_string(signal))));
  }
  return matches;
}

std::vector<Match> find_flattened_dense_layers(const Survey& survey) {
  const auto has_rows = [&](const SourceNode& node) {
    return (*survey.shape(variable_inputs(survey, node)[0]))[0] > 1;
  };
  // Otherwise the rows are a batch.
  const auto is_one_sample = [&](const std::string& tensor) {
    return fixed_rank(survey, tensor) > 2 && (*survey.shape(tensor))[0] == 1;
  };
  const auto folds_tokens = [&](const SourceNode* node) {
    return is_layout_node(survey, node) &&
           (is_one_sample(chain_ending_at(survey, *node).input()) || is_one_sample(node->outputs[0]));
  };
  std::vector<Match> matches;
  for (const Region& region : regions_for(survey, {{1, 2}, 3}, has_rows)) {
    if (!region.has([&](const SourceNode& node) { return is_dense(survey, node); })) continue;
    if (std::ranges::none_of(region.sources, folds_tokens) &&
        std::ranges::none_of(region.readers, folds_tokens))
      continue;
    const Shape& rows = *survey.shape(variable_inputs(survey, *region.nodes[0])[0]);
    matches.push_back(
        relayout_match(survey, region, cat("the tokens are on the batch axis of ", to_string(rows))));
  }
  return matches;
}

}  // namespace

Rule conv1d_rule() {
  return {
      {.code = "conv1d",
       .title = "1-D convolutions or pools work on tensors of three axes",
       .dfc_error = "UnsupportedShuffleLayerError, or the length is taken for the channels",
       .fix = "Use 2-D layers on [N,C,1,T] throughout. If DFC cannot allocate that, try [N,C,T,1], which "
              "`--time-axis height` writes",
       .evidence = Evidence::confirmed,
       .source =
           "https://github.com/ktomanek/huggingface_whisper_to_hailo_conversion/blob/HEAD/notes/summary.md",
       .repair_evidence = Evidence::confirmed},
      find_conv1d_chains};
}

Rule flattened_dense_rule() {
  return {{.code = "flattened-dense",
           .severity = Severity::warning,
           .title = "A dense layer works on tokens reshaped to a matrix, as Keras exports it",
           .dfc_error = "UnsupportedShuffleLayerError",
           .fix = "Apply the MatMul to [1,tokens,features] itself",
           .evidence = Evidence::reported,
           .source = "https://github.com/ankandrew/fast-plate-ocr/issues/44",
           .repair_evidence = Evidence::unconfirmed},
          find_flattened_dense_layers};
}

}  // namespace headrace::layouts
