#include "base/tensor.h"

#include <cstring>

namespace headrace {

Tensor::Tensor(DType dtype, const Shape& shape, Bytes bytes)
    : dtype_(dtype), shape_(shape), bytes_(std::move(bytes)) {
  ensure(shape.is_fixed() && bytes_.size() == shape.elements() * size_of(dtype), bytes_.size(),
         " bytes for a tensor of ", dtype, shape);
  if (reinterpret_cast<uintptr_t>(bytes_.data()) % size_of(dtype) != 0) {
    *this = build(dtype, shape, [&](std::byte* data) { std::memcpy(data, bytes_.data(), bytes_.size()); });
  }
}

Tensor Tensor::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  return build(dtype, shape_,
               [&](std::byte* data) { convert_elements(dtype_, bytes_.data(), dtype, data, size()); });
}

Tensor Tensor::slice(int64_t first, int64_t count) const {
  const int64_t entry_bytes = shape_.elements(1, shape_.rank()) * size_of(dtype_);
  return {dtype_, shape_.with(0, count), bytes_.slice(first * entry_bytes, count * entry_bytes)};
}

bool Tensor::operator==(const Tensor& other) const {
  return dtype_ == other.dtype_ && shape_ == other.shape_ && bytes_.text() == other.bytes_.text();
}

}  // namespace headrace
