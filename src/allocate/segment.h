// A context that grows a piece at a time, and stays balanced as it does.
//
// Buffers are sized from a timetable in which every layer makes its rows at an even pace, and starts as soon
// as its inputs allow. That timetable is one way to run the context, so buffers that suit it cannot deadlock,
// and it does not depend on how fast the nodes are.
#pragma once

#include "allocate/problem.h"
#include "target/estimate.h"
#include "target/link.h"

namespace headrace {

class Segment {
 public:
  // Skip buffers of more than `longest_skip` bytes are spilled. The first two must outlive it.
  Segment(const MappingProblem& problem, Steps& steps, int64_t longest_skip);

  void clear();
  // Adds a piece whose inputs are made before it. False if the pieces do not fit the device at any speed, or
  // need too many streams in: no longer segment would then fit either.
  bool add(int piece);
  // Whether its outputs fit their streams. It may come true again, when later pieces consume some of them.
  bool can_be_drained() const;

  // Rebalances to a frame time so many levels longer, to leave more room. False if it was at its slowest.
  bool slow_down(int levels);
  // Gives up speed that its streams cannot feed.
  void slow_to_streams();
  // Whether the resources and streams suffice, in all, at its present speed.
  bool fits() const;

  bool has_skip_over(int64_t bytes) const { return largest_skip_ > bytes; }

  // Quick, and rougher than estimate_context: it follows only each layer's first and last rows.
  ContextEstimate estimate() const;
  // With every node on cluster 0.
  NpuContext context() const;

 private:
  struct Member {
    const Piece* piece;
    size_t depths;  // where those of its buffers start in `depths_`
  };

  // A value, as this context sees it.
  struct Flow {
    bool touched = false;
    bool streams_in = false;
    int64_t written = 0;  // by so many pieces
    int64_t read = 0;
    double written_bytes = 0;
    // When its sources start in the timetable, in frames.
    double earliest = 0, latest = 0;
    // When its first and last rows are ready at the present speed, in cycles.
    double first_row = 0, last_row = 0;
  };

  // All that depends on the speed.
  struct Load {
    Resources resources;
    int64_t spills_in = 0, spills_out = 0;
    double spilled_in = 0, spilled_out = 0;  // bytes
    int64_t weight_bytes = 0;
    double interval = 0, latency = 0;
  };

  Flow& touch(int value);
  bool streams_out(int value) const;
  bool has_one_layer() const { return members_.front().piece->layer == members_.back().piece->layer; }
  double open_streams(std::span<const Reading> readings);
  void enter_in_timetable(const Piece& piece);
  void count_outputs(int value, int sign);

  // Sizes the buffers of one of a member's teams, in `buffers_`.
  Memory fit(const Member& member, const Design& design, size_t team) const;
  void account_for(const Member& member);
  double streaming_cycles() const;
  void time_stream(int value);
  void balance_at(int level);

  const MappingProblem& problem_;
  Steps& steps_;
  int64_t longest_skip_;

  std::vector<Member> members_;
  std::vector<int64_t> depths_;
  std::vector<Flow> flows_;  // by value
  std::vector<int> touched_;
  int64_t streams_in_ = 0, streams_out_ = 0;
  Traffic inward_, outward_;
  int64_t largest_skip_ = 0;  // in bytes, for a piece that is one node
  int level_ = 0, slowest_level_ = 0;
  Load load_;
  mutable std::vector<LineBuffer> buffers_;
};

}  // namespace headrace
