// The commands that steer the mapping.
#include <algorithm>

#include "allocate/options.h"
#include "dfc/script/commands.h"

namespace headrace {
namespace {

// The vendor's own scripts write 0 for no cap, and sometimes a little more than 1.
void read_cap(const ScriptCall& call, std::string_view keyword, std::optional<double>& cap) {
  const std::optional<GivenValue> given = call.keyword(keyword);
  if (const double share = given ? given->number(0, 2) : 0; share > 0) cap = std::min(share, 1.0);
}

// For a context that the script does not name, which must not replace one that it does.
std::string free_context_name(const std::vector<PinnedContext>& contexts) {
  size_t number = contexts.size();
  while (std::ranges::count(contexts, cat("context_", number), &PinnedContext::name) > 0) ++number;
  return cat("context_", number);
}

}  // namespace

void read_performance_param(ScriptCall& call, ScriptTranslation& translation) {
  MappingSettings& mapping = translation.directives.mapping;
  for (const std::string_view keyword : {"optimization_level", "compiler_optimization_level"}) {
    if (const auto level = call.keyword(keyword)) {
      const std::string name = level->choice("0, 1, 2, max");
      mapping.effort = name == "max" ? AllocateOptions::kMostEffort : std::stoi(name);
    }
  }
  if (const auto fps = call.keyword("fps"))
    mapping.fps = fps->is("null") || fps->is("none") ? std::nullopt : std::optional(fps->number(0.001, 1e9));
  if (const auto batch = call.keyword("optimize_for_batch")) mapping.batch = batch->integer(1, 1 << 16);
}

void read_resources_param(ScriptCall& call, ScriptTranslation& translation) {
  MappingSettings& mapping = translation.directives.mapping;
  for (auto* cap : {&mapping.max_controllers, &mapping.max_subclusters, &mapping.max_banks})
    read_cap(call, "max_utilization", *cap);
  read_cap(call, "max_control_utilization", mapping.max_controllers);
  read_cap(call, "max_compute_utilization", mapping.max_subclusters);
  read_cap(call, "max_memory_utilization", mapping.max_banks);
}

void read_context_switch_param(ScriptCall& call, ScriptTranslation& translation) {
  if (const auto mode = call.keyword("mode"))
    translation.directives.mapping.max_contexts = mode->policy() == false ? std::optional(1) : std::nullopt;
  read_resources_param(call, translation);
}

void read_context(ScriptCall& call, ScriptTranslation& translation) {
  std::vector<PinnedContext>& contexts = translation.directives.mapping.contexts;
  PinnedContext context = {call.target().empty() ? free_context_name(contexts) : call.target()};
  std::erase_if(contexts, [&](const PinnedContext& earlier) { return earlier.name == context.name; });
  const GivenValue selector = call.required("layers");
  for (const ScriptLayer& layer : translation.layers.select(selector, translation.reporter)) {
    const auto holds = [&](const PinnedContext& other) {
      return std::ranges::count(other.layers, layer.name) > 0;
    };
    if (layer.role != ScriptLayer::Role::layer || holds(context)) continue;
    if (layer.is_part && std::ranges::any_of(contexts, holds)) {
      translation.approximate(selector.place(),
                              "a layer with parts in several contexts stays whole, in the first");
    } else {
      context.layers.push_back(layer.name);
    }
  }
  if (!context.layers.empty()) contexts.push_back(std::move(context));
}

}  // namespace headrace
