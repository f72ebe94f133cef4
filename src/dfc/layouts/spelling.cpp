// DFC recognises rearrangements by their nodes, so each should have its shortest, usual spelling.
#include <algorithm>

#include "dfc/layouts/rules.h"

namespace headrace::layouts {
namespace {

// The same, with neighbours of one kind joined, and without those that change nothing.
std::vector<Step> joined_steps(const Chain& chain) {
  if (chain.steps.size() > 1 && chain.effect.keeps_order()) return chain.effect.steps();
  std::vector<Step> steps;
  for (Step step : chain.steps) {
    if (!steps.empty() && steps.back().order.empty() == step.order.empty()) {
      for (int64_t& axis : step.order) axis = steps.back().order[axis];
      steps.pop_back();
    }
    const Shape& before = steps.empty() ? chain.effect.source() : steps.back().shape;
    if (!Rearrangement(before).then({step}).changes_nothing()) steps.push_back(std::move(step));
  }
  return steps;
}

std::optional<Match> respelled(const Chain& chain) {
  const Spelling known = known_spelling(chain.effect);
  const std::vector<Step> steps = known.steps.empty() ? joined_steps(chain) : known.steps;
  const bool is_better =
      known.pattern == Pattern::shuffle ? steps != chain.steps : steps.size() < chain.steps.size();
  if (!is_better || steps.empty() || chain.effect.changes_nothing()) return std::nullopt;
  return Match{chain.nodes, chain.description(), [chain, steps](SourceEditor& editor) {
                 replace_with_steps(editor, *chain.nodes.back(), chain.input(), steps);
               }};
}

// If the chain undoes the layout nodes before it, or does nothing, its readers can read their source.
std::optional<Match> bypassed(const Survey& survey, const Chain& chain) {
  const SourceNode& last = *chain.nodes.back();
  SourceNodes path = chain.nodes;
  while (!Chain(survey, path).effect.changes_nothing()) {
    const SourceNode* earlier = survey.producer(path.front()->inputs[0]);
    if (!is_layout_node(survey, earlier) || !shares_part(survey, last, earlier)) return std::nullopt;
    path.insert(path.begin(), earlier);
  }
  SourceNodes readers;
  for (const SourceNode* reader : survey.consumers(chain.output())) {
    if (shares_part(survey, last, reader) && std::ranges::count(reader->inputs, chain.output()) > 0)
      readers.push_back(reader);
  }
  if (readers.empty()) return std::nullopt;
  Match match = {path, cat(to_string(chain.effect.result()), " ends as it began"),
                 [readers, from = chain.output(), to = path.front()->inputs[0]](SourceEditor& editor) {
                   for (const SourceNode* reader : readers)
                     std::ranges::replace(editor.change(*reader).inputs, from, to);
                 }};
  match.nodes.insert(match.nodes.end(), readers.begin(), readers.end());
  return match;
}

std::vector<Match> find_roundabout_layouts(const Survey& survey) {
  std::vector<Match> matches;
  for (const Chain& chain : plain_chains(survey)) {
    auto match = bypassed(survey, chain);
    if (!match) match = respelled(chain);
    if (match) matches.push_back(std::move(*match));
  }
  return matches;
}

std::vector<Match> find_zeros_in_reshapes(const Survey& survey) {
  std::vector<Match> matches;
  for (const SourceNode* node : survey.chip_nodes("Reshape")) {
    const Axes sizes = listed(survey, *node, "shape", 1);
    if (!is_layout_node(survey, node) || std::ranges::count(sizes, 0) == 0) continue;
    // That is how PyTorch spells a group norm, which parses.
    if (pattern_of(survey, Chain(survey, {node}), {}) == Pattern::group_norm) continue;
    matches.push_back(
        {{node}, cat("its shape is [", join(sizes, ","), "]"), [&survey, node](SourceEditor& editor) {
           replace_with_steps(editor, *node, node->inputs[0], Chain(survey, {node}).steps);
         }});
  }
  return matches;
}

}  // namespace

Rule roundabout_layout_rule() {
  return {{.code = "roundabout-layout",
           .severity = Severity::note,
           .title = "Reshapes and transposes cancel out, or have a more usual spelling",
           .dfc_error = "UnsupportedShuffleLayerError",
           .fix = "Remove them, or spell them as PyTorch does",
           .evidence = Evidence::reported,
           .source = "https://github.com/hailo-ai/hailo_model_zoo/issues/98",
           .repair_evidence = Evidence::unconfirmed},
          find_roundabout_layouts};
}

Rule zero_in_reshape_rule() {
  return {{.code = "zero-in-reshape",
           .severity = Severity::note,
           .title = "A Reshape copies a size from its input with 0",
           .dfc_error = "IndexError",
           .fix = "Write every size out",
           .evidence = Evidence::reported,
           .source = "a user's report on LFM2.5, which leaves the cause open",
           .repair_evidence = Evidence::unconfirmed},
          find_zeros_in_reshapes};
}

}  // namespace headrace::layouts
