// Ops for shapes that are computed at run time. Where a shape is known earlier they fold away.
#pragma once

#include "ops/movement.h"

namespace headrace {

// The input's extents, as int64.
struct ShapeOf {
  HEADRACE_OP("shape_of", host)
};

// (start, limit, step).
struct Range {
  HEADRACE_OP("range", host)
};

// Each of these is the op that `resolve` gives, once the int64 vectors after its data are known.

// (data, sizes). Unless `allow_zero`, a size of 0 keeps the input's.
struct DynamicReshape {
  bool allow_zero = false;
  HEADRACE_OP("dynamic_reshape", host, allow_zero)
  Reshape resolve(const Operands& in) const;
};

// (data, sizes).
struct DynamicExpand {
  HEADRACE_OP("dynamic_expand", host)
  Expand resolve(const Operands& in) const;
};

// (data, starts, ends, steps), with an entry for each of `axes`.
struct DynamicSlice {
  std::vector<int> axes;
  HEADRACE_OP("dynamic_slice", host, axes)
  Slice resolve(const Operands& in) const;
};

}  // namespace headrace
