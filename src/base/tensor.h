#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/shape.h"

namespace headrace {

// A dense, row-major, immutable array. Copies share their memory, which may be a view of a mapped file:
// weights stay in their stored type, and unread, until someone asks for their values.
class Tensor {
 public:
  Tensor() : shape_{0} {}
  // Shares `bytes`, which must be exactly the right size, unless they are misaligned and must be copied.
  Tensor(DType dtype, const Shape& shape, Bytes bytes);

  // A new tensor: `fill(std::byte*)` gets zeroed memory and is the only writer it will ever have.
  template <class Fill>
  static Tensor build(DType dtype, const Shape& shape, Fill fill) {
    auto buffer = std::make_shared<Buffer>(shape.elements() * size_of(dtype));
    fill(buffer->data());
    return {dtype, shape, Bytes(buffer, buffer->data(), buffer->size())};
  }
  static Tensor zeros(DType dtype, const Shape& shape) {
    return build(dtype, shape, [](std::byte*) {});
  }
  template <class T>
  static Tensor of(const Shape& shape, std::vector<T> values) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    return {kDTypeOf<T>, shape, Bytes(owner, owner->data(), owner->size() * sizeof(T))};
  }
  // Rank 1.
  template <class T>
  static Tensor of(std::vector<T> values) {
    const Shape shape{static_cast<int64_t>(values.size())};
    return of(shape, std::move(values));
  }
  template <class T>
  static Tensor scalar(T value) {
    return build(kDTypeOf<T>, {}, [&](std::byte* data) { *reinterpret_cast<T*>(data) = value; });
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return shape_.elements(); }
  const Bytes& bytes() const { return bytes_; }

  // The elements in place. T must be the stored type.
  template <class T>
  std::span<const T> values() const {
    ensure(dtype_ == kDTypeOf<T>, "reading ", dtype_, " as ", kDTypeOf<T>);
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  // The elements, converted.
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<T> converted(size());
    convert_elements(dtype_, bytes_.data(), kDTypeOf<T>, converted.data(), size());
    return converted;
  }

  // These share memory, except a cast to another type.
  Tensor cast(DType dtype) const;
  Tensor reshaped(const Shape& shape) const { return {dtype_, shape, bytes_}; }
  // Entries [first, first + count) of axis 0.
  Tensor slice(int64_t first, int64_t count) const;

  // The same type, shape and bits.
  bool operator==(const Tensor& other) const;

 private:
  DType dtype_ = DType::float32;
  Shape shape_;
  Bytes bytes_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace headrace
