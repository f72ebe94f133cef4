#pragma once

#include "quant/statistics.h"

namespace headrace {

struct Interval {
  double lowest = 0;
  double highest = 0;

  double width() const { return highest - lowest; }
  void include(const Interval& other) {
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }
};

// From the lowest value to the highest, zero included.
Interval seen_range(const ChannelStatistics& channel);

// The range, zero included, with the least expected squared error on data that calibration has not seen:
// rounding inside it, and clipping beyond. Each end's tail is taken as exponential, and fitted to the
// samples' extremes. So a channel that has given millions of values is clipped a little, and one that has
// given dozens gets room to spare. `depth` goes from 0 at the graph's inputs to 1 at its outputs.
Interval choose_range(const ChannelStatistics& channel, int bits, double depth);

// What the node's result can never leave, whatever its input.
Interval possible_range(const Node* node);

}  // namespace headrace
