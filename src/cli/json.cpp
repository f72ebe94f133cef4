#include "cli/json.h"

#include <fmt/format.h>

#include "cli/terminal.h"
#include "driver/arrays.h"
#include "driver/language/facts.h"
#include "program/attachments.h"

namespace headrace {
namespace {

Document ports_json(const std::vector<PortType>& ports) {
  Document list = Document::array();
  for (const PortType& port : ports)
    list.push_back(
        {{"name", port.name}, {"dtype", to_string(port.type.dtype)}, {"shape", shape_json(port.type.shape)}});
  return list;
}

std::string dumped(const Document& document, int indent) {
  return document.dump(indent, ' ', true, Document::error_handler_t::replace);
}

}  // namespace

void print_json(const Document& document) { print(dumped(document, 2) + "\n"); }

std::string json_on_one_line(const Document& document) { return dumped(document, -1); }

Document json_number(float value) { return std::strtod(fmt::format("{}", value).c_str(), nullptr); }

Document numbers_json(const std::vector<float>& values) {
  Document list = Document::array();
  for (const float value : values) list.push_back(json_number(value));
  return list;
}

Document shape_json(const Shape& shape) {
  Document sizes = Document::array();
  for (int axis = 0; axis < shape.rank(); ++axis)
    sizes.push_back(shape.dim(axis).fixed ? Document(shape[axis]) : Document());
  return sizes;
}

Document program_json(const Program& program) {
  const Findings& findings = program.findings;
  Document json = {{"name", program.name},
                   {"inputs", ports_json(input_types(program))},
                   {"outputs", ports_json(output_types(program))},
                   {"end_nodes", findings.end_nodes}};
  json["preprocessing"] = nullptr;
  if (const auto& pre = program.preprocessing) {
    json["preprocessing"] = {{"resize_mode", to_string(pre->resize_mode)},
                             {"bgr", pre->bgr},
                             {"mean", numbers_json(pre->mean)},
                             {"std", numbers_json(pre->std)}};
  }
  json["postprocessing"] = {{"head", to_string(program.postprocessing.head)},
                            {"classes", program.postprocessing.classes}};
  json["opt_level"] = json_or_null(findings.opt_level);
  json["calibration_samples"] = findings.calibration_samples;
  json["snr_db"] = findings.snr ? json_number(*findings.snr) : Document();
  json["target"] = program.mapping ? Document(program.mapping->hardware.name) : Document();
  json["contexts"] = program.mapping ? Document(program.mapping->contexts.size()) : Document();
  if (is_language_model(program)) {
    const LanguageFacts facts = language_facts(program);
    json["language"] = {{"architecture", facts.architecture}, {"parameters", facts.parameters},
                        {"vocabulary", facts.vocabulary},     {"weight_bits", facts.weight_bits},
                        {"weight_bytes", facts.weight_bytes}, {"context_length", facts.context_length},
                        {"cache_bytes", facts.cache_bytes},   {"lora_rank", facts.lora_rank}};
  }
  for (const LayerNoise& noise : findings.noise) {
    json["noise"].push_back({{"layer", noise.layer},
                             {"accumulated_db", json_number(noise.accumulated)},
                             {"alone_db", noise.alone ? json_number(*noise.alone) : Document()}});
  }
  return json;
}

}  // namespace headrace
