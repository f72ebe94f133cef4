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

template <class S>
void transpose(const std::byte* in, int64_t in_pitch, std::byte* out, int64_t out_pitch, int64_t rows,
               int64_t columns) {
  constexpr int kSize = S::kLanes;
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
