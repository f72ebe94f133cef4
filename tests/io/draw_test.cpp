#include "io/draw.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <set>

namespace headrace::testing {
namespace {

Image drawn_on_black(const std::vector<LabelledBox>& boxes, int width = 300, int height = 200) {
  Image image{width, height, std::vector<uint8_t>(3 * width * height)};
  draw_boxes(image, boxes);
  return image;
}

int colour_at(const Image& image, int x, int y) {
  const uint8_t* pixel = &image.pixels[3 * (y * image.width + x)];
  return pixel[0] << 16U | pixel[1] << 8U | pixel[2];
}

std::vector<uint8_t> tag_pixels(const std::string& label) {
  return drawn_on_black({{0, 0, 40, 20, label, 0}}, 40, 20).pixels;
}

TEST(DrawBoxes, OutlinesTheBoxAndTagsItAbove) {
  const Image image = drawn_on_black({{50, 60, 150, 160, "cat", 0}});
  EXPECT_NE(colour_at(image, 50, 100), 0);
  EXPECT_EQ(colour_at(image, 149, 159), colour_at(image, 50, 100));
  EXPECT_EQ(colour_at(image, 50, 55), colour_at(image, 50, 100));
  EXPECT_EQ(colour_at(image, 49, 100) + colour_at(image, 100, 100) + colour_at(image, 150, 160), 0);
}

TEST(DrawBoxes, MovesATagInsideTheImage) {
  const Image image = drawn_on_black({{295, -20, 400, 100, "traffic light", 0}});
  EXPECT_NE(colour_at(image, 260, 0), 0);
  EXPECT_NE(colour_at(image, 299, 50), 0);
}

TEST(DrawBoxes, PutsEarlierBoxesOnTop) {
  const LabelledBox best{50, 60, 150, 160, "a", 1};
  const LabelledBox other{50, 60, 150, 160, "a", -2};
  EXPECT_TRUE(drawn_on_black({best, other}).pixels == drawn_on_black({best}).pixels);
  EXPECT_FALSE(drawn_on_black({other}).pixels == drawn_on_black({best}).pixels);
}

TEST(DrawBoxes, PassesOverBoxesThatCannotBeSeen) {
  const Image image =
      drawn_on_black({{NAN, 0, 9, 9, "a", 0}, {400, 0, 500, 9, "a", 0}, {9, 9, 0, 0, "a", 0}});
  EXPECT_TRUE(image.pixels == drawn_on_black({}).pixels);
}

TEST(DrawBoxes, HasAGlyphForEachPrintableCharacter) {
  std::set<std::vector<uint8_t>> tags;
  for (char character = ' '; character <= '~'; ++character) tags.insert(tag_pixels({character}));
  EXPECT_EQ(tags.size(), 95);
  EXPECT_TRUE(tag_pixels("é猫\n") == tag_pixels("???"));
}

RC_GTEST_PROP(DrawBoxes, TakesAnyBoxOnAnyImage, (float x, float y, const std::string& label, int colour)) {
  const int width = *rc::gen::inRange(0, 30);
  const int height = *rc::gen::inRange(0, 30);
  const Image image = drawn_on_black({{x, y, INFINITY, INFINITY, label, colour}}, width, height);
  if (!image.pixels.empty() && x <= width && y <= height)
    RC_ASSERT(colour_at(image, width - 1, height - 1) != 0);
}

}  // namespace
}  // namespace headrace::testing
