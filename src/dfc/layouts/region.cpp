#include "dfc/layouts/region.h"

#include <algorithm>

namespace headrace::layouts {
namespace {

// Takes the seed and all that is connected to it out of `free`.
Region grown_region(const Survey& survey, const SourceNode& seed, const AxisMove& move,
                    std::set<const SourceNode*>& free) {
  Region region = {move, {&seed}};
  free.erase(&seed);
  const auto reach = [&](const SourceNode* node, SourceNodes& border) {
    if (!shares_part(survey, seed, node)) return;
    if (free.erase(node) > 0) {
      region.nodes.push_back(node);
    } else if (std::ranges::count(region.nodes, node) + std::ranges::count(border, node) == 0) {
      border.push_back(node);
    }
  };
  for (size_t next = 0; next < region.nodes.size(); ++next) {
    const SourceNode& node = *region.nodes[next];
    for (const std::string& input : variable_inputs(survey, node))
      reach(survey.producer(input), region.sources);
    for (const std::string& output : node.outputs) {
      if (fixed_rank(survey, output) != move.old_rank()) continue;
      for (const SourceNode* reader : survey.consumers(output)) reach(reader, region.readers);
    }
  }
  std::ranges::sort(region.nodes);  // they point into the model's sorted list
  return region;
}

}  // namespace

bool Region::has(const std::function<bool(const SourceNode&)>& test) const {
  return std::ranges::any_of(nodes, [&](const SourceNode* node) { return test(*node); });
}

std::vector<Region> regions_for(const Survey& survey, const AxisMove& move,
                                const std::function<bool(const SourceNode&)>& admits) {
  std::set<const SourceNode*> free;
  for (const SourceNode* node : survey.chip_nodes()) {
    if (can_relayout(survey, *node, move) && (!admits || admits(*node))) free.insert(node);
  }
  std::vector<Region> regions;
  while (!free.empty()) regions.push_back(grown_region(survey, **free.begin(), move, free));
  return regions;
}

Match relayout_match(const Survey& survey, const Region& region, std::string detail) {
  Match match = {region.nodes, std::move(detail), [&survey, region](SourceEditor& editor) {
                   std::map<std::string, std::string> moved;
                   for (const SourceNode* node : region.nodes)
                     relayout(editor, survey, *node, region.move, moved);
                 }};
  for (const SourceNodes* border : {&region.sources, &region.readers}) {
    std::ranges::copy_if(*border, std::back_inserter(match.nodes),
                         [&](const SourceNode* node) { return is_layout_node(survey, node); });
  }
  return match;
}

}  // namespace headrace::layouts
