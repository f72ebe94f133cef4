#pragma once

#include <utility>

#include "kernels/generic/vectors.h"

namespace headrace::generic {

// Interleaving row i with row i + n/2, log2(n) times over, transposes an n by n block.
template <class S, int... kLane>
HEADRACE_INLINE void transpose_block(const std::byte* in, int64_t in_pitch, std::byte* out, int64_t out_pitch,
                                     std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr int kSize = S::kLanes;
  Ints<S> rows[kSize] = {S::load(reinterpret_cast<const int32_t*>(in + kLane * in_pitch))...};
#pragma GCC unroll 4
  for (int done = 1; done < kSize; done *= 2) {
    const Ints<S> before[kSize] = {rows[kLane]...};
#pragma GCC unroll 8
    for (int i = 0; i < kSize / 2; ++i) {
      const Ints<S> a = before[i];
      const Ints<S> b = before[i + kSize / 2];
      rows[2 * i] = __builtin_shufflevector(a, b, (kLane / 2 + kLane % 2 * kSize)...);
      rows[2 * i + 1] = __builtin_shufflevector(a, b, (kSize / 2 + kLane / 2 + kLane % 2 * kSize)...);
    }
  }
  (S::store(reinterpret_cast<int32_t*>(out + kLane * out_pitch), rows[kLane]), ...);
}

// One of the three vectors that three planes of a picture make when they are interleaved.
template <class S, int kPart, int... kLane>
HEADRACE_INLINE Ints<S> interleaved(Ints<S> first, Ints<S> second, Ints<S> third,
                                    std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr int kSize = S::kLanes;
  constexpr int kStart = kPart * kSize;
  const Ints<S> two =
      __builtin_shufflevector(first, second, ((kStart + kLane) / 3 + (kStart + kLane) % 3 % 2 * kSize)...);
  return __builtin_shufflevector(two, third,
                                 ((kStart + kLane) % 3 == 2 ? kSize + (kStart + kLane) / 3 : kLane)...);
}

// Returns how many pixels it has done.
template <class S>
HEADRACE_INLINE int64_t interleave_planes(const std::byte* in, int64_t in_pitch, std::byte* out,
                                          int64_t pixels) {
  constexpr auto kLanes = std::make_integer_sequence<int, S::kLanes>();
  int64_t done = 0;
  for (auto* to = reinterpret_cast<int32_t*>(out); done + S::kLanes <= pixels;
       done += S::kLanes, to += 3 * S::kLanes) {
    const Ints<S> first = S::load(reinterpret_cast<const int32_t*>(in) + done);
    const Ints<S> second = S::load(reinterpret_cast<const int32_t*>(in + in_pitch) + done);
    const Ints<S> third = S::load(reinterpret_cast<const int32_t*>(in + 2 * in_pitch) + done);
    S::store(to, interleaved<S, 0>(first, second, third, kLanes));
    S::store(to + S::kLanes, interleaved<S, 1>(first, second, third, kLanes));
    S::store(to + 2 * S::kLanes, interleaved<S, 2>(first, second, third, kLanes));
  }
  return done;
}

template <class S>
void transpose(const std::byte* in, int64_t in_pitch, std::byte* out, int64_t out_pitch, int64_t rows,
               int64_t columns) {
  constexpr int kSize = S::kLanes;
  if (rows == 3 && out_pitch == 12) {
    const int64_t done = interleave_planes<S>(in, in_pitch, out, columns);
    in += done * 4;
    out += done * out_pitch;
    columns -= done;
  }
  if (rows < kSize || columns < kSize) {
    // The longer side goes innermost.
    const bool tall = rows > columns;
    for (int64_t outer = 0; outer < (tall ? columns : rows); ++outer) {
      const std::byte* from = in + outer * (tall ? 4 : in_pitch);
      std::byte* to = out + outer * (tall ? out_pitch : 4);
      for (int64_t inner = 0; inner < (tall ? rows : columns); ++inner) {
        __builtin_memcpy(to + inner * (tall ? 4 : out_pitch), from + inner * (tall ? in_pitch : 4), 4);
      }
    }
    return;
  }
  // A last block overlaps the one before it rather than stick out.
  for (int64_t c = 0; c < columns; c += kSize) {
    const int64_t column = c + kSize <= columns ? c : columns - kSize;
    for (int64_t r = 0; r < rows; r += kSize) {
      const int64_t row = r + kSize <= rows ? r : rows - kSize;
      transpose_block<S>(in + row * in_pitch + column * 4, in_pitch, out + column * out_pitch + row * 4,
                         out_pitch, std::make_integer_sequence<int, kSize>());
    }
  }
}

}  // namespace headrace::generic
