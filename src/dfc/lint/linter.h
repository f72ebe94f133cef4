// What the checks of a script share.
#pragma once

#include "dfc/lint/lint.h"
#include "dfc/script/layers.h"

namespace headrace {

struct Linter {
  std::span<const ModelScript> scripts;
  const Survey& cut;
  std::vector<SourceLayer> layers;
  std::vector<std::string> end_nodes;
  ScriptLayers names;
  std::vector<ScriptStatement> statements;  // of all the scripts, in order
  std::vector<ScriptFault> faults;

  // Nothing if the name or glob selects no layer.
  std::optional<std::vector<ScriptLayer>> select(const ScriptValue& selector) const;
  // Null for a name that is no layer's, with or without a scope.
  const SourceLayer* layer_named(const std::string& name) const;
  const SourceNode& node(int index) const { return cut.model().graph.nodes[index]; }
};

// The value with that keyword, or else the one at `position` among those that have none. Null if there is
// neither.
const ScriptValue* argument_of(const ScriptStatement& statement, std::string_view keyword,
                               std::optional<size_t> position = std::nullopt);

// Each check adds its faults to the linter's.
void lint_layer_names(Linter& linter);
void lint_forced_ranges(Linter& linter);
void lint_precisions(Linter& linter);
void lint_nms(Linter& linter);

std::vector<const Problem*> layer_name_problems();
std::vector<const Problem*> quantization_problems();

}  // namespace headrace
