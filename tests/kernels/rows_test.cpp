// The kernels that combine or rearrange rows. Lengths run through every remainder of a vector.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/tables.h"

namespace headrace::testing {
namespace {

constexpr int64_t kLongestRow = 90;

template <class T, class Sum>
void check_pooling(const Kernels& kernels, Format format, const std::vector<T>& data) {
  const std::array rows = {bytes_of(data), bytes_of(data) + kLongestRow * sizeof(T),
                           bytes_of(data) + 2 * kLongestRow * sizeof(T)};
  for (int64_t channels = 1; channels < kLongestRow; ++channels) {
    std::vector<T> maxima(kLongestRow, 7);
    std::vector<Sum> sums(kLongestRow, 7);
    std::vector<T> expected_maxima = maxima;
    std::vector<Sum> expected_sums = sums;
    for (int64_t c = 0; c < channels; ++c) {
      const std::array column = {data[c], data[kLongestRow + c], data[2 * kLongestRow + c]};
      expected_maxima[c] = std::ranges::max(column);
      for (const T value : column) expected_sums[c] += value;
    }
    kernels.maximum({rows.data(), 3, channels, format, bytes_of(maxima)});
    kernels.accumulate({rows.data(), 3, channels, format, bytes_of(sums)});
    EXPECT_EQ(maxima, expected_maxima) << channels;
    EXPECT_EQ(sums, expected_sums) << channels;
  }
}

TEST_P(Table, MaximumAndAccumulateEqualTheReference) {
  check_pooling<uint8_t, int32_t>(kernels(), Format::uint8,
                                  numbers.integers<uint8_t>(3 * kLongestRow, 0, 255));
  check_pooling<uint16_t, int32_t>(kernels(), Format::uint16,
                                   numbers.integers<uint16_t>(3 * kLongestRow, 0, 65535));
  check_pooling<float, float>(kernels(), Format::float32, numbers.reals(3 * kLongestRow));
}

TEST_P(Table, SoftmaxIsAccurateAndHasTheScalarTablesBits) {
  for (int64_t channels = 1; channels < kLongestRow; ++channels) {
    for (const bool logarithm : {false, true}) {
      const std::vector<float> x = numbers.reals(channels, -30, -20);
      std::vector<float> y = x;
      std::vector<float> from_scalar = x;
      kernels().softmax({y.data(), 1, channels}, logarithm);
      scalar().softmax({from_scalar.data(), 1, channels}, logarithm);
      EXPECT_EQ(y, from_scalar);
      double total = 0;
      for (const double value : x) total += std::exp(value);
      for (int64_t c = 0; c < channels; ++c) {
        const double share = std::exp(double{x[c]}) / total;
        EXPECT_NEAR(y[c], logarithm ? std::log(share) : share, logarithm ? 2e-6 : 1e-6 * share);
      }
    }
  }
}

TEST_P(Table, NormalizeIsAccurateAndHasTheScalarTablesBits) {
  for (int64_t channels = 1; channels < kLongestRow; ++channels) {
    for (const bool centre : {false, true}) {
      const std::vector<float> x = numbers.reals(channels, 1, 5);
      std::vector<float> y = x;
      std::vector<float> from_scalar = x;
      kernels().normalize({y.data(), 1, channels}, centre, 0.5F);
      scalar().normalize({from_scalar.data(), 1, channels}, centre, 0.5F);
      EXPECT_EQ(y, from_scalar);
      const double mean = centre ? std::accumulate(x.begin(), x.end(), 0.0) / channels : 0;
      double variance = 0;
      for (const double value : x) variance += (value - mean) * (value - mean) / channels;
      for (int64_t c = 0; c < channels; ++c)
        EXPECT_NEAR(y[c], (x[c] - mean) / std::sqrt(variance + 0.5), 2e-6);
    }
  }
}

TEST_P(Table, TransposeInterleavesThreePlanes) {
  for (const int64_t pixels : {1, 15, 16, 50}) {
    const std::vector<float> planes = numbers.reals(3 * pixels, -1, 1);
    std::vector<float> expected(planes.size() + 1, 7);
    std::vector<float> out = expected;
    for (int64_t at = 0; at < 3 * pixels; ++at) expected[at] = planes[at % 3 * pixels + at / 3];
    kernels().transpose(bytes_of(planes), pixels * 4, bytes_of(out), 12, 3, pixels);
    EXPECT_EQ(out, expected);
  }
}

TEST_P(Table, TransposeWritesItsRectangleAndNoMore) {
  constexpr int64_t kSide = 40;
  const std::vector<int32_t> in = numbers.integers<int32_t>(kSide * kSide, 1, 1 << 30);
  for (const int64_t rows : {1, 7, 8, 16, 35}) {
    for (const int64_t columns : {1, 3, 9, 17, 32}) {
      std::vector<int32_t> out(in.size());
      std::vector<int32_t> expected(in.size());
      for (int64_t i = 0; i < rows * columns; ++i)
        expected[i % columns * kSide + i / columns] = in[i / columns * kSide + i % columns];
      kernels().transpose(bytes_of(in), kSide * 4, bytes_of(out), kSide * 4, rows, columns);
      EXPECT_EQ(out, expected) << rows << " by " << columns;
    }
  }
}

}  // namespace
}  // namespace headrace::testing
