// Changing the ends of a network. It comes after the passes and the naming, so no layer is renumbered.
#pragma once

#include "driver/calibration.h"
#include "driver/network.h"

namespace headrace {

// Whether the edits are about the last trained layers, and the graph goes on to decode what those give.
bool edits_need_cut(const Network& network, const Archive& archive);

// Throws Error `model-edit` for an edit that does not fit the model.
void apply_edits(Network& network, const Archive& archive);

// For calibrating on images. It is empty unless the first input takes raw frames.
FrameMaker frame_maker(const Network& network, const Archive& archive);

// The steps before one input, in order.
std::vector<InputEdit> steps_before(const ModelEdits& edits, const std::string& input);

}  // namespace headrace
