// One decoder for each image format. All throw Malformed.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/image.h"

namespace headrace::io {

Image decode_jpeg(std::string_view file);
Image decode_png(std::string_view file);
Image decode_bmp(std::string_view file);
Image decode_webp(std::string_view file);

std::string encode_jpeg(const Image& image);
std::string encode_png(const Image& image);

// A black image for a decoder to fill, unless the size is beyond reason for a file of `file_size` bytes.
Image blank_image(int64_t width, int64_t height, size_t file_size);

// Turns and mirrors an image as its EXIF block says. An empty or damaged block leaves it as it is.
Image upright(Image image, std::string_view exif);

// Comes before the EXIF block in a JPEG file, and by mistake in some others.
inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

inline uint8_t* pixel_at(Image& image, int64_t x, int64_t y) {
  return image.pixels.data() + (y * image.width + x) * 3;
}

}  // namespace headrace::io
