// Ops that combine the elements along an axis.
#pragma once

#include "ops/activation.h"
#include "ops/typing.h"

namespace headrace {

HEADRACE_ENUM(Reduction, sum, mean, max, min, product)

// Over the axes [first, last), which remain with size 1. Floats or integers.
struct Reduce {
  Reduction reduction = Reduction::sum;
  int first = 0;
  int last = 1;
  HEADRACE_OP("reduce", arithmetic, reduction, first, last)
};

// softmax(x * scale + mask) along the last axis. The mask is optional and broadcasts to x.
struct Softmax {
  bool logarithm = false;
  float scale = 1;
  HEADRACE_OP("softmax", arithmetic, logarithm, scale)
};

// (x, gain, bias): layer normalization along the last axis, or RMS normalization without `centre`.
struct LayerNorm {
  bool centre = true;
  float epsilon = 0;
  HEADRACE_OP("layer_norm", arithmetic, centre, epsilon)
};

// (x, gain, bias): x is [batch, ..., channels], and each group of channels is normalized over all positions.
struct GroupNorm {
  int64_t groups = 1;
  float epsilon = 0;
  Activation activation;
  HEADRACE_OP("group_norm", arithmetic, groups, epsilon, activation)
};

// Running sums or products.
struct Scan {
  Reduction reduction = Reduction::sum;
  int axis = 0;
  bool exclusive = false;
  bool reverse = false;
  HEADRACE_OP("scan", host, reduction, axis, exclusive, reverse)
};

// (x, k) gives (values, int64 indices), sorted. Of equal values the earlier comes first.
struct TopK {
  int axis = 0;
  bool largest = true;
  HEADRACE_OP("top_k", host, axis, largest)
};

}  // namespace headrace
