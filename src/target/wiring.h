// A mapped context as tasks that pass rows to each other, each at its own cost. The cost model adds those
// costs up, and the emulator plays them out.
#pragma once

#include "target/demand.h"

namespace headrace {

// A buffer of a task, and the tasks that write it. A row is there once all of them have written their parts.
struct Inlet {
  int buffer = 0;
  std::vector<int> sources;
};

struct Task {
  enum class Kind : uint8_t { stream_in, node, stream_out };

  Kind kind;
  int value;  // that it carries or makes
  int64_t rows;
  double cycles;  // for a frame
  std::vector<Inlet> inlets;
  const MappedNode* node = nullptr;
  const LayerDemand* demand = nullptr;
  int64_t bytes = 0;           // that a stream carries in a frame
  bool waits_on_link = false;  // its cycles are those of the link that it shares, and not its own

  double row_cycles() const { return cycles / static_cast<double>(rows); }
  bool joins(const Inlet& inlet) const {
    return node != nullptr && inlet.buffer == kData && demand->duty(node->share) == Duty::join;
  }
  // The rows of its sources that one of its own needs.
  Span needs(const Inlet& inlet, int64_t row) const {
    return node == nullptr || joins(inlet) ? Span{row, 1} : demand->rows(inlet.buffer, row);
  }
};

// Each task comes after its sources. The context must have passed the checker, and both must outlive the
// tasks.
std::vector<Task> wire(const Demands& demands, const NpuContext& context);

// "conv1 (/model.0/conv/Conv)", or "the stream of `images`".
std::string describe(const Function& function, const Task& task);

}  // namespace headrace
