// A user's model script, carried over to one part of the repaired model, whose layers have other numbers.
#pragma once

#include "dfc/bundle/written.h"
#include "dfc/script/syntax.h"
#include "formats/archive/archive.h"
#include "formats/onnx/layer_names.h"

namespace headrace {

// A layer under the name that we predict for it.
struct NamedLayer {
  std::string name;
  std::string kind;
  // The first makes the layer. An input layer has its tensor, and an output layer the node before it.
  std::vector<std::string> onnx_nodes;
};

// With an input layer for each input of the graph, and an output layer for each end node.
std::vector<NamedLayer> named_layers(const SourceModel& model, const Graph& graph,
                                     std::span<const SourceLayer> layers,
                                     std::span<const std::string> end_nodes);

// The layer that an ONNX node is part of, or null.
const NamedLayer* layer_with_node(std::span<const NamedLayer> layers, const std::string& node);

class ScriptCarrier {
 public:
  // Both lists must outlive it. `net` is the part's name.
  ScriptCarrier(std::span<const NamedLayer> original, std::span<const NamedLayer> part, std::string net);

  // The commands without scopes, and without the layers that the part lacks. One that has no layer left is
  // added to `changes` instead.
  std::vector<WrittenCommand> carry(std::span<const ModelScript> scripts, std::vector<std::string>& changes);
  // The text of an NMS file, with the same names.
  std::string carry_json(std::string_view text) const;

 private:
  std::optional<WrittenCommand> carry_statement(const ScriptStatement& statement) const;
  std::optional<WrittenArgument> carry_value(const ScriptValue& value, bool selects) const;
  std::vector<std::string> carry_pattern(const std::string& pattern) const;
  std::optional<std::string> carry_name(const std::string& name, bool selects) const;
  const NamedLayer* counterpart(const NamedLayer& layer) const;

  std::span<const NamedLayer> original_;
  std::span<const NamedLayer> part_;
  std::string net_;
  std::map<std::string, bool> declared_;  // the names that the script gives, and whether their commands stay
};

}  // namespace headrace
