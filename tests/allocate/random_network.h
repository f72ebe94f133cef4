#pragma once

#include "allocate/network.h"

namespace headrace::testing {

// Anything that a target file may hold, down to the least.
Hardware random_target(Numbers& numbers);

// Every kind of NPU layer, on tensors of every rank, with branches and with host layers in between. A small
// one is quantized, and can run. A large one has only shapes.
Program random_network(Numbers& numbers, bool small);

// So many convolutions of very different sizes, which branch and join.
Program branching_network(Numbers& numbers, int layers);

}  // namespace headrace::testing
