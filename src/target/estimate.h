// The cost model of a mapping. Times are in the device's cycles, and leave out the host's own layers.
#pragma once

#include "target/wiring.h"

namespace headrace {

struct ContextEstimate {
  double load = 0;      // to put it on the device
  double latency = 0;   // of one frame, from its first row in to its last row out
  double interval = 0;  // between frames, once the pipeline is full
  int64_t weight_bytes = 0;
  int slowest = 0;  // the task that sets the interval

  // Its turn on the device, when there are others.
  double turn(int64_t batch) const { return load + latency + static_cast<double>(batch - 1) * interval; }
};

// It takes every buffer to be deep enough that no task waits for room.
ContextEstimate estimate_context(const Hardware& device, std::span<const Task> tasks);

struct Estimate {
  std::vector<ContextEstimate> contexts;
  double frame_cycles = 0;    // for each frame, in a long run of batches
  double latency_cycles = 0;  // of a batch
};

// A single context stays on the device, and its pipeline stays full. Several take turns, on a batch each.
Estimate estimate(std::vector<ContextEstimate> contexts, int64_t batch);
Estimate estimate(const Demands& demands, const Mapping& mapping, int64_t batch);

inline double frames_per_second(const Hardware& device, const Estimate& estimate) {
  return estimate.contexts.empty() ? 0 : 1000 / device.milliseconds(estimate.frame_cycles);
}

}  // namespace headrace
