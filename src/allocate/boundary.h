// What crosses between a context and host memory.
#pragma once

#include <limits>
#include <set>
#include <span>
#include <vector>

#include "program/program.h"
#include "target/target.h"

namespace headrace {

// When a value is made and read, as positions in the sequence of all nodes.
struct ValueTrace {
  static constexpr int kNone = -1;
  static constexpr int kForever = std::numeric_limits<int>::max();

  int first_writer = kNone;
  // For the result of a host layer: the last node that it depends on, whose context must have ended.
  int awaited = kNone;
  // kForever if the host needs it.
  int last_reader = kNone;
};

// By value.
std::vector<ValueTrace> trace_values(const Function& function, std::span<const MappedNode> nodes);

// The streams of a context that grows by one node at a time. Its first node always fits.
class ContextBoundary {
 public:
  // An empty context, whose first node will be at position `first`. The arguments must outlive it.
  ContextBoundary(const Function& function, std::span<const ValueTrace> traces, const Target& target,
                  int first)
      : function_(&function), traces_(traces), target_(&target), first_(first), end_(first) {}

  // Adds the node at the next position.
  void add(const MappedNode& node);

  // Whether the inputs fit their streams, and none waits for the context's own results. Once false, it stays
  // so.
  bool can_be_fed() const;
  // Whether the outputs fit their streams. It may come true again, when later nodes consume some of them.
  bool can_be_drained() const;

  std::vector<HostStream> input_streams() const;
  std::vector<HostStream> output_streams() const;

 private:
  int64_t input_stream_count() const;

  const Function* function_;
  std::span<const ValueTrace> traces_;
  const Target* target_;
  int first_;
  int end_;
  std::set<int> inputs_;
  std::set<int> interleaved_inputs_;
  std::set<int> outputs_;
  int spill_streams_in_ = 0;
  int spill_streams_out_ = 0;
  bool awaits_itself_ = false;
};

}  // namespace headrace
