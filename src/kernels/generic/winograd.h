// The transforms of Winograd's F(4x4, 3x3), in integers. See WinogradInput for the contract.
// A back end that has them supplies `Shorts`, a vector of int16, and `load_shorts`, which widens bytes to
// one.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/kernels.h"

namespace headrace::generic {

template <class S, class V>
HEADRACE_INLINE void transform_inputs(V (&d)[kWinogradSide]) {
  const V near_even = d[4] - d[2];
  const V near_odd = d[3] - d[1];
  const V far_even = d[4] - (d[2] << 2);
  const V far_odd = d[3] - (d[1] << 2);
  d[0] = ((d[0] - d[2]) << 2) + near_even;
  d[5] = d[5] - d[3] - (near_odd << 2);
  d[1] = far_even + far_odd;
  d[2] = far_even - far_odd;
  d[3] = near_even + (near_odd + near_odd);
  d[4] = near_even - (near_odd + near_odd);
}

// Leaves four results at the front.
template <class S, class V>
HEADRACE_INLINE void transform_products(V (&m)[kWinogradSide]) {
  const V first_sum = m[1] + m[2];
  const V first_difference = m[1] - m[2];
  const V second_sum = m[3] + m[4];
  const V second_difference = m[3] - m[4];
  m[0] += first_sum + second_sum;
  m[1] = first_difference + (second_difference + second_difference);
  m[2] = first_sum + (second_sum << 2);
  m[3] = first_difference + (second_difference << 3) + (m[5] + m[5]);
}

template <class S>
void winograd_input(const WinogradInput& arguments) {
  using V = typename S::Shorts;
  constexpr int64_t kWidth = 2 * S::kLanes;
  const WinogradInput job = arguments;
  for (int64_t next = 0; next < job.channels; next += kWidth) {
    // A last vector overlaps the one before it rather than stick out.
    const int64_t channel = next + kWidth <= job.channels ? next : job.channels - kWidth;
    V halfway[kWinogradSide][kWinogradSide];
#pragma GCC unroll 6
    for (int x = 0; x < kWinogradSide; ++x) {
      V column[kWinogradSide];
#pragma GCC unroll 6
      for (int y = 0; y < kWinogradSide; ++y)
        column[y] = S::load_shorts(job.pixels[y * kWinogradSide + x] + channel);
      transform_inputs<S>(column);
#pragma GCC unroll 6
      for (int y = 0; y < kWinogradSide; ++y) halfway[y][x] = column[y];
    }
    std::byte* out = job.out + channel * 2;
#pragma GCC unroll 6
    for (int y = 0; y < kWinogradSide; ++y) {
      transform_inputs<S>(halfway[y]);
      // A constant reaches only this one point, so here 128 is taken from every pixel.
      if (y == 1) halfway[1][1] -= 36 * 128;
#pragma GCC unroll 6
      for (int x = 0; x < kWinogradSide; ++x, out += job.point_pitch)
        __builtin_memcpy(out, &halfway[y][x], sizeof(V));
    }
  }
}

// The usual transform of three taps, times 24 but for the last point's 12, so that it is whole numbers.
template <class S, int kPoint, class V>
HEADRACE_INLINE V transform_taps(V a, V b, V c) {
  if constexpr (kPoint == 0) return a * 6;
  if constexpr (kPoint == 1) return (a + c + b) * -4;
  if constexpr (kPoint == 2) return (b - (a + c)) * 4;
  if constexpr (kPoint == 3) return a + c * 4 + (b + b);
  if constexpr (kPoint == 4) return a + c * 4 - (b + b);
  return c * 12;
}

template <class S, int kLine>
void winograd_weights_line(const WinogradWeights job) {
  using V = typename S::Shorts;
  const V stored_zero = V{} + 128;
  for (int64_t at = 0; at < job.count; at += 2 * S::kLanes) {
    const auto halfway = [&](int x) {
      const auto tap = [&](int y) { return S::load_shorts(job.taps + (y * 3 + x) * job.count + at); };
      return transform_taps<S, kLine>(tap(0), tap(1), tap(2)) -
             transform_taps<S, kLine>(stored_zero, stored_zero, stored_zero);
    };
    const V a = halfway(0);
    const V b = halfway(1);
    const V c = halfway(2);
    const V points[] = {transform_taps<S, 0>(a, b, c), transform_taps<S, 1>(a, b, c),
                        transform_taps<S, 2>(a, b, c), transform_taps<S, 3>(a, b, c),
                        transform_taps<S, 4>(a, b, c), transform_taps<S, 5>(a, b, c)};
#pragma GCC unroll 6
    for (int x = 0; x < kWinogradSide; ++x) {
      const V point = points[x];
      __builtin_memcpy(job.out + (x * job.count + at) * 2, &point, sizeof point);
    }
  }
}

template <class S>
void winograd_weights(const WinogradWeights& job) {
  switch (job.line) {
    case 0: return winograd_weights_line<S, 0>(job);
    case 1: return winograd_weights_line<S, 1>(job);
    case 2: return winograd_weights_line<S, 2>(job);
    case 3: return winograd_weights_line<S, 3>(job);
    case 4: return winograd_weights_line<S, 4>(job);
    default: return winograd_weights_line<S, 5>(job);
  }
}

template <class S>
void winograd_output(const WinogradOutput& arguments) {
  // Unsigned, since the products are meant to wrap.
  using V [[gnu::vector_size(4 * S::kLanes)]] = uint32_t;
  constexpr uint32_t kInverseOfNine = 954437177;
  const WinogradOutput job = arguments;
  for (int64_t v = 0; v < job.vectors; ++v) {
    const std::byte* in = job.products + v * sizeof(V);
    V halfway[kWinogradSide][kWinogradSide];
#pragma GCC unroll 6
    for (int y = 0; y < kWinogradSide; ++y) {
#pragma GCC unroll 6
      for (int x = 0; x < kWinogradSide; ++x, in += job.point_pitch)
        __builtin_memcpy(&halfway[y][x], in, sizeof(V));
      transform_products<S>(halfway[y]);
    }
#pragma GCC unroll 4
    for (int x = 0; x < kWinogradOutputs; ++x) {
      V column[kWinogradSide] = {halfway[0][x], halfway[1][x], halfway[2][x],
                                 halfway[3][x], halfway[4][x], halfway[5][x]};
      transform_products<S>(column);
#pragma GCC unroll 4
      for (int y = 0; y < kWinogradOutputs; ++y) {
        S::store(
            reinterpret_cast<int32_t*>(job.sums + y * job.line_pitch + (x * job.vectors + v) * sizeof(V)),
            __builtin_bit_cast(Ints<S>, column[y] * kInverseOfNine) >> 6);
      }
    }
  }
}

}  // namespace headrace::generic
