// What the search knows of a function, worked out once.
#pragma once

#include "allocate/pieces.h"
#include "allocate/pins.h"
#include "allocate/progress.h"

namespace headrace {

struct ValueUse {
  int maker = -1;  // the layer
  int64_t writing_pieces = 0;
  int64_t reading_pieces = 0;
  double bytes = 0;
  int64_t rows = 1;
};

struct MappingProblem {
  // `room` is what a context may take. The demands and the progress must outlive it.
  MappingProblem(const Demands& demands, const Resources& room, Pins pins, SearchProgress& progress);

  const Hardware& hardware() const { return demands.hardware(); }
  const Function& function() const { return demands.function(); }

  const Demands& demands;
  Resources room;
  Pins pins;
  SearchProgress& progress;
  Cutter cutter;
  std::vector<Piece> pieces;                   // in the program's order
  std::vector<Span> pieces_of;                 // by layer
  std::vector<std::vector<Reading>> readings;  // by layer and buffer
  std::vector<ValueUse> values;
};

// The search's unit of work is a piece that is sized or a node that is moved. Its budget counts those.
struct Steps {
  SearchProgress& progress;
  int64_t taken = 0;

  void take() {
    ++taken;
    progress.add_work(1);
  }
};

// A linear congruential generator, so that every standard library makes the same choices.
class Dice {
 public:
  int64_t below(int64_t count) { return static_cast<int64_t>(roll() % count); }
  double fraction() { return static_cast<double>(roll()) * 0x1p-32; }

 private:
  uint64_t roll() { return (state_ = state_ * 6364136223846793005U + 1442695040888963407U) >> 32U; }
  uint64_t state_ = 1;
};

}  // namespace headrace
