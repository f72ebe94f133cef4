// What a chip part's script needs to know about it.
#pragma once

#include "dfc/bundle/bundle.h"
#include "dfc/surgery/parts.h"
#include "driver/network.h"
#include "quant/samples.h"

namespace headrace {

// The part as DFC is expected to parse it: uncut, with its layers named.
Network parse_chip_part(const SourceModel& part);

// Fills in the ports and the layers.
void describe_chip_part(BundlePart& described, const SourceModel& part, const Network& network);

// The weighted layers that headrace's quantizer feeds with 16 bits, apart from those next to attention, where
// DFC is known to fail on that; and the sums that it keeps in 16 bits for a layer norm, as the zoo does.
std::vector<std::string> noisy_layers(const SourceModel& part, const Network& network, const Samples& samples,
                                      std::optional<float> min_snr, const Workshop& shop);

}  // namespace headrace
