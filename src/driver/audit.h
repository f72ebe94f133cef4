#pragma once

#include "driver/calibration.h"
#include "driver/network.h"

namespace headrace {

// Looks for the usual mistakes in calibration data, before the long work. What is certainly wrong is an
// Error: `calib-not-finite`, or `calib-range` against the exporter's metadata. What is only likely is a
// warning.
void audit_calibration(const CalibrationData& data, const Archive& archive, const Network& network,
                       const Workshop& shop);

}  // namespace headrace
