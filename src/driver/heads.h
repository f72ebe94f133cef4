// Deciding how a model's outputs are read: docs/postprocessing.md.
#pragma once

#include "driver/network.h"

namespace headrace {

// The head that the user named, or else the one that the graph has, with its class names.
// Throws Error `postprocess` or `labels` if the user's do not fit.
Postprocessing choose_postprocessing(const Archive& archive, const Network& network, Reporter& reporter);

// The names may begin with one for the background. Throws Error `labels` if they do not fit the head.
void set_labels(Postprocessing& postprocessing, std::vector<std::string> labels);

// With the user's thresholds. Throws Error `usage` for one outside 0..1, and `postprocess` unless the head
// detects.
Postprocessing with_thresholds(Postprocessing head, std::optional<float> score, std::optional<float> iou,
                               Reporter& reporter);

// "yolov8, 80 classes", with whatever note_head_limits would say.
std::string to_string(const Postprocessing& postprocessing);

// Says what of the outputs is left out of the results.
void note_head_limits(const Postprocessing& postprocessing, Reporter& reporter);

}  // namespace headrace
