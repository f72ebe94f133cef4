// What a program does before its first layer and after its last, when it is given images.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace headrace {

// `letterbox` keeps the aspect ratio and centres the image on grey; `letterbox_corner` puts it top left.
// `crop` scales the shorter side to fit and takes the middle.
HEADRACE_ENUM(ResizeMode, letterbox, stretch, crop, letterbox_corner)

// A pixel value p, in 0..255, reaches the model as (p - mean) / std.
struct Preprocessing {
  ResizeMode resize_mode = ResizeMode::stretch;
  bool bgr = false;
  std::vector<float> mean;  // in the model's channel order; one for each channel
  std::vector<float> std;
  bool channels_last = false;
  int pad_value = 114;
  HEADRACE_FIELDS(resize_mode, bgr, mean, std, channels_last, pad_value)
};

// The families of outputs that headrace reads: docs/postprocessing.md.
HEADRACE_ENUM(Head, none, yolov8, yolov10, yolov5, yolox, ssd, nanodet, rtmdet, damo, classifier)

// What is still to be done to stored values, mostly to make scores of 0..1.
HEADRACE_ENUM(Squashing, none, sigmoid, softmax, exponential)

// Some values of every anchor, in one output. Value v of anchor a is its element
// offset + a * anchor_step + v * value_step.
struct Field {
  int output = 0;
  int64_t offset = 0;
  int64_t anchor_step = 0;
  int64_t value_step = 1;
  Squashing squashing = Squashing::none;
  HEADRACE_FIELDS(output, offset, anchor_step, value_step, squashing)

  Field from(int64_t value) const {
    return {output, offset + value * value_step, anchor_step, value_step, squashing};
  }
};

// What a box's values mean. Lengths are in the group's units, and a cell is an anchor's place in its grid.
//
//   centre_size    x, y, width, height
//   corners        left, top, right, bottom
//   distances      from the cell to those four edges
//   distributions  the same, each as logits over the distances 0 to bins - 1
//   cell_log_size  the centre's offset from the cell, and the logarithms of the sizes
//   cell_prior     with s in 0..1: the centre is at the cell + 2s - 1/2, and a size is the prior's * (2s)^2
//   prior_offsets  the centre's offset in sizes of the prior, and the logarithms of the ratios of sizes
HEADRACE_ENUM(BoxCoding, centre_size, corners, distances, distributions, cell_log_size, cell_prior,
              prior_offsets)

// Anchors that are read alike: one level of a feature pyramid, or a whole list that the graph has decoded.
struct AnchorGroup {
  std::optional<int64_t> count;  // none for as many as the output has
  int64_t columns = 1;
  std::array<float, 2> stride = {1, 1};  // the input's pixels from cell to cell, across and down
  std::array<float, 2> unit = {1, 1};    // the same for one unit of a box's values
  Field box;
  Field scores;
  std::optional<Field> objectness;   // multiplies every score
  std::optional<Field> class_index;  // if the graph has chosen the class, which leaves a single score
  std::vector<float> priors;         // x, y, width and height in pixels: for each anchor, or once for all
  HEADRACE_FIELDS(count, columns, stride, unit, box, scores, objectness, class_index, priors)
};

// The decoder reads the fields and codings alone. The head only names the family.
struct Postprocessing {
  Head head = Head::none;
  int64_t classes = 0;              // without the background; 0 if the graph does not show
  std::vector<std::string> labels;  // by class; may be empty
  float score_threshold = 0.25F;
  float iou_threshold = 0.7F;
  int max_detections = 300;
  std::vector<AnchorGroup> groups;  // a classifier has one, with one anchor and no box
  BoxCoding coding = BoxCoding::centre_size;
  int64_t bins = 1;
  float cell_centre = 0;                    // where in its cell an anchor lies
  std::array<float, 2> variances = {1, 1};  // multiply `prior_offsets`: the centre's, and the sizes'
  bool has_background = false;              // a score before those of the classes
  bool is_selected = false;                 // whether the head gives each object once, with no suppression
  bool has_extras = false;                  // masks, key points or angles, which are not decoded
  std::optional<int> max_per_class;         // if set, it takes the place of `max_detections`
  HEADRACE_FIELDS(head, classes, labels, score_threshold, iou_threshold, max_detections, groups, coding, bins,
                  cell_centre, variances, has_background, is_selected, has_extras, max_per_class)

  bool detects() const { return head != Head::none && head != Head::classifier; }
};

}  // namespace headrace
