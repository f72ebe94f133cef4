// The layers that the vendor's compiler would make of a model, under the names that it would give them, so
// that `conv54` in a user's script or log means the same node here. The rule is inferred from public files.
#pragma once

#include "formats/onnx/import.h"
#include "formats/onnx/source_cut.h"

namespace headrace {

struct SourceLayer {
  std::string kind;
  int number = 0;
  std::vector<int> nodes;   // the first makes the layer, and the rest are fused into it
  std::vector<int> inputs;  // into the list of layers
  std::string stated_name;

  std::string name() const { return stated_name.empty() ? cat(kind, number) : stated_name; }
};

// The layers among the `included` source nodes, in a topological order. Numbers depend on what is included.
std::vector<SourceLayer> name_layers(const SourceModel& model, const ImportedModel& imported,
                                     const std::vector<bool>& included);

// For a model whose layers are named already. Once it states any name, only the nodes that have one start a
// layer.
void state_layer_name(SourceModel& model, const std::string& node, const std::string& layer);

}  // namespace headrace
