#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace headrace {

inline constexpr int kMaxRank = 10;
// The most elements that one tensor may have. Byte counts derived from it cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

// One axis of a type: fixed, or with an extent known only at run time, up to a bound or without one.
struct Dim {
  static constexpr int64_t kNoBound = -1;

  int64_t size = 1;  // the extent if fixed, otherwise the bound
  bool fixed = true;

  constexpr Dim() = default;
  constexpr Dim(int64_t extent) : size(extent) {}
  static constexpr Dim up_to(int64_t bound) {
    Dim dim(bound);
    dim.fixed = false;
    return dim;
  }
  static constexpr Dim unbounded() { return up_to(kNoBound); }

  constexpr bool bounded() const { return size != kNoBound; }
  constexpr bool admits(int64_t extent) const {
    return fixed ? extent == size : !bounded() || extent <= size;
  }
  bool operator==(const Dim&) const = default;
};

// The dimensions of a type or of a tensor. A tensor's are all fixed. Copying one never allocates.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) : Shape(std::span(sizes.begin(), sizes.size())) {}
  explicit Shape(std::span<const int64_t> sizes);

  int rank() const { return rank_; }
  // The extent of a fixed axis, or the bound of another. A negative axis counts from the end.
  int64_t operator[](int axis) const { return sizes_[axis < 0 ? axis + rank_ : axis]; }
  Dim dim(int axis) const;
  std::span<const int64_t> sizes() const { return {sizes_.data(), static_cast<size_t>(rank_)}; }
  std::vector<int64_t> to_vector() const { return {sizes_.begin(), sizes_.begin() + rank_}; }

  // Both throw Error for a negative size, and push_back for too many axes.
  void push_back(Dim dim);
  void set(int axis, Dim dim);
  Shape with(int axis, Dim dim) const;
  // Axes [first, last).
  Shape slice(int first, int last) const;
  Shape followed_by(const Shape& inner) const;

  bool is_fixed() const { return varying_ == 0; }
  bool is_bounded() const;
  // Whether a tensor of shape `actual` has this type.
  bool admits(const Shape& actual) const;

  // The product of the sizes, which must be bounded. Throws Error beyond kMaxElements.
  int64_t elements() const { return elements(0, rank_); }
  int64_t elements(int first, int last) const;
  // The engine sees every tensor as rows of channels: the last axis, and all the others.
  int64_t channels() const { return rank_ == 0 ? 1 : sizes_[rank_ - 1]; }
  int64_t rows() const { return rank_ == 0 ? 1 : elements(0, rank_ - 1); }

  bool operator==(const Shape&) const = default;

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  uint32_t varying_ = 0;  // a bit for each axis that is not fixed
  int rank_ = 0;
};

// "[1,<=300,?]": fixed, bounded and unbounded.
std::string to_string(const Shape& shape);

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

}  // namespace headrace
