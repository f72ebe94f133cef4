#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/kernels.h"

namespace headrace::generic {

// Plain loops, which the compiler vectorises with each back end's own instructions.
template <class S, int kPlanes>
HEADRACE_INLINE void join_so_many_planes(const PlaneSums& job) {
  const int64_t width = job.width;
  const double* __restrict column_terms = job.column_terms;
  const float* __restrict scales = job.scales;
  const float* __restrict biases = job.biases;
  double weights[kPlanes];
  for (int plane = 0; plane < kPlanes; ++plane) weights[plane] = job.weights[plane];
  for (int64_t row = 0; row < job.rows; ++row) {
    const int32_t* __restrict sums = job.sums + row * width;
    float* __restrict out = job.out + row * width;
    const double row_term = job.row_terms == nullptr ? 0 : job.row_terms[row];
    for (int64_t i = 0, apart = job.plane_size; i < width; ++i) {
      double total = row_term + column_terms[i];
      for (int plane = 0; plane < kPlanes; ++plane) total += sums[plane * apart + i] * weights[plane];
      out[i] = __builtin_fmaf(static_cast<float>(total), scales[i], biases[i]);
    }
  }
}

template <class S>
void join_planes(const PlaneSums& job) {
  switch (job.planes) {
    case 1: return join_so_many_planes<S, 1>(job);
    case 2: return join_so_many_planes<S, 2>(job);
    default: return join_so_many_planes<S, 4>(job);
  }
}

}  // namespace headrace::generic
