#pragma once

#include "base/tensor.h"

namespace headrace {

// A tensor in the engine's memory: rows of contiguous channels, `pitch` bytes apart. A pitch wider than a
// row is what lets a slice or a part of a concatenation live inside the whole.
struct View {
  DType dtype = DType::float32;
  Shape shape;
  std::byte* data = nullptr;
  int64_t pitch = 0;

  // Inputs and constants are only ever read, though a View cannot say so.
  static View dense(DType dtype, const Shape& shape, const void* data) {
    return {dtype, shape, static_cast<std::byte*>(const_cast<void*>(data)),
            shape.channels() * size_of(dtype)};
  }
  static View of(const Tensor& tensor) {
    return dense(tensor.dtype(), tensor.shape(), tensor.bytes().data());
  }

  int64_t row_bytes() const { return shape.channels() * size_of(dtype); }
  bool is_dense() const { return pitch == row_bytes() || shape.rows() <= 1; }
  std::byte* row(int64_t index) const { return data + index * pitch; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }

  // Copies the elements out, densely.
  void copy_to(std::byte* destination) const;
  Tensor to_tensor() const;
};

}  // namespace headrace
