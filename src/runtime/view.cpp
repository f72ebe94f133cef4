#include "runtime/view.h"

#include <cstring>

namespace headrace {

void View::copy_to(std::byte* destination) const {
  const int64_t bytes = row_bytes();
  if (shape.elements() == 0) return;
  if (is_dense()) {
    std::memcpy(destination, data, shape.rows() * bytes);
    return;
  }
  for (int64_t index = 0, rows = shape.rows(); index < rows; ++index)
    std::memcpy(destination + index * bytes, row(index), bytes);
}

Tensor View::to_tensor() const {
  return Tensor::build(dtype, shape, [this](std::byte* destination) { copy_to(destination); });
}

}  // namespace headrace
