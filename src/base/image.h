#pragma once

#include <cstdint>
#include <vector>

namespace headrace {

// 8-bit RGB, rows top to bottom with no gaps.
struct Image {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> pixels;
};

}  // namespace headrace
