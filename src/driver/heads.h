// Deciding how a model's outputs are read.
#pragma once

#include "driver/network.h"

namespace headrace {

// The head that the user named, or else the one that the graph has, with its class names.
// Throws Error `postprocess` or `labels` if the user's do not fit.
Postprocessing choose_postprocessing(const Archive& archive, const Network& network);

// The names in the text of a Python dict or list, as exporters write them: "{0: 'person', 1: 'bicycle'}".
std::vector<std::string> parse_class_names(std::string_view text);

}  // namespace headrace
