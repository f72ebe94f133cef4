// COCO's mean average precision for boxes, as pycocotools computes it.
#pragma once

#include <array>
#include <span>

#include "runtime/boxes.h"

namespace headrace {

struct TrueBox {
  std::array<double, 4> box{};  // left, top, width and height
  int64_t class_index = 0;
  bool is_crowd = false;  // need not be found, and excuses any number of detections inside it
};

// The overlaps 0.5, 0.55, ... 0.95.
inline constexpr int kOverlapLevels = 10;

enum class Verdict : unsigned char { wrong, right, excused };

// One image's detections, judged at each overlap.
struct JudgedImage {
  struct Entry {
    int64_t class_index = 0;
    float score = 0;
    std::array<Verdict, kOverlapLevels> verdicts{};
  };
  std::vector<Entry> detections;
  std::vector<int64_t> objects;  // the class of each that should be found
};

// The detections come best first.
JudgedImage judge_image(std::span<const Detection> detections, std::span<const TrueBox> truth);

// All images' detections, ranked once so that any resampling of the images is quick to score.
class PrecisionTable {
 public:
  explicit PrecisionTable(std::span<const JudgedImage> images);

  // For each overlap, the mean over the classes that occur, in 0..1. Image i counts `weights[i]` times.
  std::array<double, kOverlapLevels> average_precisions(std::span<const int> weights) const;

 private:
  struct Match {
    size_t rank;
    bool is_right;
  };
  struct Ranking {
    std::vector<size_t> images;                              // of the detections, best first
    std::vector<size_t> object_images;                       // of the objects
    std::array<std::vector<Match>, kOverlapLevels> matches;  // the detections that are not wrong
  };

  std::vector<Ranking> classes_;
};

}  // namespace headrace
