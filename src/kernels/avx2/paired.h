// Products of int16 with half the multiplications. See PairedDot for the contract.
#pragma once

#include <immintrin.h>

#include "kernels/generic/vectors.h"
#include "kernels/kernels.h"

namespace headrace::avx2 {

template <class S>
HEADRACE_INLINE __m256i lane_at(const std::byte* from) {
  int32_t lane = 0;
  __builtin_memcpy(&lane, from, sizeof lane);
  return _mm256_set1_epi32(lane);
}

template <class S, int kRows, int kVectors>
void paired_tile(const DotTile& tile) {
  __m256i sums[kRows][kVectors];
  const std::byte* rows[kRows];
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    rows[row] = tile.rows[row];
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = _mm256_add_epi32(_mm256_set1_epi32(tile.row_terms[row]),
                                      S::raw(S::load(tile.column_terms + v * S::kLanes)));
    }
  }

  const auto* weights = reinterpret_cast<const int32_t*>(tile.weights);
  for (int64_t run = 0; run < tile.runs; ++run) {
    const int64_t end = tile.run_offsets[run] + tile.steps * 4;
    for (int64_t offset = tile.run_offsets[run]; offset != end;
         offset += 8, weights += 2 * kVectors * S::kLanes) {
      __m256i columns[2 * kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < 2 * kVectors; ++v) columns[v] = S::raw(S::load(weights + v * S::kLanes));
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const __m256i first = lane_at<S>(rows[row] + offset);
        const __m256i second = lane_at<S>(rows[row] + offset + 4);
#pragma GCC unroll 2
        for (int v = 0; v < kVectors; ++v) {
          // As one statement, since the tallest tile has no register to spare.
          __m256i left;
          __m256i right;
          asm("vpaddw %6, %3, %1\n\tvpaddw %5, %4, %2\n\tvpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0"
              : "+x"(sums[row][v]), "=&x"(left), "=&x"(right)
              : "x"(first), "x"(second), "x"(columns[v]), "x"(columns[kVectors + v]));
        }
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kVectors; ++i)
    S::store(reinterpret_cast<int32_t*>(tile.sums) + i * S::kLanes,
             S::ints(sums[i / kVectors][i % kVectors]));
}

template <class S>
void paired_row_terms(const DotTile& tile, int64_t count, int32_t* terms) {
  for (int64_t first = 0; first < count; first += 4) {
    const std::byte* rows[4];
    __m256i sums[4] = {};
    for (int i = 0; i < 4; ++i) rows[i] = tile.rows[first + i < count ? first + i : first];
    for (int64_t run = 0; run < tile.runs; ++run) {
      generic::for_each_vector<S>(tile.steps, [&](int64_t step, auto lanes) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          const auto* from = reinterpret_cast<const int32_t*>(rows[i] + tile.run_offsets[run]) + step;
          const __m256i inputs = S::raw(generic::load<S>(from, lanes));
          // Both lanes of a pair get its product.
          sums[i] = _mm256_sub_epi32(sums[i], _mm256_madd_epi16(inputs, _mm256_shuffle_epi32(inputs, 0xb1)));
        }
      });
    }
    const __m256i front = _mm256_blend_epi32(sums[0], sums[1], 0xaa);
    const __m256i back = _mm256_blend_epi32(sums[2], sums[3], 0xaa);
    const __m256i halves =
        _mm256_add_epi32(_mm256_unpacklo_epi64(front, back), _mm256_unpackhi_epi64(front, back));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(terms + first),
                     _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
  }
}

template <class S>
consteval Kernels with_paired_dot(Kernels table) {
  table.paired_dot = {{Packing::two_shorts,
                       S::kLanes,
                       2,
                       {{{8, paired_tile<S, 8, 1>}, {4, paired_tile<S, 4, 1>}, {1, paired_tile<S, 1, 1>}},
                        {{4, paired_tile<S, 4, 2>}, {2, paired_tile<S, 2, 2>}, {1, paired_tile<S, 1, 2>}}},
                       nullptr},
                      paired_row_terms<S>};
  return table;
}

}  // namespace headrace::avx2
