// Visiting tensors of one shape, with any strides, a block at a time.
#pragma once

#include <array>

#include "runtime/step.h"

namespace headrace {

// An address, and a step in bytes for each axis of the shape being walked. A step of 0 broadcasts.
struct Strided {
  std::byte* data = nullptr;
  std::array<int64_t, kMaxRank> strides{};

  static Strided of(const View& view) { return broadcast(view, view.shape.rank()); }
  static Strided broadcast(const View& view, int rank);
};

// One tensor's share of a block.
struct Tile {
  std::byte* data;
  int64_t pitch;   // between rows
  int64_t stride;  // between columns
};

struct Block {
  static constexpr int kMaxTensors = 4;

  int64_t rows;
  int64_t columns;
  int64_t first_column;
  std::array<Tile, kMaxTensors> tiles;

  int64_t size() const { return rows * columns; }
};

// Merges the axes that every tensor steps through evenly; the last two left are a block's rows and columns.
class Walk {
 public:
  enum class Columns {
    merged,    // as many axes as possible
    channels,  // the last axis alone, so that a column has one scale
    whole,     // the last axis alone, and never split between blocks
  };

  Walk(const Shape& shape, std::initializer_list<Strided> tensors, Columns columns = Columns::merged);

  // Blocks hold up to `most` elements, or one whole row. The task also gets the thread's scratch.
  void for_each_block(Workers& workers, int64_t most, int64_t scratch_bytes,
                      FunctionRef<void(const Block&, std::byte*)> task) const;

 private:
  int rank_ = 0;  // at least 2
  int count_ = 0;
  bool whole_rows_;
  std::array<int64_t, kMaxRank + 2> sizes_{};  // innermost first
  std::array<std::byte*, Block::kMaxTensors> data_{};
  std::array<std::array<int64_t, kMaxRank + 2>, Block::kMaxTensors> strides_{};
};

}  // namespace headrace
