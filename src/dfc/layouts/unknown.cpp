// Layouts in mid-graph for which there is no repair. Few are known to fail, but none is known to pass.
#include <algorithm>

#include "dfc/layouts/rules.h"

namespace headrace::layouts {
namespace {

bool stacks_windows(const Chain& chain) {
  const Shape& from = chain.effect.source();
  const Shape& to = chain.effect.result();
  const auto are_windows = [](const Shape& windows, const Shape& whole) {
    return whole[0] == 1 && windows[0] > 1 && windows[1] > 1 && windows[-1] == whole[-1];
  };
  return from.rank() >= 3 && to.rank() >= 3 && (are_windows(to, from) || are_windows(from, to));
}

std::vector<Match> find_unknown_chains(const Survey& survey, bool of_windows) {
  const std::set<std::string> attention = attention_tensors(survey);
  std::vector<Match> matches;
  for (const Chain& chain : plain_chains(survey, {channels_last_input_rule(), edge_layout_rule()})) {
    if (chain.effect.changes_nothing() || pattern_of(survey, chain, attention) != Pattern::unknown) continue;
    if (stacks_windows(chain) == of_windows) matches.push_back({chain.nodes, chain.description()});
  }
  return matches;
}

std::vector<Match> find_batched_concats(const Survey& survey) {
  const bool is_one_sample = std::ranges::all_of(survey.model().graph.inputs, [&](const SourcePort& port) {
    return fixed_rank(survey, port.name) < 1 || (*survey.shape(port.name))[0] == 1;
  });
  if (!is_one_sample) return {};
  const std::set<std::string> attention = attention_tensors(survey);
  std::vector<Match> matches;
  for (const SourceNode* concat : survey.chip_nodes("Concat")) {
    const std::string& output = concat->outputs[0];
    // Inside attention, axis 0 may hold the heads.
    if (fixed_rank(survey, output) != 3 || axis_of(survey, *concat, 0) != 1 || attention.contains(output))
      continue;
    const Shape& shape = *survey.shape(output);
    if (shape[0] > 1 && variable_inputs(survey, *concat).size() < concat->inputs.size())
      matches.push_back({{concat}, cat("it writes ", to_string(shape))});
  }
  return matches;
}

std::vector<Match> find_high_ranks(const Survey& survey) {
  const std::set<std::string> attention = attention_tensors(survey);
  std::set<const SourceNode*> explained;
  for (const Match& match : traced_unfold_rule().find(survey))
    explained.insert(match.nodes.begin(), match.nodes.end());
  std::vector<Match> matches;
  for (const SourceNode* node : survey.chip_nodes()) {
    const std::string& output = node->outputs[0];
    if (fixed_rank(survey, output) < 5 || is_layout_node(survey, node)) continue;
    if (!attention.contains(output) && !explained.contains(node))
      matches.push_back({{node}, cat("it writes ", to_string(*survey.shape(output)))});
  }
  return matches;
}

}  // namespace

Rule batched_concat_rule() {
  return {{.code = "batched-concat",
           .title = "Constant tokens are joined to windows that are stacked on the batch axis",
           .dfc_error = "UnsupportedConcatLayerError",
           .fix = "Retrain with one window. Folding the constant does not help",
           .evidence = Evidence::confirmed,
           .source = "https://github.com/weftspun/rf-detr-cpp"},
          find_batched_concats};
}

Rule batched_windows_rule() {
  return {
      {.code = "batched-windows",
       .severity = Severity::warning,
       .title = "Windows are stacked on the batch axis, which passes in the zoo's Swin and fails in RF-DETR",
       .dfc_error = "UnsupportedShuffleLayerError or UnsupportedConcatLayerError",
       .fix = "If DFC refuses it, retrain with one window",
       .evidence = Evidence::reported,
       .source = "https://github.com/weftspun/rf-detr-cpp"},
      [](const Survey& survey) { return find_unknown_chains(survey, true); }};
}

Rule unknown_layout_rule() {
  return {{.code = "unknown-layout",
           .severity = Severity::warning,
           .title = "A Reshape or Transpose is none of the patterns that DFC is known to parse",
           .dfc_error = "UnsupportedShuffleLayerError",
           .fix = "If DFC refuses it, keep the tensor in [N,C,H,W] or [N,tokens,features], or cut there with "
                  "`--split-at`",
           .evidence = Evidence::reported,
           .source = "https://github.com/hailo-ai/hailo_model_zoo/issues/98"},
          [](const Survey& survey) { return find_unknown_chains(survey, false); }};
}

Rule high_rank_rule() {
  return {{.code = "high-rank",
           .severity = Severity::warning,
           .title = "A layer computes on five or more axes, and DFC's tensors have four",
           .dfc_error = "UnsupportedShuffleLayerError, or IndexError",
           .fix = "If DFC refuses it, merge axes, or cut round it with `--split-at`",
           .evidence = Evidence::unconfirmed,
           .source = "inferred from a user's report on XFeat, whose slices of five axes fail"},
          find_high_ranks};
}

}  // namespace headrace::layouts
