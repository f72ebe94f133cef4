#include "base/dtype.h"

#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "base/tensor.h"

namespace headrace {
namespace {

using ::testing::ElementsAre;

// A 16-bit float by its definition, sharing no bit tricks with the code under test.
struct HalfFormat {
  int fraction_bits;
  int bias;

  int infinity() const { return (2 * bias + 1) << fraction_bits; }
  // For `infinity()`, the power of two that would come next.
  double magnitude(int bits) const {
    const int exponent = bits >> fraction_bits;
    const double fraction = std::ldexp(bits % (1 << fraction_bits), -fraction_bits);
    return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  }
};

constexpr HalfFormat kFloat16Format{10, 15};
constexpr HalfFormat kBFloat16Format{7, 127};

template <class Half>
void expect_every_value_widens(HalfFormat format) {
  for (int bits = 0; bits <= 0xffff; ++bits) {
    const float value = to_float(Half{static_cast<uint16_t>(bits)});
    const int magnitude = bits & 0x7fff;
    ASSERT_EQ(std::signbit(value), bits >= 0x8000) << bits;
    ASSERT_EQ(std::isnan(value), magnitude > format.infinity()) << bits;
    ASSERT_EQ(std::isinf(value), magnitude == format.infinity()) << bits;
    ASSERT_TRUE(!std::isfinite(value) || std::fabs(value) == format.magnitude(magnitude)) << bits;
  }
}

// Every value, every midpoint, and the floats on either side of every midpoint.
template <class Half>
void expect_every_boundary_rounds(HalfFormat format, Half (*narrow)(float)) {
  for (int below = 0; below < format.infinity(); ++below) {
    const auto exact = static_cast<float>(format.magnitude(below));
    const auto middle =
        static_cast<float>(std::midpoint(format.magnitude(below), format.magnitude(below + 1)));
    for (const auto& [value, expected] : {std::pair{exact, below},
                                          {std::nextafter(middle, 0.0F), below},
                                          {middle, below + below % 2},
                                          {std::nextafter(middle, INFINITY), below + 1}}) {
      ASSERT_EQ(narrow(value).bits, expected) << value;
      ASSERT_EQ(narrow(-value).bits, expected + 0x8000) << value;
    }
  }
  EXPECT_EQ(narrow(INFINITY).bits, format.infinity());
  EXPECT_EQ(narrow(std::numeric_limits<float>::max()).bits, format.infinity());
  EXPECT_TRUE(std::isnan(to_float(narrow(NAN))));
  EXPECT_TRUE(std::isnan(to_float(narrow(std::numeric_limits<float>::signaling_NaN()))));
}

TEST(Float16, WidensEveryValue) { expect_every_value_widens<Float16>(kFloat16Format); }
TEST(BFloat16, WidensEveryValue) { expect_every_value_widens<BFloat16>(kBFloat16Format); }
TEST(Float16, RoundsToNearestEven) { expect_every_boundary_rounds(kFloat16Format, to_float16); }
TEST(BFloat16, RoundsToNearestEven) { expect_every_boundary_rounds(kBFloat16Format, to_bfloat16); }

TEST(DType, KnowsItsTypes) {
  EXPECT_EQ(kDTypeOf<uint16_t>, DType::uint16);
  EXPECT_EQ(kDTypeOf<bool>, DType::bool_);
  EXPECT_EQ(size_of(DType::bfloat16), 2);
  EXPECT_TRUE(is_float(DType::float64));
  EXPECT_FALSE(is_float(DType::int8));
}

TEST(ConvertElements, KeepsSmallIntegersBetweenAnyTwoTypes) {
  std::vector<int32_t> values(1000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i % 127;
  for (int from = 0; from < static_cast<int>(DType::bool_); ++from) {
    for (int to = 0; to < static_cast<int>(DType::bool_); ++to) {
      const Tensor converted = Tensor::of(values).cast(static_cast<DType>(from)).cast(static_cast<DType>(to));
      EXPECT_EQ(converted.to_vector<int32_t>(), values) << from << " to " << to;
    }
  }
}

TEST(ConvertElements, TruncatesAndSaturatesFloats) {
  EXPECT_THAT(Tensor::of<float>({-2.9F, 2.9F, NAN, 1e30F, -INFINITY}).to_vector<int64_t>(),
              ElementsAre(-2, 2, 0, INT64_MAX, INT64_MIN));
  EXPECT_THAT(Tensor::of<float>({0, 0.25F, -1}).cast(DType::bool_).to_vector<int32_t>(),
              ElementsAre(0, 1, 1));
}

TEST(ConvertElements, LosesNothingOnTheWay) {
  EXPECT_THAT(Tensor::of<int64_t>({INT64_MAX - 1, -1}).to_vector<uint64_t>(),
              ElementsAre(INT64_MAX - 1, UINT64_MAX));
  EXPECT_THAT(Tensor::of<uint64_t>({UINT64_MAX}).to_vector<double>(), ElementsAre(0x1p64));
  EXPECT_THAT(Tensor::of<double>({16777217}).to_vector<int32_t>(), ElementsAre(16777217));
}

}  // namespace
}  // namespace headrace
