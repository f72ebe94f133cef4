// Heads that end at the levels of a feature pyramid, and leave the decoding to us.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "driver/heads/pyramid.h"

namespace headrace {
namespace {

constexpr int64_t kNanoDetBins = 8;
constexpr int64_t kYolov8Bins = 16;
constexpr int64_t kDamoBins = 17;

// A grid that does not divide the image has been rounded up, from a stride that is a power of two.
float stride_of(float pixels, int64_t cells) {
  const auto size = static_cast<int64_t>(pixels);
  const auto power = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(size, cells))));
  return ceil_div(size, power) == cells ? static_cast<float>(power) : pixels / static_cast<float>(cells);
}

AnchorGroup grid_group(const HeadSearch& search, const PyramidLevel& level) {
  const std::array stride = {stride_of(search.image[0], level.columns),
                             stride_of(search.image[1], level.rows)};
  return {.count = level.rows * level.columns, .columns = level.columns, .stride = stride, .unit = stride};
}

// The anchors of a model that decodes its own boxes: x, y, width and height in pixels.
class PriorBook {
 public:
  explicit PriorBook(const WholeModel& whole) {
    const AnchorGroup& group = whole.head.groups[0];
    const auto boxes_at = [&](float level) {
      return outputs_at_level(whole.graph, level)[group.box.output].to_vector<float>();
    };
    const auto box_of = [&](const std::vector<float>& values, int64_t anchor) {
      std::array<float, 4> box{};
      for (int index = 0; index < 4; ++index) {
        box[index] =
            values[anchor * group.box.anchor_step + index * group.box.value_step] * group.unit[index % 2];
      }
      if (whole.head.coding == BoxCoding::centre_size) return box;
      return std::array{(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0], box[3] - box[1]};
    };
    const std::vector<float> at_rest = boxes_at(0);
    const ValueId scores = whole.graph.outputs()[group.scores.output].value;
    for (int64_t anchor = 0; anchor < group.count.value_or(0); ++anchor) {
      const Lineage score =
          trace_element(whole.graph, scores, group.scores.offset + anchor * group.scores.anchor_step);
      if (score.layer == nullptr || !score.layer->is<Conv>()) continue;
      const Shape& map = whole.graph.shape(score.layer->output());
      std::vector<float>& priors = priors_[{map[1], map[2]}][score.channel];
      priors.resize(4 * map[1] * map[2]);
      std::ranges::copy(box_of(at_rest, anchor), &priors[4 * score.position]);
    }
    const auto [before, after] = std::pair(box_of(at_rest, 0), box_of(boxes_at(1), 0));
    variances_ = {(after[0] - before[0]) / before[2], std::log(after[2] / before[2])};
  }

  // For each of the anchors that share a cell, its priors in every cell.
  std::vector<std::vector<float>> priors_of(const PyramidLevel& level) const {
    std::vector<std::vector<float>> slots;
    if (const auto found = priors_.find({level.rows, level.columns}); found != priors_.end()) {
      for (const auto& [channel, priors] : found->second) slots.push_back(priors);
    }
    return slots;
  }
  std::array<float, 2> variances() const { return variances_; }

 private:
  std::map<std::pair<int64_t, int64_t>, std::map<int64_t, std::vector<float>>>
      priors_;  // by grid and channel
  std::array<float, 2> variances_{};
};

bool add_yolov5_level(const HeadSearch& search, const PyramidLevel& level, const PriorBook& book,
                      Postprocessing& head) {
  const std::vector<std::vector<float>> slots = book.priors_of(level);
  const int64_t count = std::ssize(slots);
  const bool share_a_part = level.parts.size() == 1;
  if (count == 0 || (!share_a_part && std::ssize(level.parts) != count)) return false;
  const int64_t width = level.parts[0].width / (share_a_part ? count : 1);
  if (width < 5 + head.classes || level.parts[0].treatment == Treatment::computed) return false;
  for (int64_t slot = 0; slot < count; ++slot) {
    AnchorGroup& group = head.groups.emplace_back(grid_group(search, level));
    group.box = share_a_part ? level.parts[0].squashed().from(slot * width) : level.parts[slot].squashed();
    group.objectness = group.box.from(4);
    group.scores = group.box.from(5);
    group.priors.assign(slots[slot].begin(), slots[slot].begin() + 4);
  }
  return true;
}

bool add_ssd_level(const HeadSearch& search, const PyramidLevel& level, const PriorBook& book,
                   Postprocessing& head) {
  const std::vector<std::vector<float>> slots = book.priors_of(level);
  if (slots.empty() || level.parts.size() != 2) return false;
  std::vector<LevelPart> parts = level.parts;
  std::ranges::sort(parts, {}, [](const LevelPart& part) { return part.layer->position; });
  if (parts[0].width != 4 * std::ssize(slots)) std::swap(parts[0], parts[1]);
  const int64_t width = head.classes + 1;
  if (parts[0].width != 4 * std::ssize(slots) || parts[1].width != width * std::ssize(slots)) return false;
  for (int64_t slot = 0; slot < std::ssize(slots); ++slot) {
    AnchorGroup& group = head.groups.emplace_back(grid_group(search, level));
    group.box = parts[0].field.from(4 * slot);
    group.scores = parts[1].field.from(width * slot);
    group.scores.squashing = Squashing::softmax;
    group.priors = slots[slot];
  }
  return true;
}

std::optional<Postprocessing> head_with_priors(const HeadSearch& search, std::span<const PyramidLevel> levels,
                                               const WholeModel& whole) {
  const PriorBook book(whole);
  const bool is_ssd = whole.head.head == Head::ssd;
  Postprocessing head = {.head = whole.head.head,
                         .classes = whole.head.classes,
                         .coding = is_ssd ? BoxCoding::prior_offsets : BoxCoding::cell_prior,
                         .has_background = is_ssd,
                         .has_extras = whole.head.has_extras};
  if (is_ssd) head.variances = book.variances();
  for (const PyramidLevel& level : levels) {
    if (head.has_extras && book.priors_of(level).empty()) continue;
    if (!(is_ssd ? add_ssd_level : add_yolov5_level)(search, level, book, head)) return std::nullopt;
  }
  return head.groups.empty() ? std::nullopt : std::optional(head);
}

// The parts of one level of an anchor-free head, by what they are for.
struct LevelRoles {
  LevelPart box;
  LevelPart scores;
  std::optional<LevelPart> objectness;
  bool has_extras = false;
};

// `classes` is 0 if it is not known.
std::optional<LevelRoles> roles_in(std::vector<LevelPart> parts, std::optional<Head> family,
                                   int64_t classes) {
  // NanoDet gives scores and distributions with a single layer.
  if (parts.size() == 1 && family == Head::nanodet && parts[0].width > 4 * kNanoDetBins) {
    const int64_t count = parts[0].width - 4 * kNanoDetBins;
    return LevelRoles{parts[0].columns(count, 4 * kNanoDetBins), parts[0].columns(0, count)};
  }
  // Where widths coincide, the order in which exporters write the layers decides: boxes before scores.
  std::ranges::sort(parts, {}, [](const LevelPart& part) {
    return std::tuple(part.layer->position, part.field.output, part.field.offset);
  });
  const auto take = [&](auto fits) -> std::optional<LevelPart> {
    const auto found = std::ranges::find_if(parts, fits);
    if (found == parts.end()) return std::nullopt;
    const LevelPart part = *found;
    parts.erase(found);
    return part;
  };
  const auto take_box = [&](int64_t bins) {
    return take([&](const LevelPart& part) {
      return part.width == 4 * bins &&
             (part.treatment == Treatment::raw || (bins == 1 && part.treatment == Treatment::computed));
    });
  };
  std::optional<LevelPart> box;
  for (const int64_t bins : {kYolov8Bins, kDamoBins, kNanoDetBins, int64_t{1}}) {
    // Mask coefficients are as wide as NanoDet's distributions.
    if (!box && !(bins == kNanoDetBins && (parts.size() > 2 || (family && family != Head::nanodet))))
      box = take_box(bins);
  }
  if (!box) return std::nullopt;
  const auto can_score = [](const LevelPart& part) {
    return part.treatment == Treatment::raw || part.treatment == Treatment::sigmoid;
  };
  std::optional<LevelPart> objectness;
  if (box->width == 4 && parts.size() == 2 && family.value_or(Head::yolox) == Head::yolox)
    objectness = take([&](const LevelPart& part) { return part.width == 1 && can_score(part); });
  std::optional<LevelPart> scores =
      take([&](const LevelPart& part) { return part.width == classes && can_score(part); });
  if (!scores && parts.size() == 1) scores = take(can_score);
  if (!scores) scores = take([](const LevelPart& part) { return part.treatment == Treatment::sigmoid; });
  if (!scores || parts.size() > (box->width == 4 && !family ? 0 : 1)) return std::nullopt;
  return LevelRoles{*box, *scores, objectness, !parts.empty()};
}

Head family_with(const LevelRoles& roles) {
  if (roles.objectness) return Head::yolox;
  switch (roles.box.width / 4) {
    case kYolov8Bins: return Head::yolov8;
    case kDamoBins: return Head::damo;
    case kNanoDetBins: return Head::nanodet;
    default: return Head::rtmdet;
  }
}

// RTMDet's distances are in pixels if the graph has multiplied them by the stride.
bool is_multiplied(const HeadSearch& search, const LevelPart& box) {
  const auto is_product = [&](int origin) { return search.source.graph.nodes[origin].op == "Mul"; };
  const auto scales = [&](const Node* node) { return std::ranges::any_of(node->origins, is_product); };
  const std::vector<const Node*> tail = tail_of(search.graph, search.output(box.field.output));
  return std::ranges::any_of(tail, scales);
}

// The larger RTMDets learn the logarithms of their distances.
bool has_exponential_boxes(const WholeModel& whole) {
  const auto has_exp = [](const Node* node) {
    const Activation* activation = final_activation(node->op, node->inputs.size());
    return activation != nullptr && std::ranges::count(activation->terms, Math::exp, &Term::function) > 0;
  };
  const ValueId boxes = whole.graph.outputs()[whole.head.groups[0].box.output].value;
  return whole.head.head == Head::rtmdet && std::ranges::any_of(tail_of(whole.graph, boxes), has_exp);
}

std::optional<Postprocessing> anchor_free_head(const HeadSearch& search, std::span<const PyramidLevel> levels,
                                               std::optional<Head> family, int64_t classes,
                                               bool is_exponential = false) {
  Postprocessing head;
  // A segmenter's prototypes are one map, finer than any level.
  if (levels.size() > 2 && levels[0].parts.size() == 1 && levels[1].parts.size() > 1) {
    levels = levels.subspan(1);
    head.has_extras = true;
  }
  if (levels.size() < (family ? 1 : 2)) return std::nullopt;
  for (const PyramidLevel& level : levels) {
    const std::optional<LevelRoles> roles = roles_in(level.parts, family, classes);
    if (!roles || roles->objectness.has_value() != (family.value_or(family_with(*roles)) == Head::yolox))
      return std::nullopt;
    if (!head.groups.empty() && (roles->scores.width != head.classes || roles->box.width != 4 * head.bins))
      return std::nullopt;
    head.head = family.value_or(family_with(*roles));
    head.classes = roles->scores.width;
    head.bins = roles->box.width / 4;
    head.has_extras = head.has_extras || roles->has_extras;
    AnchorGroup& group = head.groups.emplace_back(grid_group(search, level));
    group.box = roles->box.field;
    group.scores = roles->scores.squashed();
    if (roles->objectness) group.objectness = roles->objectness->squashed();
    if (is_exponential && roles->box.treatment == Treatment::raw) {
      group.box.squashing = Squashing::exponential;
    } else if (head.head == Head::rtmdet && is_multiplied(search, roles->box)) {
      group.unit = {1, 1};
    }
  }
  head.coding = head.bins > 1 ? BoxCoding::distributions : BoxCoding::distances;
  if (head.head == Head::yolox) head.coding = BoxCoding::cell_log_size;
  // NanoDet-Plus, which has a fourth level, measures from a cell's corner.
  if (head.head == Head::yolov8 || head.head == Head::yolov10 ||
      (head.head == Head::nanodet && levels.size() < 4))
    head.cell_centre = 0.5F;
  // DAMO-YOLO's older checkpoints have a last score that is never trained.
  if (head.head == Head::damo && classes > 0 && head.classes == classes + 1) head.classes = classes;
  head.is_selected = head.head == Head::yolov10;
  return head;
}

}  // namespace

std::optional<Postprocessing> find_pyramid_head(const HeadSearch& search, const WholeModel* whole) {
  const std::vector<PyramidLevel> levels = pyramid_of(search);
  if (levels.empty()) return std::nullopt;
  if (whole != nullptr && search.named && search.named != whole->head.head) whole = nullptr;
  const std::optional<Head> family = whole != nullptr ? whole->head.head : search.named;
  if (family == Head::yolov5 || family == Head::ssd) {
    // YOLOv6 writes its boxes as YOLOv5 does, and has neither priors nor an objectness.
    auto head = whole != nullptr ? head_with_priors(search, levels, *whole) : std::nullopt;
    return head || search.named || family == Head::ssd
               ? head
               : anchor_free_head(search, levels, Head::yolov8, whole->head.classes);
  }
  const bool knows_classes = whole != nullptr && whole->head.classes > 0;
  return anchor_free_head(search, levels, family, knows_classes ? whole->head.classes : search.label_count,
                          whole != nullptr && has_exponential_boxes(*whole));
}

}  // namespace headrace
