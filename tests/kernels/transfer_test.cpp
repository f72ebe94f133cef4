#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "kernels/tables.h"

namespace headrace::testing {
namespace {

constexpr int64_t kTransferRows = 3;
// Elements from one row to the next. Those beyond the channels must be left alone.
constexpr int64_t kTransferPitch = 40;

DType dtype_of(Format format) {
  return std::array{DType::float32, DType::uint8, DType::uint16, DType::int32}[static_cast<size_t>(format)];
}

// Random rows in one format, with scales for each channel.
struct StoredRows {
  StoredRows(Numbers& numbers, Format format)
      : format(format),
        highest(format == Format::uint8    ? 255
                : format == Format::uint16 ? 65535
                                           : 1 << 28),
        zero_points(numbers.integers<int32_t>(kTransferPitch + kMaxLanes, 0, highest)),
        scales(numbers.reals(kTransferPitch + kMaxLanes, 2.0F / highest, 4.0F / highest)),
        biases(numbers.reals(kTransferPitch + kMaxLanes)),
        data(kTransferRows * pitch()) {
    for (const float scale : scales) inverse_scales.push_back(1 / scale);
    for (int64_t i = 0; i < kTransferRows * kTransferPitch; ++i) {
      set(i,
          format == Format::float32 ? numbers.real(-3, 3) : static_cast<double>(numbers.integer(0, highest)));
    }
  }

  int64_t element_bytes() const { return size_of(dtype_of(format)); }
  int64_t pitch() const { return kTransferPitch * element_bytes(); }
  void set(int64_t i, double value) {
    convert_elements(DType::float64, &value, dtype_of(format), &data[i * element_bytes()], 1);
  }
  bool has_biases() const { return format == Format::int32; }

  Source source() const {
    return {data.data(),        pitch(),       format,
            zero_points.data(), scales.data(), has_biases() ? biases.data() : nullptr};
  }
  Sink sink() { return {data.data(), pitch(), format, zero_points.data(), inverse_scales.data()}; }

  float real(int64_t i) const {
    double value = 0;
    convert_elements(dtype_of(format), &data[i * element_bytes()], DType::float64, &value, 1);
    if (format == Format::float32) return static_cast<float>(value);
    const int64_t c = i % kTransferPitch;
    return std::fma(static_cast<float>(value - zero_points[c]), scales[c], has_biases() ? biases[c] : 0);
  }
  void set_real(int64_t i, float real) {
    const int64_t c = i % kTransferPitch;
    const float code = std::nearbyint(std::fma(real, inverse_scales[c], static_cast<float>(zero_points[c])));
    set(i, format == Format::float32 ? real : std::clamp<float>(code, 0, highest));
  }

  Format format;
  int32_t highest;
  std::vector<int32_t> zero_points;
  std::vector<float> scales;
  std::vector<float> biases;
  std::vector<float> inverse_scales;
  std::vector<std::byte> data;
};

float fused_reference(const Kernels& scalar, const Transfer& job, float x) {
  if (job.activation == Fused::clip) return std::clamp(x, job.alpha, job.beta);
  if (job.activation == Fused::leaky_relu) return x < 0 ? x * job.alpha : x;
  if (job.activation == Fused::silu) scalar.apply(Math::silu, &x, nullptr, &x, 1, 0, 0);
  return x;
}

TEST_P(Table, TransferFollowsItsContractBetweenAllFormats) {
  const auto check = [&](Format from, Format to, Fused activation, int64_t channels, bool adds) {
    const StoredRows in(numbers, from);
    const StoredRows addend(numbers, to);
    StoredRows out(numbers, to);
    StoredRows expected = out;
    const Transfer job = {kTransferRows,
                          channels,
                          in.source(),
                          out.sink(),
                          activation,
                          -0.5F,
                          1.5F,
                          adds ? addend.source() : Source{},
                          -1,
                          2};
    for (int64_t i = 0; i < kTransferRows * kTransferPitch; ++i) {
      if (i % kTransferPitch >= channels) continue;
      const float real = fused_reference(scalar(), job, in.real(i));
      expected.set_real(i, adds ? std::clamp(real + addend.real(i), job.lowest, job.highest) : real);
    }
    kernels().transfer(job);
    return out.data == expected.data;
  };
  for (const Format from : {Format::float32, Format::uint8, Format::uint16, Format::int32}) {
    for (const Format to : {Format::float32, Format::uint8, Format::uint16}) {
      for (const Fused activation : {Fused::none, Fused::clip, Fused::leaky_relu, Fused::silu}) {
        for (const int64_t channels : {1, 16, 37}) {
          EXPECT_TRUE(check(from, to, activation, channels, false) &&
                      check(from, to, activation, channels, true))
              << to_string(dtype_of(from)) << " to " << to_string(dtype_of(to)) << ", activation "
              << static_cast<int>(activation) << ", " << channels << " channels";
        }
      }
    }
  }
}

template <class Code>
std::vector<int> codes_for(const Kernels& kernels, const std::vector<float>& reals) {
  const std::vector<int32_t> zero_points(kMaxLanes, 10);
  const std::vector<float> inverse_scales(kMaxLanes, 1);
  std::vector<Code> codes(reals.size());
  const Format format = sizeof(Code) == 1 ? Format::uint8 : Format::uint16;
  kernels.transfer({1,
                    std::ssize(reals),
                    {bytes_of(reals)},
                    {bytes_of(codes), 0, format, zero_points.data(), inverse_scales.data(), true}});
  return {codes.begin(), codes.end()};
}

TEST_P(Table, TransferRoundsTiesToEven) {
  EXPECT_THAT(codes_for<uint8_t>(kernels(), {0.5F, 1.5F, 2.5F, -0.5F, -1.5F, 0.501F, 244.5F}),
              ::testing::ElementsAre(10, 12, 12, 10, 8, 11, 254));
}

TEST_P(Table, TransferSaturatesAndTakesNanToZero) {
  const std::vector<float> reals = {-11, 246, 40000, 65526, 1e20F, -1e20F, INFINITY, -INFINITY, NAN};
  EXPECT_THAT(codes_for<uint8_t>(kernels(), reals),
              ::testing::ElementsAre(0, 255, 255, 255, 255, 0, 255, 0, 0));
  EXPECT_THAT(codes_for<uint16_t>(kernels(), reals),
              ::testing::ElementsAre(0, 256, 40010, 65535, 65535, 0, 65535, 0, 0));
}

}  // namespace
}  // namespace headrace::testing
