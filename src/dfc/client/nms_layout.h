// Detections in the layout that the vendor's emulator gives them.
#pragma once

#include "runtime/postprocess.h"

namespace headrace {

struct NmsLayout {
  static constexpr int kUsualProposals = 100;

  Postprocessing head;
  int proposals = kUsualProposals;  // for each class
  int height = 0;                   // of the image that the head's boxes are in
  int width = 0;

  Shape shape() const { return {1, head.classes, 5, proposals}; }
};

// For each class, rows of y_min, x_min, y_max, x_max and score, with the best box first and zeros after the
// last. The edges are shares of the image.
Tensor boxes_by_class(std::span<const NamedTensor> outputs, const NmsLayout& layout);

}  // namespace headrace
