#pragma once

#include <cstdint>
#include <vector>

namespace headrace {

struct Box {
  float x0 = 0, y0 = 0, x1 = 0, y1 = 0;

  static Box centred(float x, float y, float width, float height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
  float area() const { return (x1 - x0) * (y1 - y0); }
};

float intersection_over_union(const Box& a, const Box& b);

struct Detection {
  Box box;
  float score = 0;
  int64_t class_index = 0;
  int64_t anchor = 0;  // which of the model's boxes it is
};

// The higher score first; ties go by anchor and class, so that the order never depends on the sort.
bool ranks_before(const Detection& a, const Detection& b);

// Greedy non-maximum suppression within each class. Leaves at most `most` detections, best first.
void suppress(std::vector<Detection>& detections, float iou_limit, int64_t most);

}  // namespace headrace
