#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace headrace {
namespace {

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class To, class From>
To convert_one(From value) {
  if constexpr (kIsHalf<From>) {
    return convert_one<To>(to_float(value));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return to_float16(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return to_bfloat16(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    constexpr From kLimit = 0x1p63;
    if (value >= kLimit) return static_cast<To>(std::numeric_limits<int64_t>::max());
    if (value <= -kLimit) return static_cast<To>(std::numeric_limits<int64_t>::min());
    return std::isnan(value) ? 0 : static_cast<To>(static_cast<int64_t>(value));
  } else {
    return static_cast<To>(value);
  }
}

// Every conversion goes through a type wide enough for its source, which keeps the number of loops linear.
template <class Wide>
void convert_through(DType from, const std::byte* source, DType to, std::byte* destination, int64_t count) {
  constexpr int64_t kBlock = 256;
  std::array<Wide, kBlock> wide;
  for (int64_t start = 0; start < count; start += kBlock) {
    const int64_t length = std::min(kBlock, count - start);
    // Bytes from a file need not be valid bools.
    visit_dtype(from == DType::bool_ ? DType::uint8 : from, [&]<class From>(From) {
      const From* in = reinterpret_cast<const From*>(source) + start;
      for (int64_t i = 0; i < length; ++i) wide[i] = convert_one<Wide>(in[i]);
    });
    visit_dtype(to, [&]<class To>(To) {
      To* out = reinterpret_cast<To*>(destination) + start;
      for (int64_t i = 0; i < length; ++i) out[i] = convert_one<To>(wide[i]);
    });
  }
}

}  // namespace

float to_float(Float16 value) {
  const uint32_t sign = (value.bits & 0x8000U) << 16U;
  const uint32_t magnitude = (value.bits & 0x7fffU) << 13U;
  if (magnitude >= 0x0f800000U) return std::bit_cast<float>(sign | magnitude | 0x7f800000U);
  // Multiplying corrects the exponent's bias, and normalises subnormals on the way.
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F));
}

float to_float(BFloat16 value) { return std::bit_cast<float>(uint32_t{value.bits} << 16U); }

Float16 to_float16(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16U & 0x8000U;
  const float magnitude = std::fabs(value);
  uint32_t bits = 0x7c00;
  if (std::isnan(value)) {
    bits = 0x7e00;
  } else if (magnitude < 0x1p-14F) {
    // At 0.5 a float's last place is 2^-24, a half's subnormal step, so the addition does the rounding.
    bits = std::bit_cast<uint32_t>(magnitude + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  } else if (magnitude < 65520.0F) {
    const uint32_t rebiased = std::bit_cast<uint32_t>(magnitude) - (112U << 23U);
    bits = (rebiased + 0xfffU + (rebiased >> 13U & 1U)) >> 13U;
  }
  return {static_cast<uint16_t>(sign | bits)};
}

BFloat16 to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) return {static_cast<uint16_t>(bits >> 16U | 0x40U)};
  return {static_cast<uint16_t>((bits + 0x7fffU + (bits >> 16U & 1U)) >> 16U)};
}

void convert_elements(DType from, const void* source, DType to, void* destination, int64_t count) {
  if (count == 0) return;
  const auto* in = static_cast<const std::byte*>(source);
  auto* out = static_cast<std::byte*>(destination);
  if (from == to) {
    std::memcpy(out, in, count * size_of(from));
  } else if (from == DType::float64 || (from == DType::uint64 && is_float(to))) {
    convert_through<double>(from, in, to, out, count);
  } else if (is_float(from)) {
    convert_through<float>(from, in, to, out, count);
  } else {
    convert_through<int64_t>(from, in, to, out, count);
  }
}

}  // namespace headrace
