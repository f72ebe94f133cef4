// Ops that rearrange elements without changing them.
#pragma once

#include "ops/typing.h"

namespace headrace {

// One size may be -1, for whatever is left.
struct Reshape {
  std::vector<int64_t> sizes;
  HEADRACE_OP("reshape", movement, sizes)
};

// Output axis i is input axis order[i].
struct Transpose {
  std::vector<int> order;
  HEADRACE_OP("transpose", movement, order)
};

// As in Python: negative positions count from the end, and both are clamped to the axis.
struct SliceRange {
  int axis = 0;
  int64_t start = 0;
  int64_t end = 0;
  int64_t step = 1;
  HEADRACE_FIELDS(axis, start, end, step)

  struct Resolved {
    int64_t first;
    int64_t count;
  };
  Resolved resolve(int64_t extent) const;
};

struct Slice {
  std::vector<SliceRange> ranges;  // at most one an axis
  HEADRACE_OP("slice", movement, ranges)
};

struct Concat {
  int axis = 0;
  HEADRACE_OP("concat", movement, axis)
};

// Broadcasts the input against `sizes`.
struct Expand {
  std::vector<int64_t> sizes;
  HEADRACE_OP("expand", movement, sizes)
};

// Surrounds the input with a constant. Other kinds of padding are gathers.
struct Pad {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  double value = 0;
  HEADRACE_OP("pad", movement, before, after, value)
};

// (data, int64 indices): NumPy's `take`. Negative indices count from the end.
struct Gather {
  int axis = 0;
  HEADRACE_OP("gather", movement, axis)
};

// (state, rows, int64 position): overwrites part of a state tensor in place, from `position` along `axis`.
// The output is the state itself, and lasts from run to run: a KV cache.
struct UpdateState {
  int axis = 0;
  HEADRACE_OP("update_state", movement, axis)
};

// The order that undoes `order`.
std::vector<int> inverse_order(const std::vector<int>& order);

}  // namespace headrace
