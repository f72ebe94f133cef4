// A detector's head as the user describes it, layer by layer.
#pragma once

#include "driver/heads/forms.h"
#include "driver/network.h"

namespace headrace {

// Nothing if the levels do not say which outputs are which. Throws Error `postprocess` or `model-edit` if
// they do not fit the model.
std::optional<Postprocessing> described_head(const DetectorSettings& settings, const Network& network,
                                             const HeadSearch& search);

// Sets the thresholds. Throws Error `postprocess` if the head has another number of classes.
void apply_detector_settings(Postprocessing& head, const DetectorSettings& settings);

}  // namespace headrace
