#include "driver/evaluate/comparison.h"

#include <algorithm>

namespace headrace {
namespace {

constexpr float kSameObjectOverlap = 0.5F;

std::vector<float> values_of_field(std::span<const float> output, const Field& field, int64_t anchors,
                                   int64_t width) {
  std::vector<float> values;
  values.reserve(anchors * width);
  for (int64_t index = 0; index < width; ++index) {
    for (int64_t anchor = 0; anchor < anchors; ++anchor)
      values.push_back(output[field.offset + anchor * field.anchor_step + index * field.value_step]);
  }
  return values;
}

}  // namespace

Agreement box_agreement(std::span<const Detection> wanted, std::span<const Detection> got,
                        float least_score) {
  const auto is_confident = [&](const Detection& found) { return found.score > least_score; };
  std::vector<Detection> unpaired;
  std::ranges::copy_if(got, std::back_inserter(unpaired), is_confident);
  Agreement agreement = {0, std::ssize(unpaired) + std::ranges::count_if(wanted, is_confident)};
  for (const Detection& found : wanted) {
    const auto overlap = [&](const Detection& other) {
      return other.class_index == found.class_index ? intersection_over_union(found.box, other.box) : 0;
    };
    if (!is_confident(found) || unpaired.empty()) break;
    const auto nearest = std::ranges::max_element(unpaired, {}, overlap);
    if (overlap(*nearest) < kSameObjectOverlap) continue;
    unpaired.erase(nearest);
    agreement.agreeing += 2;
  }
  return agreement;
}

std::vector<NamedPowers> output_powers(std::span<const NamedTensor> wanted, std::span<const NamedTensor> got,
                                       const Postprocessing& head) {
  std::vector<NamedPowers> measured;
  for (int output = 0; output < std::ssize(wanted); ++output) {
    const std::string& name = wanted[output].name;
    const Tensor clean = wanted[output].tensor.cast(DType::float32);
    const Tensor noisy = got[output].tensor.cast(DType::float32);
    NamedPowers boxes = {name + " (boxes)"};
    NamedPowers scores = {name + " (scores)"};
    bool has_both = false;
    for (const AnchorGroup& group : head.groups) {
      if (!head.detects() || group.class_index || group.count.value_or(0) < 1 || group.box.output != output ||
          group.scores.output != output) {
        continue;
      }
      has_both = true;
      const auto add = [&](Powers& powers, const Field& field, int64_t width) {
        powers.add(values_of_field(clean.values<float>(), field, *group.count, width),
                   values_of_field(noisy.values<float>(), field, *group.count, width));
      };
      add(boxes.powers, group.box, 4 * head.bins);
      add(scores.powers, group.scores, head.classes);
      if (group.objectness) add(scores.powers, *group.objectness, 1);
    }
    if (has_both) {
      measured.insert(measured.end(), {boxes, scores});
    } else {
      Powers& powers = measured.emplace_back(NamedPowers{name}).powers;
      if (clean.shape() == noisy.shape()) powers.add(clean.values<float>(), noisy.values<float>());
    }
  }
  return measured;
}

}  // namespace headrace
