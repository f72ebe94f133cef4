// Matrix and depthwise products. `Dot` says how a back end multiplies one packing:
//
//   kPacking, Lane (float or int32_t)
//   multiply_add(sums, inputs, weights)   adds each lane's products to its sum
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/kernels.h"

namespace headrace::generic {

template <class S>
struct FloatDot {
  static constexpr Packing kPacking = Packing::one_float;
  using Lane = float;
  HEADRACE_INLINE static Floats<S> multiply_add(Floats<S> sums, Floats<S> inputs, Floats<S> weights) {
    return S::fma(inputs, weights, sums);
  }
};

template <class S, class Dot, int kRows, int kVectors>
void dot_tile(const DotTile& tile) {
  using Lane = typename Dot::Lane;
  using Vector = decltype(S::splat(Lane{}));
  Vector sums[kRows * kVectors];
  const std::byte* rows[kRows];
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) sums[i] = Vector{};
#pragma GCC unroll 32
  for (int row = 0; row < kRows; ++row) rows[row] = tile.rows[row];

  const auto* weights = reinterpret_cast<const Lane*>(tile.weights);
  for (int64_t run = 0; run < tile.runs; ++run) {
    const int64_t end = tile.run_offsets[run] + tile.steps * 4;
    for (int64_t offset = tile.run_offsets[run]; offset != end;
         offset += 4, weights += kVectors * S::kLanes) {
      Vector columns[kVectors];
#pragma GCC unroll 32
      for (int v = 0; v < kVectors; ++v) columns[v] = S::load(weights + v * S::kLanes);
#pragma GCC unroll 32
      for (int row = 0; row < kRows; ++row) {
        Lane input;
        __builtin_memcpy(&input, rows[row] + offset, sizeof input);
        const Vector inputs = S::splat(input);
#pragma GCC unroll 32
        for (int v = 0; v < kVectors; ++v) {
          sums[row * kVectors + v] = Dot::multiply_add(sums[row * kVectors + v], inputs, columns[v]);
        }
      }
    }
  }
  auto* out = reinterpret_cast<Lane*>(tile.sums);
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) S::store(out + i * S::kLanes, sums[i]);
}

template <class S, class Dot, class Input, int kPixels>
HEADRACE_INLINE void depthwise_pixels(const DepthwiseRow& row, int64_t first) {
  using Lane = typename Dot::Lane;
  using Vector = decltype(S::splat(Lane{}));
  const auto* weights = reinterpret_cast<const Lane*>(row.weights);
  for (int64_t v = 0; v < row.vectors; ++v) {
    const std::byte* input = row.input + first * row.pixel_pitch + v * S::kLanes * sizeof(Input);
    Vector sums[kPixels] = {};
    for (int64_t tap = 0; tap < row.taps; ++tap, weights += S::kLanes) {
      const Vector column = S::load(weights);
#pragma GCC unroll 32
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        const std::byte* at = input + row.tap_offsets[tap] + pixel * row.pixel_pitch;
        sums[pixel] = Dot::multiply_add(sums[pixel], S::load(reinterpret_cast<const Input*>(at)), column);
      }
    }
    Lane* out = reinterpret_cast<Lane*>(row.sums) + (first * row.vectors + v) * S::kLanes;
#pragma GCC unroll 32
    for (int pixel = 0; pixel < kPixels; ++pixel)
      S::store(out + pixel * row.vectors * S::kLanes, sums[pixel]);
  }
}

// A byte widened to a lane has zeros in the lane's other places, so the dot instruction gives one product.
template <class S, class Dot, class Input>
void depthwise_row(const DepthwiseRow& arguments) {
  const DepthwiseRow row = arguments;  // a copy, which stores cannot alias
  int64_t pixel = 0;
  for (; pixel + 7 <= row.pixels; pixel += 7) depthwise_pixels<S, Dot, Input, 7>(row, pixel);
  for (; pixel + 3 <= row.pixels; pixel += 3) depthwise_pixels<S, Dot, Input, 3>(row, pixel);
  for (; pixel < row.pixels; ++pixel) depthwise_pixels<S, Dot, Input, 1>(row, pixel);
}

// `kRows` gives the tallest tile that fits the registers, for one vector of channels, two, and so on.
template <class S, class Dot, class Input, int... kRows>
consteval DotFamily dot_family() {
  DotFamily family = {Dot::kPacking, S::kLanes, sizeof...(kRows), {}, depthwise_row<S, Dot, Input>};
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    ((family.tiles[kIndex][0] = {kRows, dot_tile<S, Dot, kRows, kIndex + 1>},
      family.tiles[kIndex][1] = {kRows / 2, dot_tile<S, Dot, kRows / 2, kIndex + 1>},
      family.tiles[kIndex][2] = {1, dot_tile<S, Dot, 1, kIndex + 1>}),
     ...);
  }(std::make_integer_sequence<int, sizeof...(kRows)>());
  return family;
}

}  // namespace headrace::generic
