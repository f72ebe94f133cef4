// The units that contexts are made of, and the ways to build each from nodes.
#pragma once

#include "target/demand.h"

namespace headrace {

// Frame times are rounded up to levels that are 3% apart, so that balancing is a search over whole numbers.
int level_of(double cycles);

// Nodes with the same duty, each counted at the size of the largest.
struct Team {
  std::vector<Share> shares;
  int64_t controllers = 0;  // of them all
  int64_t subclusters = 1;  // of each
  int64_t weight_bytes = 0;
  std::vector<int64_t> row_bytes;  // by buffer; 0 for one that they lack
};

// One way to build a piece: a team, and if that gives partial sums, another to join them.
struct Design {
  std::vector<Team> teams;
  double cycles = 0;
  int level = 0;
};

// How one of a layer's buffers is read. Time is in frames, with every layer at the same even pace.
struct Reading {
  int value = -1;          // that is sent to it, if any
  int64_t rows = 0;        // of a frame
  double lead = 0;         // how far ahead of the layer its source must be
  double trail = 0;        // how far back it still needs rows
  int64_t first_need = 0;  // the rows that its first row waits for
  int64_t last_rows = 0;   // its rows that wait for the last one that it needs

  // The rows that the buffer must hold, when the layer runs this far behind its source.
  int64_t depth(double lag) const;
};

// A layer, or as much of one as sits comfortably in a cluster. It is never split between contexts.
struct Piece {
  int layer = 0;
  Region output;
  bool has_join = false;
  // From the cheapest, which is the slowest, to the fastest.
  std::vector<Design> designs;

  // The cheapest that reaches a level, or else the fastest.
  const Design& design_at(int level) const;
};

// The memory that each node of a team takes, and what it leaves with the host.
struct Memory {
  int64_t banks = 0;
  bool spills_weights = false;
  int64_t spilled_bytes = 0;  // of its buffers' rows, in a frame
  bool spills_buffers = false;
};

class Cutter {
 public:
  // `room` is what a context may take.
  Cutter(const Hardware& hardware, const Resources& room);

  static std::vector<Reading> readings_of(const LayerDemand& demand);
  std::vector<Piece> cut(const LayerDemand& demand, int layer, std::span<const Reading> readings) const;

  // Spills the largest of `buffers` until a node fits a cluster, and any that holds more than `longest_skip`
  // bytes beyond what its window needs.
  Memory fit(const Team& team, std::span<const Reading> readings, std::span<LineBuffer> buffers,
             int64_t longest_skip) const;

 private:
  struct Split {
    int64_t columns = 1, channels = 1, inputs = 1;
  };
  class LayerCut;

  const Hardware* hardware_;
  Resources room_;
  int64_t node_banks_;
};

}  // namespace headrace
