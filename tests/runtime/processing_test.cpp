// From images to inputs, and from outputs to boxes.
#include <cmath>

#include "runtime/harness.h"
#include "runtime/postprocess.h"

namespace headrace::testing {
namespace {

Image grey_image(int width, int height, const std::vector<uint8_t>& levels) {
  Image image = {width, height};
  for (const uint8_t level : levels) image.pixels.insert(image.pixels.end(), 3, level);
  return image;
}

PreparedImage prepare_grey(const Image& image, ResizeMode mode, int64_t width, int64_t height) {
  return prepare_image(image, {.resize_mode = mode, .mean = {0}, .std = {1}},
                       {DType::float32, {1, 1, height, width}});
}

std::vector<int> grey_levels(const Image& image, ResizeMode mode, int64_t width, int64_t height) {
  return prepare_grey(image, mode, width, height).input.to_vector<int>();
}

std::vector<float> corners_of(const Box& box) { return {box.x0, box.y0, box.x1, box.y1}; }

TEST(Preprocess, NormalizesInTheModelsOrderAndLayout) {
  const Image image = {2, 1, {10, 20, 30, 50, 60, 70}};
  Preprocessing how = {.mean = {10, 0, 2}, .std = {1, 2, 4}};
  EXPECT_THAT(prepare_image(image, how, {DType::float32, {1, 3, 1, 2}}).input.to_vector<float>(),
              ElementsAre(0, 40, 10, 30, 7, 17));
  how.bgr = how.channels_last = true;
  EXPECT_THAT(prepare_image(image, how, {DType::float32, {1, 1, 2, 3}}).input.to_vector<float>(),
              ElementsAre(20, 10, 2, 60, 30, 12));
}

TEST(Preprocess, FillsABatchOfBytesWithLuma) {
  const Tensor input =
      prepare_image(Image{1, 1, {255, 0, 0}}, {.mean = {0}, .std = {1}}, {DType::uint8, {2, 1, 1, 1}}).input;
  EXPECT_TRUE(input == Tensor::of<uint8_t>({2, 1, 1, 1}, {76, 76}));
}

TEST(Preprocess, StretchesBilinearlyBetweenPixelCentres) {
  EXPECT_THAT(grey_levels(grey_image(2, 1, {0, 100}), ResizeMode::stretch, 4, 1),
              ElementsAre(0, 25, 75, 100));
  EXPECT_THAT(grey_levels(grey_image(1, 4, {0, 11, 100, 200}), ResizeMode::stretch, 1, 2),
              ElementsAre(6, 150));
}

TEST(Preprocess, LetterboxesOnGrey) {
  const Image wide = grey_image(2, 1, {1, 2});
  EXPECT_THAT(grey_levels(wide, ResizeMode::letterbox, 2, 4),
              ElementsAre(114, 114, 1, 2, 114, 114, 114, 114));
  EXPECT_THAT(grey_levels(wide, ResizeMode::letterbox_corner, 2, 2), ElementsAre(1, 2, 114, 114));
  EXPECT_THAT(grey_levels(grey_image(1, 1, {9}), ResizeMode::letterbox, 3, 1), ElementsAre(114, 9, 114));
}

TEST(Preprocess, KeepsALineOfAVeryThinImage) {
  EXPECT_THAT(grey_levels(grey_image(1, 500, std::vector<uint8_t>(500, 9)), ResizeMode::letterbox, 3, 1),
              ElementsAre(114, 9, 114));
}

TEST(Preprocess, CropsTheMiddleAndFiltersAsItShrinks) {
  EXPECT_THAT(grey_levels(grey_image(4, 1, {1, 2, 3, 4}), ResizeMode::crop, 2, 1), ElementsAre(2, 3));
  // Plain bilinear sampling would see only the dark middle pixel. The weights are 2/7, 3/7 and 2/7.
  EXPECT_THAT(grey_levels(grey_image(3, 3, {70, 0, 70, 70, 0, 70, 70, 0, 70}), ResizeMode::crop, 1, 1),
              ElementsAre(40));
}

TEST(Framing, TakesBoxesBackToTheImageAndClipsThem) {
  const Image image = grey_image(40, 20, std::vector<uint8_t>(800));
  const Framing boxed = prepare_grey(image, ResizeMode::letterbox, 20, 20).framing;
  EXPECT_THAT(corners_of(boxed.to_image({2, 6, 10, 14})), ElementsAre(4, 2, 20, 18));
  EXPECT_THAT(corners_of(boxed.to_image({-5, 0, 25, 20})), ElementsAre(0, 0, 40, 20));
  EXPECT_THAT(corners_of(prepare_grey(image, ResizeMode::crop, 10, 10).framing.to_image({0, 0, 10, 10})),
              ElementsAre(10, 0, 30, 20));
}

TEST(Boxes, OverlapByTheirSharedArea) {
  EXPECT_EQ(intersection_over_union({0, 0, 3, 1}, {1, 0, 4, 1}), 0.5F);
  EXPECT_EQ(intersection_over_union({0, 0, 1, 1}, {2, 2, 3, 3}), 0);
  EXPECT_EQ(intersection_over_union({1, 1, 1, 1}, {1, 1, 1, 1}), 0);
}

// The image is twice the size of the input.
std::vector<std::string> detections_in(const Tensor& output, const Postprocessing& how) {
  const View view = View::of(output);
  std::vector<std::string> texts;
  for (const Detection& found : detect(how, {&view, 1}, {200, 200, 100, 100})) {
    texts.push_back(
        cat("class ", found.class_index, " at ", join(corners_of(found.box), " "), ": ", found.score));
  }
  return texts;
}

Postprocessing yolov8_head(int64_t classes, int64_t anchors) {
  const Field rows = {0, 0, 1, anchors};
  return {.head = Head::yolov8,
          .classes = classes,
          .groups = {{.count = anchors, .box = rows, .scores = rows.from(4)}}};
}

TEST(Yolov8, DecodesThresholdsAndSuppressesWithinEachClass) {
  // Anchors 0 and 1 nearly coincide, and 3 is below the threshold.
  const Tensor output = Tensor::of<float>({1, 6, 4}, {20,     21,    60,     80,     // x
                                                      20,     20,    50,     80,     // y
                                                      20,     20,    10,     10,     // width
                                                      10,     10,    20,     10,     // height
                                                      0.5F,   0.75F, 0.375F, 0.25F,  // class 0
                                                      0.625F, 0,     0,      NAN});  // class 1
  Postprocessing how = yolov8_head(2, 4);
  const auto expected = ElementsAre("class 0 at 22 30 62 50: 0.75", "class 1 at 20 30 60 50: 0.625",
                                    "class 0 at 110 80 130 120: 0.375");
  EXPECT_THAT(detections_in(output, how), expected);
  EXPECT_THAT(detections_in(output.cast(DType::float16), how), expected);
  how.iou_threshold = 0.95F;
  EXPECT_EQ(detections_in(output, how).size(), 4);
  how.max_detections = 1;
  EXPECT_THAT(detections_in(output, how), ElementsAre("class 0 at 22 30 62 50: 0.75"));
}

TEST(Yolov8, KeepsTheBestOfVeryManyCandidates) {
  const Tensor output = tabulate({1, 5, 40000}, [](const Index& at) { return at[1] < 4 ? 10 : at[2]; });
  EXPECT_THAT(detections_in(output, yolov8_head(1, 40000)), ElementsAre("class 0 at 10 10 30 30: 39999"));
}

TEST(Yolov8, RefusesOtherOutputs) {
  EXPECT_THAT([] { detections_in(counting({1, 5, 3}), yolov8_head(2, 3)); },
              fails_with("postprocess", "no yolov8 head of 2 classes"));
  Postprocessing backwards = yolov8_head(1, 3);
  backwards.groups[0].box.value_step = INT64_MIN;
  EXPECT_THAT([&] { detections_in(counting({1, 5, 3}), backwards); },
              fails_with("postprocess", "no yolov8 head"));
  EXPECT_THAT([] { detections_in(counting({1, 5, 3}), {}); }, fails_with("postprocess", "no detector"));
}

}  // namespace
}  // namespace headrace::testing
