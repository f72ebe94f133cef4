// Ops of detection and warping heads.
#pragma once

#include "ops/typing.h"

namespace headrace {

// (boxes [batch, count, 4], scores [batch, classes, count], int64 most a class, IoU limit, score threshold)
// gives int64 [kept, 3]: batch, class and box. Boxes are two opposite corners, or a centre and a size.
struct NonMaxSuppression {
  bool centred = false;
  HEADRACE_OP("non_max_suppression", host, centred)
};

HEADRACE_ENUM(Interpolation, nearest, linear, cubic)
HEADRACE_ENUM(Outside, zeros, border, reflection)

// (image [batch, spatial..., channels], grid [batch, positions..., coordinates]) gives
// [batch, positions..., channels]. Coordinates span -1..1, the last spatial axis first.
struct GridSample {
  Interpolation interpolation = Interpolation::linear;
  Outside outside = Outside::zeros;
  bool align_corners = false;
  HEADRACE_OP("grid_sample", host, interpolation, outside, align_corners)
};

// (image [batch, height, width, channels], regions [count, 4], int64 batch of each) gives
// [count, height, width, channels]. With 0 `samples`, a bin takes one for each pixel it covers.
struct RoiAlign {
  int64_t height = 1;
  int64_t width = 1;
  int64_t samples = 0;
  float scale = 1;
  bool half_pixel = true;
  bool take_max = false;
  HEADRACE_OP("roi_align", host, height, width, samples, scale, half_pixel, take_max)
};

}  // namespace headrace
