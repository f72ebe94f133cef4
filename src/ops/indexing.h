// Ops that read or write at positions given by int64 tensors. They follow the ONNX ops of the same names.
#pragma once

#include "ops/typing.h"

namespace headrace {

struct GatherElements {
  int axis = 0;
  HEADRACE_OP("gather_elements", host, axis)
};

struct GatherND {
  int batch_axes = 0;
  HEADRACE_OP("gather_nd", host, batch_axes)
};

HEADRACE_ENUM(Scattering, replace, add, multiply, max, min)

// (data, indices, updates).
struct ScatterElements {
  int axis = 0;
  Scattering scattering = Scattering::replace;
  HEADRACE_OP("scatter_elements", host, axis, scattering)
};

struct ScatterND {
  Scattering scattering = Scattering::replace;
  HEADRACE_OP("scatter_nd", host, scattering)
};

// The coordinates of a bool tensor's true elements, as [rank, count].
struct NonZero {
  HEADRACE_OP("non_zero", host)
};

}  // namespace headrace
