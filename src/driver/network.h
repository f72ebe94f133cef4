// The core of the parse stage: from a source model to float layers that are cut, placed, named and edited.
#pragma once

#include <map>

#include "base/reporter.h"
#include "formats/archive/archive.h"
#include "formats/onnx/layer_names.h"

namespace headrace {

// Writes the IR after each step as a numbered text file. With no folder it does nothing.
class GraphDumper {
 public:
  explicit GraphDumper(std::string folder = {}) : folder_(std::move(folder)) {}
  void operator()(std::string_view step, const Graph& graph);

 private:
  std::string folder_;
  int steps_ = 0;
};

struct Network {
  ImportedModel imported;  // whose graph has been through the passes
  std::vector<SourceLayer> source_layers;
  Findings findings;    // those about the cut
  bool is_cut = false;  // whether the graph ends at end nodes
  Shape own_input;      // the first, before any edit

  const Graph& graph() const { return imported.graph; }
};

// `example_inputs` is as for import_onnx.
Network build_network(const Archive& archive, GraphDumper& dump, Reporter& reporter,
                      const std::map<std::string, Tensor>& example_inputs = {});

// For a look at the model whose messages the user gets at another time, or not at all.
Network quiet_network(const Archive& archive);

}  // namespace headrace
