#pragma once

#include <span>
#include <string>

#include "base/image.h"

namespace headrace {

// In the image's pixels. Boxes with the same `colour`, such as a class index, look alike.
struct LabelledBox {
  float x0, y0, x1, y1;
  std::string label;
  int colour;
};

// Outlines each box and tags it with its label, in strokes and letters sized to the image. Earlier boxes end
// up on top, so list the best first. Boxes and tags are kept inside the image.
void draw_boxes(Image& image, std::span<const LabelledBox> boxes);

}  // namespace headrace
