// What is in a model, as plain data for whoever presents it.
#pragma once

#include "base/reporter.h"
#include "driver/options.h"

namespace headrace {

// Layers are numbered within a graph, and the vendor's compiler numbers whatever graph it is given.
HEADRACE_ENUM(NumberedIn, cut, uncut)

struct LayerInfo {
  std::string name;
  std::string type;
  std::vector<std::string> onnx_nodes;
  std::vector<std::string> inputs;  // the names of layers
  std::vector<std::string> users;
  std::vector<Shape> input_shapes;
  std::vector<Shape> output_shapes;
  Device device = Device::host;
  std::optional<int> context;
  std::string precision;  // "a8_w8", "a16", "float"
  std::string attributes;
  int64_t macs = 0;
  NumberedIn numbered_in = NumberedIn::cut;
  std::vector<std::string> runs_as;  // if it is no layer of the program, those that do its work
};

std::vector<LayerInfo> list_layers(const Program& program);

struct Inspection {
  std::string kind;  // in words, such as "ONNX model" or "optimized archive"
  Program program;
  std::vector<LayerInfo> layers;
};

// With a `layer`, which is the name of a layer, an ONNX node or an ONNX tensor, only the layers that it means
// are listed: in the program, and in the uncut graph too where that differs. Throws Error `layer-name`.
Inspection inspect(const ModelSource& source, const Options& options, const std::optional<std::string>& layer,
                   Reporter& reporter);

}  // namespace headrace
