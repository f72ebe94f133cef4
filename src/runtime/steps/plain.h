// Host ops on plain tensors of any type. They compute in 64 bits, which hold every value exactly.
#pragma once

#include <concepts>

#include "runtime/view.h"

namespace headrace {

// Calls `visit(Wide{})` with the type to compute in.
template <class Visit>
void visit_wide(DType dtype, Visit visit) {
  if (is_float(dtype)) {
    visit(double{});
  } else if (dtype == DType::uint64) {
    visit(uint64_t{});
  } else {
    visit(int64_t{});
  }
}

template <class Wide>
void widen(DType dtype, const std::byte* from, Wide* to, int64_t count) {
  convert_elements(dtype, from, kDTypeOf<Wide>, to, count);
}

template <class Wide>
void narrow(const Wide* from, DType dtype, std::byte* to, int64_t count) {
  convert_elements(kDTypeOf<Wide>, from, dtype, to, count);
}

// Signed overflow is undefined, and ONNX's integers wrap.
template <std::integral Wide>
Wide wrapping_add(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<uint64_t>(a) + b);
}
template <std::integral Wide>
Wide wrapping_multiply(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<uint64_t>(a) * b);
}
inline double wrapping_add(double a, double b) { return a + b; }
inline double wrapping_multiply(double a, double b) { return a * b; }

// A position along an axis, counted from the end if negative. Throws Error `index-range`.
inline int64_t checked_index(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent) [[unlikely]] {
    throw Error("index-range", cat("the index ", index, " is outside an axis of size ", extent),
                "check the values of the model's inputs");
  }
  return index < 0 ? index + extent : index;
}

// A shape as [outer, length, inner] around the axes [first, last).
struct AxisSplit {
  int64_t outer;
  int64_t length;
  int64_t inner;

  AxisSplit(const Shape& shape, int first, int last)
      : outer(shape.elements(0, first)),
        length(shape.elements(first, last)),
        inner(shape.elements(last, shape.rank())) {}
  AxisSplit(const Shape& shape, int axis) : AxisSplit(shape, axis, axis + 1) {}

  int64_t lines() const { return outer * inner; }
  // The flat position of element `index` of one of the lines along the axis.
  int64_t at(int64_t line, int64_t index) const {
    return (line / inner * length + index) * inner + line % inner;
  }
};

}  // namespace headrace
