// Ops over the height and width of an image, which is [batch, height, width, channels].
#pragma once

#include <array>

#include "ops/typing.h"

namespace headrace {

// How a window moves along one axis.
struct Sweep {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  HEADRACE_FIELDS(stride, dilation, pad_before, pad_after)

  // The input positions that `outputs` consecutive windows of `kernel` taps span.
  int64_t span(int64_t kernel, int64_t outputs = 1) const {
    return (outputs - 1) * stride + (kernel - 1) * dilation + 1;
  }
  Dim output(Dim input, int64_t kernel) const;
};

// Down the height, and across the width.
using Sweeps = std::array<Sweep, 2>;

HEADRACE_ENUM(Pooling, max, average)

// A maximum ignores padding. An average divides by the taps that fall on the image or on counted padding.
struct Pool {
  Pooling pooling = Pooling::max;
  std::array<int64_t, 2> kernel = {1, 1};
  Sweeps sweeps;
  std::array<int64_t, 4> counted_pads = {};  // top, bottom, left, right
  HEADRACE_OP("pool", arithmetic, pooling, kernel, sweeps, counted_pads)
};

// Output position i along one axis is the sum, over its taps t, of weights[i][t] * input[indices[i][t]].
struct Resampling {
  int64_t taps = 1;
  std::vector<int32_t> indices;
  std::vector<float> weights;  // none if there is one tap
  HEADRACE_FIELDS(taps, indices, weights)

  int64_t outputs() const { return std::ssize(indices) / taps; }
};

// Every interpolation and coordinate rule comes down to these two tables.
struct Resize {
  std::array<Resampling, 2> axes;
  HEADRACE_OP("resize", arithmetic, axes)

  bool only_copies() const { return axes[0].taps == 1 && axes[1].taps == 1; }
};

}  // namespace headrace
