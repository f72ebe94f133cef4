// Image files as people have them. Every function here is thread-safe and prints nothing.
#pragma once

#include <string>

#include "base/bytes.h"
#include "base/image.h"

namespace headrace {

// Whether the bytes begin as a JPEG, PNG, BMP or WebP file does. The rest may still be damaged.
bool is_image(const Bytes& file);

// The pixels that OpenCV's `imread` gives, in RGB order: upright by the EXIF orientation, with alpha dropped
// and 16 bits cut to 8. Throws Error `image-read` if the file is damaged, truncated or not an image.
Image read_image(const std::string& path);

// JPEG or PNG, by the extension. Throws Error `image-write` for another.
void write_image(const std::string& path, const Image& image);

// Throws what write_image would for this extension, so that it is found before the long work.
void check_image_path(const std::string& path);

}  // namespace headrace
