// What the tests of several formats share.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/file.h"
#include "base/image.h"
#include "io/image_file.h"
#include "support/temp_dir.h"

namespace headrace::testing {

inline std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += digits[i] == ' ' ? 1 : 2) {
    if (digits[i] != ' ')
      bytes += static_cast<char>(std::stoi(std::string(digits.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

// Smooth enough for JPEG, and different in each direction and channel.
inline Image gradient(int width, int height) {
  Image image{width, height};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      for (const int value : {255 * x / width, 255 * y / height, 90}) image.pixels.push_back(value);
    }
  }
  return image;
}

// Reads `bytes` from a file whose name gives no hint of the format.
inline Image image_from(std::string_view bytes) {
  const TempDir folder;
  write_file(folder / "sample", bytes);
  return read_image(folder / "sample");
}

// Calls `parse` with each byte of `file` changed in turn. It may succeed, or throw an Error with `code`.
template <class Parse>
void damage_each_byte(const std::string& file, std::string_view code, Parse parse) {
  for (size_t i = 0; i < file.size(); ++i) {
    std::string damaged = file;
    damaged[i] = static_cast<char>(~damaged[i]);
    try {
      parse(damaged);
    } catch (const Error& error) {
      if (error.code() != code) throw;
    }
  }
}

}  // namespace headrace::testing
