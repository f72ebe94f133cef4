#include "io/draw.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "io/codecs.h"
#include "io/font.h"

namespace headrace {
namespace {

using Rgb = std::array<uint8_t, 3>;

// Neighbours differ in hue and in lightness.
constexpr std::array<Rgb, 12> kBoxColours = {{
    {235, 52, 64},
    {36, 200, 110},
    {40, 110, 245},
    {255, 196, 30},
    {170, 70, 230},
    {30, 210, 225},
    {255, 140, 40},
    {225, 45, 155},
    {170, 225, 50},
    {0, 135, 135},
    {255, 165, 190},
    {150, 95, 50},
}};

Rgb box_colour(const LabelledBox& box) {
  return kBoxColours[static_cast<unsigned>(box.colour) % kBoxColours.size()];
}

Rgb legible_on(Rgb background) {
  const int luma = (299 * background[0] + 587 * background[1] + 114 * background[2]) / 1000;
  return luma > 135 ? Rgb{16, 16, 16} : Rgb{255, 255, 255};
}

// Columns [left, right) of rows [top, bottom).
struct PixelRect {
  int left, top, right, bottom;
};

// At least one pixel of the image, or nothing for a box that misses it or is not made of numbers.
std::optional<PixelRect> visible_part(const LabelledBox& box, const Image& image) {
  const bool visible = box.x0 <= box.x1 && box.y0 <= box.y1 && box.x1 >= 0 && box.y1 >= 0 &&
                       box.x0 <= image.width && box.y0 <= image.height;
  if (!visible || image.pixels.empty()) return std::nullopt;
  const auto snap = [](float edge, int low, int high) {
    return static_cast<int>(std::lround(std::clamp<double>(edge, low, high)));
  };
  const int left = snap(box.x0, 0, image.width - 1);
  const int top = snap(box.y0, 0, image.height - 1);
  return PixelRect{left, top, snap(box.x1, left + 1, image.width), snap(box.y1, top + 1, image.height)};
}

// Sets the pixels of `rect` that are in the image to `colour(x, y)`, counting from the corner of `rect`.
template <class Colour>
void paint_rect(Image& image, PixelRect rect, Colour colour) {
  for (int y = std::max(rect.top, 0); y < std::min(rect.bottom, image.height); ++y) {
    for (int x = std::max(rect.left, 0); x < std::min(rect.right, image.width); ++x)
      std::ranges::copy(colour(x - rect.left, y - rect.top), io::pixel_at(image, x, y));
  }
}

void draw_outline(Image& image, PixelRect box, Rgb colour, int stroke) {
  stroke = std::min({stroke, box.right - box.left, box.bottom - box.top});
  const auto solid = [&](int, int) { return colour; };
  paint_rect(image, {box.left, box.top, box.right, box.top + stroke}, solid);
  paint_rect(image, {box.left, box.bottom - stroke, box.right, box.bottom}, solid);
  paint_rect(image, {box.left, box.top, box.left + stroke, box.bottom}, solid);
  paint_rect(image, {box.right - stroke, box.top, box.right, box.bottom}, solid);
}

// The tag stands on the box's top left corner, or hangs inside it where there is no room above.
void draw_tag(Image& image, PixelRect box, const io::DotText& text, Rgb colour, int scale) {
  const int margin = 2 * scale;
  const int width = text.width() * scale + 2 * margin;
  const int height = io::DotText::kHeight * scale + margin + scale / 2;
  const int left = std::max(0, std::min(box.left, image.width - width));
  const int top =
      box.top >= height ? box.top - height : std::max(0, std::min(box.top, image.height - height));
  const Rgb ink = legible_on(colour);
  paint_rect(image, {left, top, left + width, top + height}, [&](int x, int y) {
    const float coverage = text.coverage(x - margin, y - margin, scale);
    Rgb blend;
    for (int c = 0; c < 3; ++c) blend[c] = std::lround(colour[c] + coverage * (ink[c] - colour[c]));
    return blend;
  });
}

}  // namespace

void draw_boxes(Image& image, std::span<const LabelledBox> boxes) {
  const int mean_side = (image.width + image.height) / 2;
  const int scale = 1 + mean_side / 500;
  const int stroke = mean_side < 200 ? 1 : 2 + mean_side / 700;
  // Tags go on last, so that no outline crosses one.
  for (auto box = boxes.rbegin(); box != boxes.rend(); ++box) {
    if (const auto rect = visible_part(*box, image)) draw_outline(image, *rect, box_colour(*box), stroke);
  }
  for (auto box = boxes.rbegin(); box != boxes.rend(); ++box) {
    const auto rect = visible_part(*box, image);
    if (rect && !box->label.empty()) draw_tag(image, *rect, io::DotText(box->label), box_colour(*box), scale);
  }
}

}  // namespace headrace
