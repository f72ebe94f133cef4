#include "runtime/boxes.h"

#include <algorithm>
#include <tuple>

namespace headrace {

float intersection_over_union(const Box& a, const Box& b) {
  const float width = std::min(a.x1, b.x1) - std::max(a.x0, b.x0);
  const float height = std::min(a.y1, b.y1) - std::max(a.y0, b.y0);
  if (!(width > 0 && height > 0)) return 0;
  return width * height / (a.area() + b.area() - width * height);
}

bool ranks_before(const Detection& a, const Detection& b) {
  return std::tie(b.score, a.anchor, a.class_index) < std::tie(a.score, b.anchor, b.class_index);
}

void suppress(std::vector<Detection>& detections, float iou_limit, int64_t most) {
  std::sort(detections.begin(), detections.end(), ranks_before);
  auto kept_end = detections.begin();
  for (const Detection& candidate : detections) {
    if (kept_end - detections.begin() >= most) break;
    const bool covered = std::any_of(detections.begin(), kept_end, [&](const Detection& kept) {
      return kept.class_index == candidate.class_index &&
             intersection_over_union(kept.box, candidate.box) > iou_limit;
    });
    if (!covered) *kept_end++ = candidate;
  }
  detections.erase(kept_end, detections.end());
}

}  // namespace headrace
