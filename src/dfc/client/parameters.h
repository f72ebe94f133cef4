// A source model's float weights under the vendor's names and in its layouts: `net/conv1/kernel:0` is HWIO.
#pragma once

#include "dfc/client/layout.h"

namespace headrace {

// One operand of a source node. It is shown by reshaping it to `split`, transposing that by `order`, and
// reshaping the result to `shown`.
struct LayerParameter {
  std::string layer;
  std::string role;  // "kernel", "bias", "gamma"
  int node = 0;
  int input = 0;
  Tensor stored;  // zeros for a bias that the node lacks
  Shape split;
  std::vector<int> order;
  Shape shown;

  std::string key(const std::string& net) const { return cat(net, "/", layer, "/", role, ":0"); }
  // In float32.
  Tensor value() const;
};

// Weights that the graph computes, as a quantized model's are, are not among them.
std::vector<LayerParameter> layer_parameters(const ParsedSource& source);

// Gives the model's `parameters` the values that are named, with or without `net/` in front. Returns whether
// any has changed. Throws Error `params`, and then leaves the model as it was.
bool assign_parameters(SourceModel& model, std::span<const LayerParameter> parameters, const std::string& net,
                       std::span<const NamedTensor> values);

}  // namespace headrace
