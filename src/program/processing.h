// What a program does before its first layer and after its last, when it is given images.
#pragma once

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

// How to read the outputs.
//
//   yolov8   one [1, 4 + classes, anchors]: centre and size in pixels, then a score for each class
HEADRACE_ENUM(Head, none, yolov8)

struct Postprocessing {
  Head head = Head::none;
  int64_t classes = 0;
  std::vector<std::string> labels;  // by class; may be empty
  float score_threshold = 0.25F;
  float iou_threshold = 0.7F;
  int max_detections = 300;
  HEADRACE_FIELDS(head, classes, labels, score_threshold, iou_threshold, max_detections)
};

}  // namespace headrace
