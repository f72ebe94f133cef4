// A model's layers in the form of the vendor's HN, for scripts that read names and shapes from it.
#pragma once

#include "dfc/client/layout.h"

namespace headrace {

// What a model script has made of a model's ends.
struct ScriptedEnds {
  struct Step {
    std::string name;
    std::string type;
  };
  struct Input {
    Shape shape;
    std::vector<Step> steps;  // in the order that data passes through them
  };
  std::map<std::string, Input> inputs;  // by ONNX name; one that is missing is the model's own
  std::string nms_layer;                // empty for none
  std::vector<int64_t> nms_sizes;
};

// JSON, with the layers in a topological order. Whatever follows the cut is one layer, `postprocess1`.
std::string write_hn(const ParsedSource& source, const std::string& net, const ScriptedEnds& ends);

}  // namespace headrace
