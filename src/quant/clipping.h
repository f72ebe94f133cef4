// How calibration values lie against the ranges that the user asks for.
#pragma once

#include "quant/overrides.h"

namespace headrace {

// The values at these percentiles, to within 1%, with zero included.
std::map<ValueId, Interval> measure_percentiles(const Graph& graph,
                                                const std::map<ValueId, ValueRange>& percentiles,
                                                const Samples& samples, const Workshop& shop);

// Says of each range what share of the values it clips: a warning, or a note if it is none.
void report_clipping(const Graph& graph, std::span<const ForcedRange> ranges, const Samples& samples,
                     const Workshop& shop);

}  // namespace headrace
