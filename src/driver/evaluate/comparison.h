// How far the quantized model's results for a sample are from the float model's.
#pragma once

#include "base/tensor.h"
#include "program/processing.h"
#include "quant/noise.h"
#include "runtime/boxes.h"

namespace headrace {

struct Agreement {
  int64_t agreeing = 0;
  int64_t total = 0;
};

// Of both models' detections above `least_score`, those that pair off by class and by an overlap of a half.
Agreement box_agreement(std::span<const Detection> wanted, std::span<const Detection> got, float least_score);

struct NamedPowers {
  std::string name;
  Powers powers;
};

// For each output. Boxes would drown the scores of an output that has both, so those are measured apart. An
// output whose shape differs between the two adds nothing. The head must have been checked by decoding.
std::vector<NamedPowers> output_powers(std::span<const NamedTensor> wanted, std::span<const NamedTensor> got,
                                       const Postprocessing& head);

}  // namespace headrace
