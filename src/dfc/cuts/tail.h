// What follows a model's last trained layers.
#pragma once

#include "dfc/rules/rule.h"
#include "dfc/surgery/nodes.h"
#include "formats/onnx/layer_names.h"

namespace headrace {

// The chip nodes behind the cut that headrace finds for its own programs, in order.
SourceNodes tail_nodes(const Survey& survey);

// Whether the node gives a feature map of several pixels another rank.
bool flattens_feature_map(const Survey& survey, const SourceNode& node);

// Those of `tail` that flatten a feature map, or depend on one that does.
SourceNodes flattened_nodes(const Survey& survey, const SourceNodes& tail);

// The whole tail as one match, with `culprits` first. Its repair hands the tail to the host.
Match tail_match(const Survey& survey, const SourceNodes& tail, SourceNodes culprits,
                 const std::string& detail);

// The names of the nodes whose results leave the chip, in the model's order, if `excluded` left it too.
std::vector<std::string> chip_end_nodes(const Survey& survey, const SourceNodes& excluded = {});

// The layers that DFC would probably make of the chip nodes.
std::vector<SourceLayer> likely_layers(const Survey& survey);

// Such as "concat14", by the name of each chip node that starts a layer or is fused into one.
std::map<std::string, std::string> likely_layer_names(const Survey& survey);

}  // namespace headrace
