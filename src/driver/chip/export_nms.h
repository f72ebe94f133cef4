// The box decoding and NMS that an export asks HailoRT for.
#pragma once

#include "dfc/bundle/bundle.h"
#include "driver/network.h"

namespace headrace {

bool hailort_decodes(const Postprocessing& head);

// Nothing unless the part's outputs are exactly a head that HailoRT decodes. `whole` is the repaired model,
// whose tail has the anchors, and the archive has the user's thresholds.
std::optional<NmsPlan> plan_nms(const Archive& archive, const SourceModel& whole, const BundlePart& part);

// Whether a plain export of the archive writes the NMS file from the model, whatever a script's own says.
bool export_writes_nms_file(Archive archive);

}  // namespace headrace
