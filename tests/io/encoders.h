// Image files in the variants that write_image does not make, from the formats' own libraries.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/image.h"

namespace headrace::testing {

// Grey, RGB or CMYK, by the number of samples for each pixel.
std::string jpeg_file(int width, int height, std::vector<uint8_t> samples, bool progressive = false);

struct PngLayout {
  enum Colour { grey = 0, rgb = 2, palette = 3, grey_alpha = 4, rgba = 6 };

  int width;
  int height;
  Colour colour;
  int bits = 8;
  bool interlaced = false;
  std::string exif;
};

// A palette has the colours (1, 2, 3), which is transparent, and (4, 5, 6).
std::string png_file(PngLayout layout, std::vector<uint8_t> rows);

std::string lossless_webp_file(const Image& image);

}  // namespace headrace::testing
