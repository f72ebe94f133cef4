// Floats get small whole numbers here, so that one int64 reference is exact for every family.
#include <bit>
#include <cstring>
#include <numeric>

#include "kernels/tables.h"

namespace headrace::testing {
namespace {

struct OperandRanges {
  int64_t lowest_input, highest_input, lowest_weight, highest_weight;
};

constexpr OperandRanges kAnyBytes = {0, 255, -128, 127};
// vpmaddubsw would saturate on both.
constexpr std::array<OperandRanges, 2> kExtremeBytes = {{{255, 255, -128, -128}, {255, 255, 127, 127}}};

int64_t elements_per_lane(Packing packing) {
  return packing == Packing::one_float ? 1 : packing == Packing::two_shorts ? 2 : 4;
}

std::vector<std::byte> packed_as(Packing packing, const std::vector<int64_t>& values) {
  const int64_t size = 4 / elements_per_lane(packing);
  std::vector<std::byte> packed(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto real = static_cast<float>(values[i]);
    std::memcpy(&packed[i * size], size == 4 ? static_cast<const void*>(&real) : &values[i], size);
  }
  return packed;
}

// Only each `stride`th value is a weight. The rest are filling, and stay zero.
std::vector<std::byte> packed_weights(Packing packing, std::vector<int64_t> values, size_t stride = 1) {
  for (size_t i = 0; packing == Packing::four_biased_bytes && i < values.size(); i += stride)
    values[i] += 128;
  return packed_as(packing, values);
}

std::vector<int64_t> unpacked_sums(Packing packing, const std::vector<int32_t>& lanes) {
  std::vector<int64_t> sums;
  for (const int32_t lane : lanes) {
    sums.push_back(packing == Packing::one_float ? static_cast<int64_t>(std::bit_cast<float>(lane)) : lane);
  }
  return sums;
}

// What a PairedDot takes off each column, by its definition.
std::vector<int32_t> column_terms(const std::vector<int64_t>& weights, int64_t channels) {
  std::vector<int32_t> terms(channels);
  for (int64_t at = 0; at < std::ssize(weights); ++at) {
    if (at / (2 * channels) % 2 != 0) continue;
    int32_t& term = terms[at / 2 % channels];
    term = static_cast<int32_t>(term - weights[at] * weights[at + 2 * channels]);
  }
  return terms;
}

// Rows overlap, as a convolution's windows do, and runs leave a gap between them.
void check_tile(Numbers& numbers, const DotFamily& family, const DotKernel& kernel, int64_t channels,
                int64_t runs, int64_t steps, const OperandRanges& ranges, const PairedDot* paired = nullptr) {
  const int64_t per_lane = elements_per_lane(family.packing);
  const auto inputs = numbers.integers<int64_t>((kernel.rows + runs * (steps + 1)) * per_lane,
                                                ranges.lowest_input, ranges.highest_input);
  const auto weights = numbers.integers<int64_t>(runs * steps * channels * per_lane, ranges.lowest_weight,
                                                 ranges.highest_weight);
  std::vector<int64_t> expected(kernel.rows * channels);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    int64_t sum = 0;
    for (int64_t step = 0; step < runs * steps; ++step) {
      const int64_t* x = &inputs[(i / channels + step + step / steps) * per_lane];
      const int64_t* w = &weights[(step * channels + i % channels) * per_lane];
      for (int64_t k = 0; k < per_lane; ++k) sum += x[k] * w[k];
    }
    expected[i] = paired != nullptr ? static_cast<int32_t>(sum) : sum;
  }

  const std::vector<std::byte> packed_inputs = packed_as(family.packing, inputs);
  std::vector<const std::byte*> rows;
  for (int64_t row = 0; row < kernel.rows; ++row) rows.push_back(&packed_inputs[row * 4]);
  std::vector<int64_t> offsets;
  for (int64_t run = 0; run < runs; ++run) offsets.push_back(run * (steps + 1) * 4);
  std::vector<int32_t> sums(expected.size(), -1);
  const std::vector<std::byte> packed = packed_weights(family.packing, weights);
  DotTile tile = {rows.data(), offsets.data(), runs, steps, packed.data(), bytes_of(sums)};
  std::vector<int32_t> by_row(kernel.rows + 3);
  const std::vector<int32_t> by_column =
      paired != nullptr ? column_terms(weights, channels) : std::vector<int32_t>();
  if (paired != nullptr) {
    paired->row_terms(tile, kernel.rows, by_row.data());
    tile.row_terms = by_row.data();
    tile.column_terms = by_column.data();
  }
  kernel.run(tile);
  EXPECT_EQ(unpacked_sums(family.packing, sums), expected) << kernel.rows << " rows of " << channels;
}

void check_every_tile(Numbers& numbers, const DotFamily& family, int64_t runs, int64_t steps,
                      const OperandRanges& ranges, const PairedDot* paired = nullptr) {
  for (int vectors = 1; vectors <= family.max_vectors; ++vectors) {
    for (const DotKernel& kernel : family.tiles[vectors - 1]) {
      ASSERT_LE(kernel.rows, DotFamily::kMaxRows);
      check_tile(numbers, family, kernel, vectors * family.lanes, runs, steps, ranges, paired);
    }
  }
}

TEST_P(Table, EveryDotTileEqualsTheReference) {
  for (const DotFamily* family : {&kernels().byte_dot, &kernels().float_dot}) {
    for (const auto& [runs, steps] : {std::pair(1, 0), {1, 1}, {2, 4}, {3, 7}})
      check_every_tile(numbers, *family, runs, steps, kAnyBytes);
  }
}

TEST_P(Table, EveryShortTileEqualsTheReference) {
  if (kernels().short_dot.lanes == 0) GTEST_SKIP() << "this table multiplies only bytes";
  check_every_tile(numbers, kernels().short_dot, 3, 7, {-32768, 32767, -1000, 1000});
  check_every_tile(numbers, kernels().short_dot, 3, 7, {-1000, 1000, -32768, 32767});
}

TEST_P(Table, EveryPairedTileEqualsTheReference) {
  const PairedDot& paired = kernels().paired_dot;
  if (paired.row_terms == nullptr) GTEST_SKIP() << "this table does not pair its products";
  // The bounds of Winograd's transformed operands, whose sums wrap.
  constexpr OperandRanges kTransformed = {-12800, 12800, -18432, 18432};
  constexpr OperandRanges kLargest = {12800, 12800, 18432, 18432};
  for (const OperandRanges& ranges :
       {kAnyBytes, kExtremeBytes[0], kExtremeBytes[1], kTransformed, kLargest}) {
    for (const auto& [runs, steps] : {std::pair(1, 2), {2, 8}, {3, 22}})
      check_every_tile(numbers, paired.family, runs, steps, ranges, &paired);
  }
}

TEST_P(Table, WidensEveryByteAndNoMore) {
  std::vector<uint8_t> bytes(259);
  std::iota(bytes.begin(), bytes.end(), 0);
  std::vector<int16_t> expected;
  for (const uint8_t byte : bytes) expected.push_back(static_cast<int16_t>(byte - 128));
  expected.push_back(1000);
  std::vector<int16_t> wide(expected.size(), 1000);
  kernels().widen(bytes_of(bytes), bytes_of(wide), std::ssize(bytes), 128);
  EXPECT_EQ(wide, expected);
}

TEST_P(Table, NoByteTileSaturates) {
  for (const OperandRanges& ranges : kExtremeBytes)
    check_every_tile(numbers, kernels().byte_dot, 2, 200, ranges);
}

TEST_P(Table, TheDeepestSumOfBytesFits) {
  const DotFamily& family = kernels().byte_dot;
  for (const OperandRanges& ranges : kExtremeBytes) {
    check_tile(numbers, family, family.tiles[0][DotFamily::kHeights - 1], family.lanes, 1,
               65536 / elements_per_lane(family.packing), ranges);
  }
}

// The pixels are two apart, and tap t reads the pixel t after the first.
void check_depthwise(Numbers& numbers, const DotFamily& family, int64_t pixels, int64_t taps,
                     const OperandRanges& ranges) {
  constexpr int64_t kVectors = 3;
  const bool floats = family.packing == Packing::one_float;
  const int64_t channels = kVectors * family.lanes;
  const int64_t per_lane = elements_per_lane(family.packing);
  const auto inputs =
      numbers.integers<int64_t>((2 * pixels + taps) * channels, ranges.lowest_input, ranges.highest_input);
  std::vector<int64_t> weights(channels * taps * per_lane);
  std::vector<int64_t> expected(pixels * channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t weight = numbers.integer(ranges.lowest_weight, ranges.highest_weight);
      weights[((channel / family.lanes * taps + tap) * family.lanes + channel % family.lanes) * per_lane] =
          weight;
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        expected[pixel * channels + channel] += weight * inputs[(2 * pixel + tap) * channels + channel];
      }
    }
  }

  const int64_t pixel_bytes = channels * (floats ? 4 : 1);
  std::vector<int64_t> offsets;
  for (int64_t tap = 0; tap < taps; ++tap) offsets.push_back(tap * pixel_bytes);
  std::vector<int32_t> sums(expected.size(), -1);
  family.depthwise({packed_as(floats ? Packing::one_float : Packing::four_bytes, inputs).data(),
                    2 * pixel_bytes, pixels, offsets.data(), taps, kVectors,
                    packed_weights(family.packing, weights, per_lane).data(), bytes_of(sums)});
  EXPECT_EQ(unpacked_sums(family.packing, sums), expected) << pixels << " pixels";
}

TEST_P(Table, DepthwiseEqualsTheReference) {
  for (const DotFamily* family : {&kernels().byte_dot, &kernels().float_dot}) {
    for (int64_t pixels = 1; pixels <= 18; ++pixels) check_depthwise(numbers, *family, pixels, 9, kAnyBytes);
    for (const OperandRanges& ranges : kExtremeBytes) check_depthwise(numbers, *family, 11, 49, ranges);
  }
}

}  // namespace
}  // namespace headrace::testing
