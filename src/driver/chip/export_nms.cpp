#include "driver/chip/export_nms.h"

#include <algorithm>

#include "dfc/rules/apply.h"
#include "driver/chip/export_analysis.h"
#include "driver/chip/subject.h"
#include "driver/preprocessing.h"
#include "driver/stages.h"

namespace headrace {
namespace {

constexpr int kNmsProposalsPerClass = 100;

// Reads a head's groups as levels of whole outputs, each of which a Conv gives.
class NmsLevels {
 public:
  NmsLevels(const Postprocessing& head, const BundlePart& part, NmsPlan& plan)
      : head_(head), part_(part), plan_(plan) {}

  bool add(const AnchorGroup& group) {
    if (group.stride[0] != group.stride[1]) return false;
    std::vector<DetectorLevel>& levels = plan_.detector.levels;
    if (head_.head != Head::yolov5) {
      const DetectorLevel level = {group.stride[0], layer_of(group.box, 4 * head_.bins),
                                   layer_of(group.scores, head_.classes),
                                   group.objectness ? layer_of(*group.objectness, 1) : ""};
      levels.push_back(level);
      return !level.boxes.empty() && !level.scores.empty() && level.objectness.empty() == !group.objectness;
    }
    const int64_t anchors = std::ranges::count(head_.groups, group.box.output,
                                               [](const AnchorGroup& other) { return other.box.output; });
    if (group.box.offset == 0)
      levels.push_back({group.stride[0], layer_of(group.box, anchors * (5 + head_.classes))});
    if (levels.empty() || levels.back().boxes.empty() || group.priors.size() != 4) return false;
    levels.back().anchor_widths.push_back(group.priors[2]);
    levels.back().anchor_heights.push_back(group.priors[3]);
    return true;
  }

  bool cover_all_outputs() const { return read_.size() == part_.chip_outputs.size(); }

 private:
  std::string layer_of(const Field& field, int64_t channels) {
    const ChipPort& port = part_.chip_outputs.at(field.output);
    const NamedLayer* layer = layer_with_node(part_.layers, port.origin);
    if (layer == nullptr || layer->kind != "conv" || port.shape.rank() != 4 ||
        port.frame().channels() != channels)
      return {};
    if (field.squashing == Squashing::sigmoid) plan_.unsquashed.push_back(layer->name);
    read_.insert(field.output);
    return layer->name;
  }

  const Postprocessing& head_;
  const BundlePart& part_;
  NmsPlan& plan_;
  std::set<int> read_;
};

}  // namespace

bool hailort_decodes(const Postprocessing& head) {
  constexpr int64_t kItsBins = 16;
  if (head.has_extras || head.is_selected || head.has_background) return false;
  return (head.head == Head::yolov8 && head.coding == BoxCoding::distributions && head.bins == kItsBins) ||
         (head.head == Head::yolov5 && head.coding == BoxCoding::cell_prior) ||
         (head.head == Head::yolox && head.coding == BoxCoding::cell_log_size);
}

std::optional<NmsPlan> plan_nms(const Archive& archive, const SourceModel& whole, const BundlePart& part) {
  if (archive.output_options.head == Head::none || part.chip_inputs.size() != 1) return std::nullopt;
  const std::optional<DetectorSettings>& asked = archive.directives.edits.detector;
  Archive cut = {.source = whole,
                 .parse_options = {.end_nodes = part.outputs},
                 .output_options = archive.output_options};
  Postprocessing head;
  Shape image;
  try {
    Reporter silent;
    const Program program = load_float(source_of(cut), {}, silent);
    head = program.postprocessing;
    image = program.main().type(program.main().inputs.at(0).value).shape;
  } catch (const Error&) {
    return std::nullopt;  // the head that the user named does not end where the part does
  }
  if (!hailort_decodes(head) || image.rank() != 4 || (asked && asked->head != head.head)) return std::nullopt;

  NmsPlan plan = {asked.value_or(DetectorSettings{head.head})};
  DetectorSettings& detector = plan.detector;
  detector.levels.clear();
  detector.classes = head.classes;
  detector.score_threshold = detector.score_threshold.value_or(head.score_threshold);
  detector.iou_threshold = detector.iou_threshold.value_or(head.iou_threshold);
  detector.max_per_class = detector.max_per_class.value_or(kNmsProposalsPerClass);
  const int height = has_image_channels_last(image).value_or(false) ? 1 : 2;
  plan.image = {image[height], image[height + 1]};
  NmsLevels levels(head, part, plan);
  if (!std::ranges::all_of(head.groups, [&](const AnchorGroup& group) { return levels.add(group); }) ||
      !levels.cover_all_outputs())
    return std::nullopt;
  return plan;
}

bool export_writes_nms_file(Archive archive) {
  archive.directives = {};
  try {
    const Survey repaired(repair_model(parted_model(archive), dfc_line_of(archive.target), false).parted);
    const std::vector<ModelPart> parts = separate_parts(repaired);
    if (std::ranges::count(parts, true, &ModelPart::is_on_chip) != 1) return false;
    const SourceModel& part = std::ranges::find_if(parts, &ModelPart::is_on_chip)->model;
    BundlePart described = {.is_on_chip = true};
    for (const SourcePort& port : part.graph.outputs) described.outputs.push_back(port.name);
    describe_chip_part(described, part, parse_chip_part(part));
    return plan_nms(archive, repaired.model(), described).has_value();
  } catch (const InternalError&) {
    return false;  // `export` reports a repair that fails
  }
}

}  // namespace headrace
