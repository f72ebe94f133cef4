// Dot tiles that multiply by element: one load brings four steps of a row's input, and each instruction
// names the step that it wants. The generic tile would load and broadcast once a step. `Dot` gives:
//
//   kPacking, Lane
//   load(weights)                                one step of one vector of channels
//   multiply_add<kStep>(sums, inputs, weights)
//   add_inputs(total, inputs), finish(sums, total)   optional: a correction that needs each row's total
#pragma once

#include <utility>

#include "kernels/kernels.h"
#include "kernels/neon/simd.h"

namespace headrace::neon {

struct FloatDot {
  static constexpr Packing kPacking = Packing::one_float;
  using Lane = float;

  static float32x4_t load(const std::byte* weights) {
    return vld1q_f32(reinterpret_cast<const float*>(weights));
  }
  template <int kStep>
  HEADRACE_INLINE static float32x4_t multiply_add(float32x4_t sums, uint8x16_t inputs, float32x4_t weights) {
    // Given the intrinsic, GCC 12 loads each element on its own, and runs out of registers.
    asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sums) : "w"(weights), "w"(inputs), "n"(kStep));
    return sums;
  }
};

// ld2 parts each channel's first weight from its second, and smlal widens as it multiplies.
struct PairDot {
  static constexpr Packing kPacking = Packing::two_shorts;
  using Lane = int32_t;

  static int16x4x2_t load(const std::byte* weights) {
    return vld2_s16(reinterpret_cast<const int16_t*>(weights));
  }
  template <int kStep>
  HEADRACE_INLINE static int32x4_t multiply_add(int32x4_t sums, uint8x16_t inputs, int16x4x2_t weights) {
    asm("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sums) : "w"(weights.val[0]), "x"(inputs), "n"(2 * kStep));
    asm("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sums) : "w"(weights.val[1]), "x"(inputs), "n"(2 * kStep + 1));
    return sums;
  }
};

// The dot product extension wants both operands signed (sdot) or both unsigned (udot), at the same speed.
// So weights are packed with 128 added, and Σ x w = Σ x (w + 128) - 128 Σ x, which holds modulo 2^32.
//
// The instruction is spelled out so that the file needs no flag that would let it appear anywhere else.
struct QuadDot {
  static constexpr Packing kPacking = Packing::four_biased_bytes;
  using Lane = int32_t;

  static uint8x16_t load(const std::byte* from) { return vld1q_u8(reinterpret_cast<const uint8_t*>(from)); }
  template <int kStep>
  HEADRACE_INLINE static int32x4_t multiply_add(int32x4_t sums, uint8x16_t inputs, uint8x16_t weights) {
    asm(".arch armv8.2-a+dotprod\n\tudot %0.4s, %1.16b, %2.4b[%3]"
        : "+w"(sums)
        : "w"(weights), "w"(inputs), "n"(kStep));
    return sums;
  }
  HEADRACE_INLINE static int32x4_t add_inputs(int32x4_t total, uint8x16_t inputs) {
    return multiply_add<0>(total, vdupq_n_u8(128), inputs);
  }
  HEADRACE_INLINE static int32x4_t finish(int32x4_t sums, int32x4_t total) {
    const uint32x4_t excess = vdupq_n_u32(vaddvq_u32(vreinterpretq_u32_s32(total)));
    return vreinterpretq_s32_u32(vreinterpretq_u32_s32(sums) - excess);
  }
};

template <class Dot, int kRows, int kVectors>
class LaneTile {
 public:
  static void run(const DotTile& tile) {
    LaneTile self(tile);
    for (int64_t run = 0; run < tile.runs; ++run) {
      int64_t offset = tile.run_offsets[run];
      const int64_t end = offset + tile.steps * 4;
      for (const int64_t whole = offset + (tile.steps & ~3) * 4; offset != whole; offset += 16)
        self.advance<0, 1, 2, 3>(offset);
      for (; offset != end; offset += 4) self.advance<0>(offset);
    }
    self.store(reinterpret_cast<Lane*>(tile.sums));
  }

 private:
  using Lane = typename Dot::Lane;
  using Vector = decltype(Simd::splat(Lane{}));
  static constexpr bool kCorrects = requires(Vector sums) { Dot::finish(sums, sums); };

  HEADRACE_INLINE explicit LaneTile(const DotTile& tile) : weights_(tile.weights) {
#pragma GCC unroll 32
    for (int row = 0; row < kRows; ++row) rows_[row] = tile.rows[row];
  }

  // Four steps or one, reading no input beyond them.
  template <int... kSteps>
  HEADRACE_INLINE void advance(int64_t offset) {
    uint8x16_t inputs[kRows];
#pragma GCC unroll 32
    for (int row = 0; row < kRows; ++row) {
      inputs[row] = Simd::first_bytes<4 * sizeof...(kSteps)>(rows_[row] + offset);
      if constexpr (kCorrects) totals_[row] = Dot::add_inputs(totals_[row], inputs[row]);
    }
    (step<kSteps>(inputs), ...);
  }

  template <int kStep>
  HEADRACE_INLINE void step(const uint8x16_t (&inputs)[kRows]) {
#pragma GCC unroll 32
    for (int v = 0; v < kVectors; ++v, weights_ += 16) {
      const auto column = Dot::load(weights_);
#pragma GCC unroll 32
      for (int row = 0; row < kRows; ++row)
        sums_[row][v] = Dot::template multiply_add<kStep>(sums_[row][v], inputs[row], column);
    }
  }

  HEADRACE_INLINE void store(Lane* out) {
#pragma GCC unroll 32
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 32
      for (int v = 0; v < kVectors; ++v, out += Simd::kLanes) {
        if constexpr (kCorrects) sums_[row][v] = Dot::finish(sums_[row][v], totals_[row]);
        Simd::store(out, sums_[row][v]);
      }
    }
  }

  Vector sums_[kRows][kVectors] = {};
  Vector totals_[kRows] = {};
  const std::byte* rows_[kRows];
  const std::byte* weights_;
};

// `kRows` gives the tallest tile that fits the registers, for one vector of channels, two, and so on.
template <class Dot, int... kRows>
consteval DotFamily dot_family(void (*depthwise)(const DepthwiseRow&)) {
  DotFamily family = {Dot::kPacking, Simd::kLanes, sizeof...(kRows), {}, depthwise};
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    ((family.tiles[kIndex][0] = {kRows, LaneTile<Dot, kRows, kIndex + 1>::run},
      family.tiles[kIndex][1] = {kRows / 2, LaneTile<Dot, kRows / 2, kIndex + 1>::run},
      family.tiles[kIndex][2] = {1, LaneTile<Dot, 1, kIndex + 1>::run}),
     ...);
  }(std::make_integer_sequence<int, sizeof...(kRows)>());
  return family;
}

}  // namespace headrace::neon
