// Depthwise products of integers. A dot instruction has nothing to add across here, so smlal does them, on
// eight channels at a time.
#pragma once

#include "kernels/kernels.h"
#include "kernels/neon/simd.h"

namespace headrace::neon {

// The weights of one tap of one vector of channels.
template <Packing kPacking>
HEADRACE_INLINE int16x4_t tap_weights(const std::byte* packed) {
  const int16x4_t low = vmovn_s32(Simd::load(reinterpret_cast<const int32_t*>(packed)));
  return kPacking == Packing::four_biased_bytes ? low - 128 : low;
}

template <class Input, int kCount>
HEADRACE_INLINE int16x8_t load_inputs(const std::byte* from) {
  const uint8x16_t bytes = Simd::first_bytes<kCount * sizeof(Input)>(from);
  return sizeof(Input) == 1 ? vreinterpretq_s16_u16(vmovl_u8(vget_low_u8(bytes)))
                            : vreinterpretq_s16_u8(bytes);
}

// `kVectors`, one or two, from `vector` on, for `kPixels` from `first` on.
template <Packing kPacking, class Input, int kPixels, int kVectors>
HEADRACE_INLINE void depthwise_block(const DepthwiseRow& row, int64_t first, int64_t vector) {
  const std::byte* input = row.input + first * row.pixel_pitch + vector * 4 * sizeof(Input);
  const std::byte* weights = row.weights + vector * row.taps * 16;
  int32x4_t sums[kPixels][2] = {};
  for (int64_t tap = 0; tap < row.taps; ++tap, weights += 16) {
    const int16x8_t column = vcombine_s16(tap_weights<kPacking>(weights),
                                          tap_weights<kPacking>(weights + (kVectors - 1) * row.taps * 16));
#pragma GCC unroll 32
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const std::byte* at = input + row.tap_offsets[tap] + pixel * row.pixel_pitch;
      const int16x8_t inputs = load_inputs<Input, 4 * kVectors>(at);
      sums[pixel][0] = vmlal_s16(sums[pixel][0], vget_low_s16(inputs), vget_low_s16(column));
      if constexpr (kVectors == 2) sums[pixel][1] = vmlal_high_s16(sums[pixel][1], inputs, column);
    }
  }
  int32_t* out = reinterpret_cast<int32_t*>(row.sums) + (first * row.vectors + vector) * 4;
#pragma GCC unroll 32
  for (int pixel = 0; pixel < kPixels; ++pixel, out += row.vectors * 4) {
    Simd::store(out, sums[pixel][0]);
    if constexpr (kVectors == 2) Simd::store(out + 4, sums[pixel][1]);
  }
}

template <Packing kPacking, class Input, int kPixels>
HEADRACE_INLINE void depthwise_pixels(const DepthwiseRow& row, int64_t first) {
  int64_t vector = 0;
  for (; vector + 2 <= row.vectors; vector += 2)
    depthwise_block<kPacking, Input, kPixels, 2>(row, first, vector);
  if (vector < row.vectors) depthwise_block<kPacking, Input, kPixels, 1>(row, first, vector);
}

template <Packing kPacking, class Input>
void depthwise_row(const DepthwiseRow& arguments) {
  const DepthwiseRow row = arguments;  // a copy, which stores cannot alias
  int64_t pixel = 0;
  for (; pixel + 7 <= row.pixels; pixel += 7) depthwise_pixels<kPacking, Input, 7>(row, pixel);
  for (; pixel + 3 <= row.pixels; pixel += 3) depthwise_pixels<kPacking, Input, 3>(row, pixel);
  for (; pixel < row.pixels; ++pixel) depthwise_pixels<kPacking, Input, 1>(row, pixel);
}

}  // namespace headrace::neon
