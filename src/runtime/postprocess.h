// From a model's outputs to boxes or ranked classes.
#pragma once

#include <span>

#include "program/processing.h"
#include "runtime/preprocess.h"
#include "runtime/view.h"

namespace headrace {

// Both read the first item of the batch, and throw Error `postprocess` if the outputs do not fit the head.

// The objects, best first, in the image's own pixels. Every pair of a box and a class above the threshold is
// a candidate.
std::vector<Detection> detect(const Postprocessing& postprocessing, std::span<const View> outputs,
                              const Framing& framing);

struct Guess {
  int64_t class_index = 0;
  float score = 0;
};

// The `count` likeliest classes, best first. Of two that tie, the lower index comes first.
std::vector<Guess> classify(const Postprocessing& postprocessing, std::span<const View> outputs,
                            int64_t count);

}  // namespace headrace
