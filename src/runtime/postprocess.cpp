#include "runtime/postprocess.h"

#include <algorithm>

namespace headrace {
namespace {

// Suppression is quadratic, and at a low threshold there can be a million candidates.
constexpr int64_t kMostCandidates = 3000;

std::vector<Detection> yolov8_candidates(const Postprocessing& how, const View& output) {
  const Shape& shape = output.shape;
  if (shape.rank() != 3 || shape[0] < 1 || how.classes < 1 || shape[1] - 4 < how.classes) {
    throw Error("postprocess",
                cat("an output of shape ", shape, " is no YOLOv8 head of ", how.classes, " classes"));
  }
  const Tensor widened = output.dtype == DType::float32 ? Tensor() : output.to_tensor().cast(DType::float32);
  const float* values = output.dtype == DType::float32 ? output.as<float>() : widened.values<float>().data();
  const int64_t anchors = shape[2];
  std::vector<Detection> candidates;
  for (int64_t index = 0; index < how.classes; ++index) {
    const float* scores = values + (4 + index) * anchors;
    for (int64_t anchor = 0; anchor < anchors; ++anchor) {
      if (!(scores[anchor] > how.score_threshold)) continue;
      const float* box = values + anchor;
      candidates.push_back({Box::centred(box[0], box[anchors], box[2 * anchors], box[3 * anchors]),
                            scores[anchor], index, anchor});
    }
  }
  return candidates;
}

}  // namespace

std::vector<Detection> detect(const Postprocessing& postprocessing, std::span<const View> outputs,
                              const Framing& framing) {
  if (postprocessing.head != Head::yolov8 || outputs.empty())
    throw Error("postprocess", "this model is no detector that headrace recognises");
  std::vector<Detection> detections = yolov8_candidates(postprocessing, outputs[0]);
  if (std::ssize(detections) > kMostCandidates) {
    std::nth_element(detections.begin(), detections.begin() + kMostCandidates, detections.end(),
                     ranks_before);
    detections.resize(kMostCandidates);
  }
  suppress(detections, postprocessing.iou_threshold, postprocessing.max_detections);
  for (Detection& detection : detections) detection.box = framing.to_image(detection.box);
  return detections;
}

}  // namespace headrace
