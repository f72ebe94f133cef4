// DFC knows attention in one layout: [1,tokens,features] is reshaped and at once transposed to
// [1,heads,tokens,depth], and the softmax is over the last axis.
#include <algorithm>

#include "dfc/layouts/region.h"
#include "dfc/layouts/rules.h"

namespace headrace::layouts {
namespace {

bool normalizes(const SourceNode& node) { return is_reduction(node) || node.op == "LayerNormalization"; }

// The work between the Reshape into heads and their Transpose, which can as well follow the Transpose.
std::vector<Match> find_work_on_split_heads(const Survey& survey, bool with_norm) {
  const Axes heads_first = {0, 2, 1, 3};
  const auto splits_features = [&](const SourceNode* node) {
    return is_layout_node(survey, node) && node->op == "Reshape" && fixed_rank(survey, node->inputs[0]) < 4;
  };
  // Keys may go straight to [1,heads,depth,tokens].
  const auto brings_heads_first = [&](const SourceNode* node) {
    const Axes order = attribute_or(*node, "perm", Axes());
    return node->op == "Transpose" && (order == heads_first || order == Axes{0, 2, 3, 1});
  };
  const std::set<std::string> attention = attention_tensors(survey);
  const auto feeds_attention = [&](const SourceNode* node) { return attention.contains(node->outputs[0]); };
  std::vector<Match> matches;
  for (const Region& region : regions_for(survey, {heads_first, 4})) {
    if (region.has(normalizes) != with_norm || std::ranges::none_of(region.sources, splits_features))
      continue;
    if (!std::ranges::all_of(region.readers, brings_heads_first) ||
        std::ranges::none_of(region.readers, feeds_attention))
      continue;
    const Shape& heads = *survey.shape(region.readers[0]->inputs[0]);
    matches.push_back(relayout_match(survey, region, cat("they work on ", to_string(heads))));
  }
  return matches;
}

std::vector<Match> find_channel_attention(const Survey& survey) {
  const std::set<std::string> attention = attention_tensors(survey);
  const auto weighs_channels = [&](const SourceNode& node) {
    return node.op == "Softmax" && attention.contains(node.outputs[0]) && axis_of(survey, node, -1) == 1 &&
           (*survey.shape(node.outputs[0]))[2] == 1;
  };
  const auto is_on_scores = [](const SourceNode& node) {
    return node.op == "Softmax" || is_arithmetic(node);
  };
  std::vector<Match> matches;
  // From [1,keys,1,queries] to [1,1,queries,keys].
  for (const Region& region : regions_for(survey, {{0, 3, 1, 2}, 4}, is_on_scores)) {
    if (!region.has(weighs_channels)) continue;
    const Shape& scores = *survey.shape(region.nodes.back()->outputs[0]);
    matches.push_back(
        relayout_match(survey, region, cat("the softmax is over axis 1 of ", to_string(scores))));
  }
  return matches;
}

}  // namespace

Rule head_norm_rule() {
  return {{.code = "head-norm",
           .title = "Each head is normalized between the Reshape into heads and its Transpose",
           .dfc_error = "UnsupportedShuffleLayerError",
           .fix = "Transpose right after the Reshape, and normalize then",
           .evidence = Evidence::reported,
           .source = "a user's report on Qwen3, whose sibling without the norm parses",
           .repair_evidence = Evidence::unconfirmed},
          [](const Survey& survey) { return find_work_on_split_heads(survey, true); }};
}

Rule head_arithmetic_rule() {
  return {{.code = "head-arithmetic",
           .severity = Severity::warning,
           .title = "A bias, scale or rotation stands between the Reshape into heads and its Transpose",
           .dfc_error = "UnsupportedShuffleLayerError",
           .fix = "Transpose right after the Reshape",
           .evidence = Evidence::unconfirmed,
           .source = "inferred from a user's report on Qwen3, which has a norm there",
           .repair_evidence = Evidence::unconfirmed},
          [](const Survey& survey) { return find_work_on_split_heads(survey, false); }};
}

Rule channel_attention_rule() {
  return {{.code = "attention-on-channels",
           .title = "Attention is laid out as [1,features,1,tokens]",
           .dfc_error = "UnsupportedSoftmaxLayerError",
           .fix = "Attend on [1,tokens,features], with MatMul and a softmax over the last axis",
           .evidence = Evidence::reported,
           .source = "a user's report on Qwen3-VL, in which the usual layout compiles",
           .repair_evidence = Evidence::unconfirmed},
          find_channel_attention};
}

}  // namespace headrace::layouts
