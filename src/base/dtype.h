// Element types, and conversion between them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/fields.h"

namespace headrace {

HEADRACE_ENUM(DType, float32, float16, bfloat16, float64, int8, uint8, int16, uint16, int32, uint32, int64,
              uint64, bool_)

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

float to_float(Float16 value);
float to_float(BFloat16 value);
// Both round to nearest, ties to even.
Float16 to_float16(float value);
BFloat16 to_bfloat16(float value);

// Calls `visit(T{})` with the C++ type of `dtype`.
template <class Visit>
constexpr decltype(auto) visit_dtype(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::float16: return visit(Float16{});
    case DType::bfloat16: return visit(BFloat16{});
    case DType::float64: return visit(double{});
    case DType::int8: return visit(int8_t{});
    case DType::uint8: return visit(uint8_t{});
    case DType::int16: return visit(int16_t{});
    case DType::uint16: return visit(uint16_t{});
    case DType::int32: return visit(int32_t{});
    case DType::uint32: return visit(uint32_t{});
    case DType::int64: return visit(int64_t{});
    case DType::uint64: return visit(uint64_t{});
    case DType::bool_: return visit(bool{});
    case DType::float32: break;
  }
  return visit(float{});
}

template <class T>
inline constexpr DType kDTypeOf = [] {
  size_t index = 0;
  while (!visit_dtype(static_cast<DType>(index), [](auto zero) { return std::is_same_v<decltype(zero), T>; }))
    ++index;
  return static_cast<DType>(index);
}();

constexpr int64_t size_of(DType dtype) {
  return visit_dtype(dtype, [](auto zero) { return static_cast<int64_t>(sizeof zero); });
}

constexpr bool is_float(DType dtype) { return dtype <= DType::float64; }

// Converts `count` elements as a C++ cast would, except that a float beyond int64 saturates there first,
// and NaN gives 0.
void convert_elements(DType from, const void* source, DType to, void* destination, int64_t count);

}  // namespace headrace
