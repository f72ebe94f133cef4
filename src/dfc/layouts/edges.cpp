// Layout nodes that the host can take, because no layer with weights is on their far side.
#include <algorithm>

#include "dfc/layouts/rules.h"
#include "dfc/surgery/repairs.h"

namespace headrace::layouts {
namespace {

std::vector<Match> find_layouts_at_edges(const Survey& survey) {
  const std::set<std::string> attention = attention_tensors(survey);
  std::vector<Match> matches;
  for (const Chain& chain : plain_chains(survey, {channels_last_input_rule()})) {
    const SourceNode& first = *chain.nodes.front();
    const SourceNode& last = *chain.nodes.back();
    const Pattern pattern = pattern_of(survey, chain, attention);
    const bool is_first = !shares_part(survey, first, survey.producer(chain.input()));
    const bool is_last =
        std::ranges::none_of(survey.consumers(chain.output()),
                             [&](const SourceNode* reader) { return shares_part(survey, last, reader); });
    // A known pattern stays, unless its going leaves a map at the edge instead of tokens.
    const bool is_unknown = pattern == Pattern::unknown;
    const bool is_idle = chain.effect.changes_nothing();
    const bool is_at_risk = is_unknown && !is_idle;
    const bool follows_layer = comes_after(survey, first, kLayerOps);
    const bool feeds_layer = leads_to(survey, last, kLayerOps);
    if ((is_last && (is_unknown || is_idle || pattern == Pattern::to_tokens)) ||
        (is_at_risk && follows_layer && !feeds_layer)) {
      matches.push_back(
          {chain.nodes, cat("at the end, ", chain.description()), to_host_after(survey, first)});
    } else if ((is_first && (is_unknown || pattern == Pattern::to_map)) ||
               (is_at_risk && feeds_layer && !follows_layer)) {
      matches.push_back(
          {chain.nodes, cat("at the start, ", chain.description()), to_host_before(survey, last)});
    }
  }
  return matches;
}

std::vector<Match> find_flattened_rows(const Survey& survey) {
  std::vector<Match> matches;
  for (const Chain& chain : plain_chains(survey)) {
    if (pattern_of(survey, chain, {}) != Pattern::flatten || chain.effect.source()[2] != 1) continue;
    const SourceNode& first = *chain.nodes.front();
    Match match = {chain.nodes, chain.description()};
    if (!comes_after(survey, first, kLayerOps)) {
      match.repair = to_host_before(survey, *chain.nodes.back());
    } else if (!leads_to(survey, first, "Conv ConvInteger ConvTranspose")) {
      match.repair = to_host_after(survey, first);
    }
    matches.push_back(std::move(match));
  }
  return matches;
}

}  // namespace

Rule edge_layout_rule() {
  return {{.code = "layout-at-edge",
           .severity = Severity::warning,
           .title = "A Reshape or Transpose comes before the first layer with weights, or after the last",
           .dfc_error = "UnsupportedShuffleLayerError",
           .fix = "Leave it to the host",
           .evidence = Evidence::reported,
           .source = "https://github.com/hailo-ai/hailo_model_zoo/issues/98",
           .repair_evidence = Evidence::confirmed},
          find_layouts_at_edges};
}

Rule flattened_row_rule() {
  return {{.code = "flattened-row",
           .severity = Severity::warning,
           .title = "A map of height 1 is flattened into a dense layer",
           .dfc_error = "UnsupportedShuffleLayerError",
           .fix = "End the model at the map, and run the dense head on the host",
           .evidence = Evidence::reported,
           .source = "a user's report on a 1-D ResNet",
           .repair_evidence = Evidence::reported},
          find_flattened_rows};
}

}  // namespace headrace::layouts
