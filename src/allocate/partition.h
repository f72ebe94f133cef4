// Cutting an order of layers into contexts, for the least total time.
#pragma once

#include <array>
#include <map>

#include "allocate/orders.h"
#include "allocate/segment.h"

namespace headrace {

// A context that is balanced, placed and timed.
struct BuiltContext {
  NpuContext context;
  ContextEstimate estimate;
};

using Partition = std::vector<const BuiltContext*>;

struct Goal {
  int64_t batch = 1;
  double context_penalty = 0;  // in cycles, to trade time for fewer contexts
  bool stays_loaded = false;   // it is for a lone context, so only the interval between frames counts

  double cost(const ContextEstimate& context) const {
    return stays_loaded ? context.interval : context.turn(batch) + context_penalty;
  }
  double cost(const Partition& partition) const;
};

class Partitioner {
 public:
  // The problem must outlive it, and it must outlive what it builds.
  Partitioner(const MappingProblem& problem, const Goal& goal);

  // The best context of exactly these pieces, or null if they do not fit. None may wait on the host for
  // another.
  const BuiltContext* build(std::vector<int> pieces);

  // The best cuts of this order, by dynamic programming over quick estimates. Nothing if by those it is
  // clearly worse than an order that was tried before.
  std::optional<Partition> partition(const LayerOrder& order);

  int64_t steps() const { return steps_.taken; }

 private:
  struct Sequence {
    std::vector<int> pieces;
    // By position: the last one that must be in an earlier context, or -1. Mostly the host comes between.
    std::vector<int> awaited;
    std::vector<int> pins;  // by position

    bool can_cut_before(int at) const {
      return at == 0 || at == std::ssize(pins) || pins[at] == Pins::kFree || pins[at] != pins[at - 1];
    }
    // Where the shortest context from this position ends.
    int least_end(int first) const {
      int end = first + 1;
      while (!can_cut_before(end)) ++end;
      return end;
    }
  };
  // A context's end, and the time from its start to the end of the sequence.
  struct Choice {
    double cost;
    int end;
    auto operator<=>(const Choice&) const = default;
  };

  Sequence sequence_of(const LayerOrder& order) const;
  std::vector<Choice> choices_from(const Sequence& sequence, int first, const std::vector<double>& rest);
  // Builds the contexts that `rest` leads to, and lists the runs of pieces that could not be built.
  Partition follow(const Sequence& sequence, const std::vector<double>& rest, std::vector<Span>& failures);
  void forbid(Sequence& sequence, Span failure);
  const BuiltContext* build(const Sequence& sequence, int64_t first, int64_t end);
  std::optional<BuiltContext> build_with(Segment& segment, const std::vector<int>& pieces);

  const MappingProblem& problem_;
  Goal goal_;
  Steps steps_;
  std::array<Segment, 2> segments_;  // one keeps every skip buffer that it can, and one spills the long ones
  std::map<std::vector<int>, std::optional<BuiltContext>> built_;
  std::optional<double> least_cost_;
};

}  // namespace headrace
