// `nms_postprocess`, and the JSON file that it names.
#include <algorithm>

#include "dfc/script/commands.h"

namespace headrace {
namespace {

constexpr std::string_view kNmsFileKeys =
    "nms_scores_th, nms_iou_th, max_proposals_per_class, classes, background_removal, "
    "background_removal_index, centers_scale_factor, bbox_dimensions_scale_factor, bbox_decoders, "
    "image_dims, regression_length, input_division_factor, number_of_detection_heads, max_total_proposals, "
    "proto, mask_threshold";
constexpr std::string_view kDecoderKeys =
    "name, stride, w, h, reg_layer, cls_layer, objectness_layer, encoded_layer, combined_layer, reg_layer_h, "
    "reg_layer_w";

ScriptCall members_of(const GivenValue& object, std::string_view title, std::string_view keys,
                      Reporter& reporter) {
  if (object.value().kind != ScriptValue::Kind::object) throw object.must_be("a list of {objects}");
  ScriptCall members(title, object.place(), object.value().members);
  members.check_keywords(words_of(keys), reporter);
  return members;
}

// Both the file and the command may give these. The vendor counts the background among the classes.
void read_nms_limits(const ScriptCall& settings, DetectorSettings& detector) {
  const int background = detector.has_background ? 1 : 0;
  if (const auto given = settings.keyword("classes"))
    detector.classes = given->integer(1 + background, 1 << 20) - background;
  if (const auto given = settings.keyword("nms_scores_th")) detector.score_threshold = given->number(0, 1);
  if (const auto given = settings.keyword("nms_iou_th")) detector.iou_threshold = given->number(0, 1);
  if (const auto given = settings.keyword("max_proposals_per_class"))
    detector.max_per_class = given->integer(1, 1 << 20);
}

DetectorLevel read_decoder(const ScriptCall& decoder, const ScriptLayers& layers) {
  const auto layer = [&](std::string_view key) {
    const std::optional<GivenValue> name = decoder.keyword(key);
    if (name && name->value().kind != ScriptValue::Kind::string)
      throw name->must_be("a layer's name in quotes");
    return !name || name->is("") ? "" : layers.require(*name)[0].name;
  };
  DetectorLevel level = {.boxes = layer(decoder.keyword("encoded_layer") ? "encoded_layer" : "reg_layer"),
                         .scores = layer("cls_layer"),
                         .objectness = layer("objectness_layer")};
  if (const auto stride = decoder.keyword("stride"))
    level.stride = static_cast<float>(stride->number(1, 4096));
  const std::optional<GivenValue> widths = decoder.keyword("w");
  const std::optional<GivenValue> heights = decoder.keyword("h");
  if (!widths && !heights) return level;
  if (!widths || !heights) throw decoder.missing(widths ? "h" : "w");
  level.anchor_widths = widths->numbers();
  level.anchor_heights = heights->numbers();
  if (level.anchor_heights.size() != level.anchor_widths.size())
    throw heights->must_be(cat(count_of(std::ssize(level.anchor_widths), "number"), ", like `w`"));
  return level;
}

DetectorSettings read_nms_file(const GivenValue& path, ScriptTranslation& translation) {
  const auto file = translation.script->files.find(path.value().text);
  if (file == translation.script->files.end())
    throw path.must_be("a file that is kept with the script", "load the script again");
  const ScriptValue object = parse_json_object(file->first, file->second);
  const ScriptCall config =
      members_of({"file", object}, "nms_postprocess", kNmsFileKeys, translation.reporter);

  DetectorSettings detector;
  if (const auto removes = config.keyword("background_removal"); removes && removes->policy() == true) {
    const std::optional<GivenValue> index = config.keyword("background_removal_index");
    detector.has_background = !index || index->integer(0, 1 << 20) == 0;
    if (!detector.has_background)
      translation.approximate(index->place(),
                              "only the first class can be the background, so this one is detected too");
  }
  read_nms_limits(config, detector);
  if (const auto factor = config.keyword("centers_scale_factor"))
    detector.variances[0] = static_cast<float>(1 / factor->number(0.001, 1000));
  if (const auto factor = config.keyword("bbox_dimensions_scale_factor"))
    detector.variances[1] = static_cast<float>(1 / factor->number(0.001, 1000));
  if (const auto decoders = config.keyword("bbox_decoders")) {
    for (const GivenValue& decoder : decoders->items()) {
      detector.levels.push_back(read_decoder(
          members_of(decoder, "bbox_decoders", kDecoderKeys, translation.reporter), translation.layers));
    }
  }
  // Files leave the names empty for the compiler to find.
  if (std::ranges::any_of(detector.levels, &std::string::empty, &DetectorLevel::boxes))
    detector.levels.clear();
  return detector;
}

Head head_of(const GivenValue& meta_arch, const DetectorSettings& detector) {
  const std::string name = meta_arch.choice("yolov8, yolov5, yolov5_seg, yolov6, yolox, ssd, damoyolo");
  if (name == "yolov5_seg") return Head::yolov5;
  if (name == "damoyolo") return Head::damo;
  if (name != "yolov6") return *parse_enum<Head>(name);
  // Its first version has YOLOX's head, and later ones give plain distances.
  return !detector.levels.empty() && !detector.levels[0].objectness.empty() ? Head::yolox : Head::yolov8;
}

}  // namespace

std::optional<GivenValue> nms_config_path(ScriptCall& call) {
  ScriptCall ahead = call;
  const std::optional<GivenValue> first = ahead.optional("config_path");
  const bool is_path = first && (call.keyword("config_path") ||
                                 first->value().text.find_first_of("./\\") != std::string::npos);
  return is_path ? call.optional("config_path") : std::nullopt;
}

// A later call with no file only changes what it gives, so `nms_postprocess(classes=3)` can follow a stock
// script.
void read_nms_postprocess(ScriptCall& call, ScriptTranslation& translation) {
  std::optional<DetectorSettings>& detector = translation.directives.edits.detector;
  const std::optional<GivenValue> path = nms_config_path(call);
  const std::optional<GivenValue> meta_arch = call.optional("meta_arch");
  if (!meta_arch && (path || !detector)) throw call.missing("meta_arch");
  if (path || !detector) detector = path ? read_nms_file(*path, translation) : DetectorSettings{};
  if (meta_arch) detector->head = head_of(*meta_arch, *detector);
  read_nms_limits(call, *detector);
  if (const auto engine = call.optional("engine");
      engine && engine->choice("cpu, nn_core, auto") == "nn_core")
    translation.approximate(engine->place(),
                            "boxes are decoded and suppressed on the host, whatever the engine");
  if (const auto only = call.keyword("bbox_decoding_only"); only && only->policy() == true) {
    detector->iou_threshold = 1;
    translation.approximate(only->place(),
                            "no box suppresses another, but those below the score threshold are dropped");
  }
}

}  // namespace headrace
