// Choosing where a graph departs from 8 bits.
#pragma once

#include "quant/noise.h"
#include "quant/planner.h"

namespace headrace {

// Gives 16 bits to the few tensors that 8 cannot hold, within a tenth of the multiply-accumulates.
Precision widen_noisy_tensors(const Planner& planner, const NoiseMeter& meter, Precision precision);

// Puts a share of the weights in 4 bits, beginning with the layers that measure as least sensitive for their
// size. Layers with no weighted layer before them, or none after, keep 8.
Precision compress_weights(const Planner& planner, const NoiseMeter& meter, Precision precision,
                           double share);

// Widens the layers that gain most for their cost until the worst tensor at the cut reaches `snr` decibels,
// or everything is as wide as it can be. Layers in 4 bits stay so.
Precision widen_to_reach(const Planner& planner, const NoiseMeter& meter, const Precision& precision,
                         Biases biases, float snr);

// The layers without weights that ruin the model even in 16 bits, such as a logarithm of a power spectrum.
std::vector<const Node*> unquantizable_layers(const Planner& planner, const NoiseMeter& meter);

}  // namespace headrace
