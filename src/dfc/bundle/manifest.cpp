#include "dfc/bundle/manifest.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/json_depth.h"

namespace headrace {
namespace {

using ManifestJson = nlohmann::ordered_json;

constexpr const char* kManifestFormat = "headrace export for DFC";
constexpr int kMaxManifestDepth = 32;
constexpr int kYolov8RegressionLength = 16;

std::string manifest_text(const ManifestJson& json) {
  return json.dump(2, ' ', true, ManifestJson::error_handler_t::replace) + "\n";
}

// Without the digits that a float gains by becoming a double.
double rounded_for_json(float value) { return std::round(static_cast<double>(value) * 1e5) / 1e5; }

ManifestJson chip_ports_json(const std::vector<ChipPort>& ports, const char* origin) {
  ManifestJson list = ManifestJson::array();
  for (const ChipPort& port : ports) {
    list.push_back({{"name", port.name},
                    {"shape", port.shape.to_vector()},
                    {"channel_axis", port.channel_axis},
                    {"frame", port.frame().to_vector()},
                    {origin, port.origin}});
  }
  return list;
}

ManifestJson bundle_part_json(const BundlePart& part) {
  ManifestJson json = {{"file", part.stem + ".onnx"},
                       {"device", part.is_on_chip ? "npu" : "host"},
                       {"inputs", part.inputs},
                       {"outputs", part.outputs}};
  if (!part.is_on_chip) return json;
  json["net"] = part.net;
  json["script"] = part.stem + ".alls";
  json["script_changes"] = part.script.changes;
  json["script_changes_outputs"] = part.script.changes_outputs;
  json["nms_config"] = part.script.nms_json.empty() ? ManifestJson() : ManifestJson(part.nms_file());
  json["reference"] = part.stem + "_reference.npz";
  json["chip_inputs"] = chip_ports_json(part.chip_inputs, "calibration");
  json["chip_outputs"] = chip_ports_json(part.chip_outputs, "onnx_node");
  json["end_nodes"] = part.end_nodes;
  for (const NamedLayer& layer : part.layers) json["layers"][layer.name] = layer.onnx_nodes;
  return json;
}

ManifestJson bundle_finding_json(const Finding& finding) {
  return {{"code", std::string(finding.problem->code)},
          {"onnx_nodes", finding.onnx_nodes},
          {"details", finding.details}};
}

}  // namespace

std::string manifest_of(const Bundle& bundle) {
  ManifestJson json = {{"format", kManifestFormat},
                       {"name", bundle.name},
                       {"target", bundle.target},
                       {"dfc_major_version", bundle.dfc_major_version()},
                       {"samples", bundle.samples},
                       {"snr", std::isinf(bundle.snr) ? ManifestJson() : ManifestJson(bundle.snr)}};
  for (const char* list : {"inputs", "outputs", "parts", "repairs", "remaining"})
    json[list] = ManifestJson::array();
  for (const SourcePort& port : bundle.inputs) json["inputs"].push_back(port.name);
  json["outputs"] = bundle.outputs;
  for (const BundlePart& part : bundle.parts) json["parts"].push_back(bundle_part_json(part));
  for (const Finding& repair : bundle.repairs) {
    ManifestJson entry = bundle_finding_json(repair);
    entry["approximate"] = repair.is_approximate;
    entry["evidence"] = cat(repair.problem->repair_evidence.value_or(Evidence::unconfirmed));
    json["repairs"].push_back(std::move(entry));
  }
  for (const Finding& finding : bundle.remaining) {
    ManifestJson entry = bundle_finding_json(finding);
    entry["severity"] = finding.problem->severity == Severity::error ? "error" : "warning";
    json["remaining"].push_back(std::move(entry));
  }
  json["labels"] = bundle.labels;
  json["files"] = bundle.files;
  return manifest_text(json);
}

std::map<std::string, std::string> files_in_manifest(std::string_view text) {
  if (json_is_deeper_than(kMaxManifestDepth, text)) return {};
  ManifestJson json = ManifestJson::parse(text, nullptr, false);
  std::map<std::string, std::string> files;
  if (!json.is_object() || json["format"] != kManifestFormat) return files;
  for (const auto& entry : json["files"].items()) {
    if (entry.value().is_string()) files[entry.key()] = entry.value().get<std::string>();
  }
  return files;
}

std::string nms_json(const NmsPlan& nms) {
  const DetectorSettings& detector = nms.detector;
  ManifestJson json = {{"nms_scores_th", rounded_for_json(detector.score_threshold.value_or(0))},
                       {"nms_iou_th", rounded_for_json(detector.iou_threshold.value_or(1))},
                       {"image_dims", nms.image},
                       {"max_proposals_per_class", detector.max_per_class.value_or(1)},
                       {"classes", detector.classes.value_or(1)}};
  if (detector.head == Head::yolov8) json["regression_length"] = kYolov8RegressionLength;
  if (detector.head == Head::yolox) {
    json["number_of_detection_heads"] = detector.levels.size();
  } else {
    json["background_removal"] = false;
  }
  for (const DetectorLevel& level : detector.levels) {
    const auto stride = static_cast<int>(level.stride);
    ManifestJson decoder = {{"name", cat("bbox_decoder_", stride)}, {"stride", stride}};
    for (const float width : level.anchor_widths) decoder["w"].push_back(rounded_for_json(width));
    for (const float height : level.anchor_heights) decoder["h"].push_back(rounded_for_json(height));
    decoder[level.scores.empty() ? "encoded_layer" : "reg_layer"] = level.boxes;
    if (!level.objectness.empty()) decoder["objectness_layer"] = level.objectness;
    if (!level.scores.empty()) decoder["cls_layer"] = level.scores;
    json["bbox_decoders"].push_back(std::move(decoder));
  }
  return manifest_text(json);
}

}  // namespace headrace
