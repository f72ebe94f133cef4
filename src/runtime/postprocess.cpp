#include "runtime/postprocess.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace headrace {
namespace {

// Suppression is quadratic, and at a low threshold there can be a million candidates.
constexpr int64_t kMostCandidates = 3000;

[[noreturn]] void refuse_outputs(const Postprocessing& how) {
  throw Error("postprocess",
              cat("the model's outputs are no ", how.head, " head of ", how.classes, " classes"),
              "compile the model again");
}

void squash(Squashing squashing, std::span<float> values) {
  if (squashing == Squashing::sigmoid) {
    for (float& value : values) value = 1 / (1 + std::exp(-value));
  } else if (squashing == Squashing::exponential) {
    for (float& value : values) value = std::exp(value);
  } else if (squashing == Squashing::softmax) {
    const float highest = std::ranges::max(values);
    float sum = 0;
    for (float& value : values) sum += value = std::exp(value - highest);
    for (float& value : values) value /= sum;
  }
}

// A model's outputs in float32. A head may come from a file, so `check` must pass before a field is read.
class OutputReader {
 public:
  OutputReader(const Postprocessing& how, std::span<const View> outputs) : how_(how) {
    for (const View& output : outputs) {
      const bool is_ready = output.dtype == DType::float32;
      if (!is_ready) widened_.push_back(output.to_tensor().cast(DType::float32));
      values_.push_back(is_ready ? std::span<const float>(output.as<float>(), output.shape.elements())
                                 : widened_.back().values<float>());
    }
  }

  int64_t anchors_in(const Field& field) const {
    if (field.anchor_step < 1) refuse_outputs(how_);
    return size_of_output(field) / field.anchor_step;
  }

  void check(const Field& field, int64_t anchors, int64_t width) const {
    const auto last = [](int64_t count, int64_t step) {
      return static_cast<double>(count - 1) * static_cast<double>(step);
    };
    if (width < 1 || field.offset < 0 || field.anchor_step < 0 || field.value_step < 1 ||
        static_cast<double>(field.offset) + last(anchors, field.anchor_step) +
                last(width, field.value_step) >=
            static_cast<double>(size_of_output(field))) {
      refuse_outputs(how_);
    }
  }

  void read_stored(const Field& field, int64_t anchor, std::span<float> values) const {
    const float* first = &values_[field.output][field.offset + anchor * field.anchor_step];
    for (size_t index = 0; index < values.size(); ++index) values[index] = first[index * field.value_step];
  }

  void read(const Field& field, int64_t anchor, std::span<float> values) const {
    read_stored(field, anchor, values);
    squash(field.squashing, values);
  }

  float read(const Field& field, int64_t anchor) const {
    float value = 0;
    read(field, anchor, {&value, 1});
    return value;
  }

 private:
  int64_t size_of_output(const Field& field) const {
    if (field.output < 0 || field.output >= std::ssize(values_)) refuse_outputs(how_);
    return std::ssize(values_[field.output]);
  }

  const Postprocessing& how_;
  std::vector<Tensor> widened_;
  std::vector<std::span<const float>> values_;
};

// Replaces the first four values by the means of the four distributions.
void take_expectations(std::span<float> logits) {
  const size_t bins = logits.size() / 4;
  for (size_t side = 0; side < 4; ++side) {
    const std::span<float> chances = logits.subspan(side * bins, bins);
    squash(Squashing::softmax, chances);
    float mean = 0;
    for (size_t bin = 0; bin < bins; ++bin) mean += chances[bin] * static_cast<float>(bin);
    logits[side] = mean;
  }
}

Box decode_box(const Postprocessing& how, const AnchorGroup& group, int64_t anchor, std::span<float> v) {
  const int64_t row = anchor / group.columns;
  const float x = (static_cast<float>(anchor % group.columns) + how.cell_centre) * group.stride[0];
  const float y = (static_cast<float>(row) + how.cell_centre) * group.stride[1];
  const auto [across, down] = group.unit;
  const float* prior = group.priors.data() + (group.priors.size() > 4 ? 4 * anchor : 0);
  switch (how.coding) {
    case BoxCoding::centre_size: return Box::centred(v[0] * across, v[1] * down, v[2] * across, v[3] * down);
    case BoxCoding::corners: return {v[0] * across, v[1] * down, v[2] * across, v[3] * down};
    case BoxCoding::distributions: take_expectations(v); break;
    case BoxCoding::distances: break;
    case BoxCoding::cell_log_size:
      return Box::centred(x + v[0] * across, y + v[1] * down, std::exp(v[2]) * across, std::exp(v[3]) * down);
    case BoxCoding::cell_prior:
      return Box::centred(x + (2 * v[0] - 0.5F) * across, y + (2 * v[1] - 0.5F) * down,
                          4 * v[2] * v[2] * prior[2], 4 * v[3] * v[3] * prior[3]);
    case BoxCoding::prior_offsets: {
      const auto [shift, growth] = how.variances;
      return Box::centred(prior[0] + v[0] * shift * prior[2], prior[1] + v[1] * shift * prior[3],
                          std::exp(v[2] * growth) * prior[2], std::exp(v[3] * growth) * prior[3]);
    }
  }
  return {x - v[0] * across, y - v[1] * down, x + v[2] * across, y + v[3] * down};
}

int64_t score_count(const Postprocessing& how) {
  if (how.classes < 1 || how.classes > kMaxElements) refuse_outputs(how);
  return how.classes + (how.has_background ? 1 : 0);
}

void check_group(const Postprocessing& how, const AnchorGroup& group, const OutputReader& reader,
                 int64_t anchors) {
  const bool needs_priors = how.coding == BoxCoding::cell_prior || how.coding == BoxCoding::prior_offsets;
  if (group.columns < 1 || how.bins < 1 || how.bins > kMaxElements || anchors > kMaxElements ||
      (anchors > 1 && group.box.anchor_step < 1) ||
      (needs_priors && group.priors.size() != 4 && std::ssize(group.priors) != 4 * anchors)) {
    refuse_outputs(how);
  }
  reader.check(group.box, anchors, 4 * how.bins);
  reader.check(group.scores, anchors, group.class_index ? 1 : score_count(how));
  for (const std::optional<Field>& field : {group.objectness, group.class_index}) {
    if (field) reader.check(*field, anchors, 1);
  }
}

// Adds the group's candidates, numbering its anchors from `first_anchor`. Returns how many anchors it has.
int64_t add_candidates(const Postprocessing& how, const AnchorGroup& group, const OutputReader& reader,
                       int64_t first_anchor, std::vector<Detection>& candidates) {
  const int64_t anchors = group.count ? *group.count : reader.anchors_in(group.box);
  if (anchors < 1) return 0;
  check_group(how, group, reader, anchors);
  std::vector<float> scores(group.class_index ? 1 : score_count(how));
  std::vector<float> values(4 * how.bins);
  const int64_t first_class = how.has_background && !group.class_index ? 1 : 0;
  for (int64_t anchor = 0; anchor < anchors; ++anchor) {
    const float objectness = group.objectness ? reader.read(*group.objectness, anchor) : 1;
    if (group.objectness && !(objectness > how.score_threshold)) continue;
    const float chosen = group.class_index ? reader.read(*group.class_index, anchor) : 0;
    if (!(chosen >= 0 && chosen < static_cast<float>(kMaxElements))) continue;
    reader.read(group.scores, anchor, scores);
    std::optional<Box> box;
    for (int64_t index = first_class; index < std::ssize(scores); ++index) {
      const float score = scores[index] * objectness;
      if (!(score > how.score_threshold)) continue;
      if (!box) {
        reader.read(group.box, anchor, values);
        box = decode_box(how, group, anchor, values);
      }
      candidates.push_back(
          {*box, score, static_cast<int64_t>(chosen) + index - first_class, first_anchor + anchor});
    }
  }
  return anchors;
}

void keep_best(std::vector<Detection>& detections, float iou_limit, int64_t most) {
  if (std::ssize(detections) > kMostCandidates) {
    std::nth_element(detections.begin(), detections.begin() + kMostCandidates, detections.end(),
                     ranks_before);
    detections.resize(kMostCandidates);
  }
  suppress(detections, iou_limit, most);
}

// No class can crowd out another, even among the candidates.
void keep_best_of_each_class(std::vector<Detection>& detections, float iou_limit, int64_t most) {
  std::map<int64_t, std::vector<Detection>> by_class;
  for (const Detection& detection : detections) by_class[detection.class_index].push_back(detection);
  detections.clear();
  for (auto& [index, members] : by_class) {
    keep_best(members, iou_limit, most);
    detections.insert(detections.end(), members.begin(), members.end());
  }
  std::sort(detections.begin(), detections.end(), ranks_before);
}

}  // namespace

std::vector<Detection> detect(const Postprocessing& postprocessing, std::span<const View> outputs,
                              const Framing& framing) {
  if (!postprocessing.detects()) {
    throw Error("postprocess", "this model is no detector that headrace recognises",
                "name its head with --postprocess");
  }
  if (postprocessing.groups.empty()) refuse_outputs(postprocessing);
  const OutputReader reader(postprocessing, outputs);
  std::vector<Detection> detections;
  int64_t anchors = 0;
  for (const AnchorGroup& group : postprocessing.groups)
    anchors += add_candidates(postprocessing, group, reader, anchors, detections);
  const float iou_limit = postprocessing.is_selected ? INFINITY : postprocessing.iou_threshold;
  if (postprocessing.max_per_class) {
    keep_best_of_each_class(detections, iou_limit, *postprocessing.max_per_class);
  } else {
    keep_best(detections, iou_limit, postprocessing.max_detections);
  }
  for (Detection& detection : detections) detection.box = framing.to_image(detection.box);
  return detections;
}

std::vector<Guess> classify(const Postprocessing& postprocessing, std::span<const View> outputs,
                            int64_t count) {
  if (postprocessing.head != Head::classifier) {
    throw Error("postprocess", "this model is no classifier that headrace recognises",
                "if it is one, say so with --postprocess classifier");
  }
  if (postprocessing.groups.empty()) refuse_outputs(postprocessing);
  const OutputReader reader(postprocessing, outputs);
  const Field& field = postprocessing.groups[0].scores;
  reader.check(field, 1, score_count(postprocessing));
  std::vector<float> scores(score_count(postprocessing));
  reader.read_stored(field, 0, scores);

  // Ranked before the softmax, which rounds the unlikely classes to the same zero.
  const int64_t first_class = postprocessing.has_background ? 1 : 0;
  std::vector<int64_t> order(postprocessing.classes);
  std::iota(order.begin(), order.end(), first_class);
  std::ranges::sort(order, {}, [&](int64_t index) {
    return std::pair(std::isnan(scores[index]) ? INFINITY : -scores[index], index);
  });
  order.resize(std::clamp<int64_t>(count, 0, postprocessing.classes));
  squash(field.squashing, scores);
  std::vector<Guess> guesses;
  for (const int64_t index : order) guesses.push_back({index - first_class, scores[index]});
  return guesses;
}

}  // namespace headrace
