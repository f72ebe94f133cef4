// A small proportional font for labels.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace headrace::io {

// A line of text as a grid of dots. Capitals fill the top seven rows, and tails hang below.
class DotText {
 public:
  static constexpr int kHeight = 9;

  // A character that is not printable ASCII becomes one `?`, however many bytes of UTF-8 it takes.
  explicit DotText(std::string_view text);

  int width() const { return static_cast<int>(columns_.size()); }

  // How much of the pixel (x, y) is inked, from 0 to 1, when dots lie `scale` pixels apart. Strokes join
  // neighbouring dots, so large letters are smooth.
  float coverage(int x, int y, int scale) const;

 private:
  bool has_dot(int column, int row) const;

  std::vector<uint16_t> columns_;  // a bit for each row
};

}  // namespace headrace::io
