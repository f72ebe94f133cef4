#pragma once

#include <cstring>

#include "program/mapping.h"

namespace headrace {

// The latest `depth` rows of a region of a tensor, each dense. With all its rows and columns, it is the
// tensor.
struct Ring {
  std::byte* data = nullptr;
  int64_t depth = 0;
  Region region;
  int64_t element_bytes = 0;

  int64_t pixel_bytes() const { return region.channels.count * element_bytes; }
  int64_t row_bytes() const { return region.size() * element_bytes; }
  std::byte* row(int64_t index) const { return data + index % depth * row_bytes(); }
  std::byte* corner(int64_t index, const Region& part) const {
    return row(index) + (part.columns.first - region.columns.first) * pixel_bytes() +
           (part.channels.first - region.channels.first) * element_bytes;
  }
};

// Copies a part of one row. Both rings must hold that part.
inline void copy_part(const Ring& from, const Ring& to, int64_t row, const Region& part) {
  const std::byte* in = from.corner(row, part);
  std::byte* out = to.corner(row, part);
  const int64_t bytes = part.channels.count * from.element_bytes;
  if (bytes == from.pixel_bytes() && bytes == to.pixel_bytes()) {
    std::memcpy(out, in, part.columns.count * bytes);
    return;
  }
  for (int64_t column = 0; column < part.columns.count; ++column)
    std::memcpy(out + column * to.pixel_bytes(), in + column * from.pixel_bytes(), bytes);
}

}  // namespace headrace
