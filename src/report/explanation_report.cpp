#include "report/explanation_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "driver/shell.h"

namespace headrace {
namespace {

using ExplanationJson = nlohmann::ordered_json;

constexpr size_t kMostNamesShown = 8;

std::string some_names(const std::vector<std::string>& names) { return first_names(names, kMostNamesShown); }

bool names_are_inferred(const Explanation& explanation) {
  return explanation.cut && explanation.cut->source != CutSource::har;
}

std::string blamed_layer_text(const BlamedLayer& layer, const Explanation& explanation) {
  const std::string name = ticked(layer.name);
  if (!explanation.cut) return cat("layer: ", name);
  if (layer.parsed.empty())
    return cat("layer: ", name, " is not in this cut; DFC may have added it, or had another");
  const auto nodes_of = [](const ParsedLayer& parsed) {
    return parsed.onnx_nodes.empty() ? "from no ONNX node" : some_names(parsed.onnx_nodes);
  };
  const std::string_view mark = names_are_inferred(explanation) ? " (inferred)" : "";
  if (layer.parsed[0].name == layer.name)
    return cat("layer: ", name, " is ", nodes_of(layer.parsed[0]), mark);
  std::vector<std::string> parts;
  parts.reserve(layer.parsed.size());
  for (const ParsedLayer& parsed : layer.parsed)
    parts.push_back(cat("\n    ", ticked(parsed.name), " is ", nodes_of(parsed), mark));
  return cat("layer: ", name, " is DFC's own, and is named after", join(parts, ""));
}

void add_suspects(std::vector<std::string>& lines, const Diagnosis& diagnosis,
                  const Explanation& explanation) {
  for (const Finding& suspect : diagnosis.suspects) {
    lines.push_back(cat("suspect: ", suspect.problem->title, " [", suspect.problem->code, "], at ",
                        some_names(suspect.onnx_nodes), suspect.is_repaired ? "; `export` repairs it" : ""));
  }
  const Sighting& sighting = diagnosis.sighting;
  if (sighting.severity != Severity::error || sighting.symptom->blames == Symptom::Blames::nothing ||
      !diagnosis.suspects.empty() || !diagnosis.onnx_nodes.empty())
    return;
  if (explanation.was_checked) {
    lines.emplace_back("suspects: `check` finds no known problem in the model");
  } else if (diagnosis.layers.empty()) {
    lines.emplace_back("suspects: the log names no layer; with --model, those that `check` finds are listed");
  }
}

std::string diagnosis_text(const Diagnosis& diagnosis, const Explanation& explanation) {
  const Sighting& sighting = diagnosis.sighting;
  const Symptom& symptom = *sighting.symptom;
  Diagnostic shown = {sighting.severity, std::string(symptom.code), std::string(symptom.title)};
  std::vector<std::string>& lines = shown.details;
  lines.push_back(cat(sighting.line > 0 ? cat("line ", sighting.line, ": ") : "", printable(sighting.quote)));
  if (sighting.severity == Severity::note) {
    lines.emplace_back("DFC got past this later in the log");
    return to_string(shown);
  }
  for (size_t index = 0; index < std::min(diagnosis.layers.size(), kMostNamesShown); ++index)
    lines.push_back(blamed_layer_text(diagnosis.layers[index], explanation));
  if (diagnosis.layers.size() > kMostNamesShown) {
    const auto more = static_cast<int64_t>(diagnosis.layers.size() - kMostNamesShown);
    lines.push_back(cat("and ", count_of(more, "more layer"), ", which --json lists"));
  }
  if (!sighting.onnx_nodes.empty()) lines.push_back(cat("nodes: ", some_names(sighting.onnx_nodes)));
  lines.push_back(cat("cause: ", symptom.cause, "."));
  add_suspects(lines, diagnosis, explanation);
  lines.push_back(cat("next: ", symptom.has_known_cure ? "" : "No cure is known. ", symptom.next_step, "."));
  for (const std::string& line : sighting.script_lines) lines.push_back(cat("  ", printable(line)));
  if (!diagnosis.end_nodes.empty()) {
    lines.emplace_back("cut: DFC was given more than the trained layers, which end at");
    lines.push_back(cat("  --end-node-names ", shell_line(diagnosis.end_nodes)));
  }
  if (!symptom.source.empty()) lines.push_back(cat("see: ", symptom.source));
  return to_string(shown);
}

std::string cut_text(const std::optional<ExplainedCut>& cut) {
  if (!cut) return "Give --model or --har to turn layer names into ONNX nodes.";
  const std::string ends = count_of(std::ssize(cut->end_nodes), "end node");
  switch (cut->source) {
    case CutSource::har: return "Names are read from the HAR, which has the cut that DFC was given.";
    case CutSource::flags:
      return cat("Names are inferred for the ", ends, " of --end-node-names. --har makes them facts.");
    case CutSource::log:
      return cat("Names are inferred for the ", ends, " in the log. --har makes them facts.");
    case CutSource::uncut: break;
  }
  return "Names are inferred for the uncut model. If DFC was given end nodes, pass --end-node-names or "
         "--har.";
}

std::string_view passed_text(DfcStage stage) {
  if (stage == DfcStage::compile) return "DFC compiled the model, and the log ends with no error.";
  return stage == DfcStage::optimize ? "The log has no error, and stops after DFC optimized the model."
                                     : "The log has no error, and stops after DFC parsed the model.";
}

ExplanationJson blamed_layer_json(const BlamedLayer& layer, const Explanation& explanation) {
  std::vector<std::string> nodes;
  std::vector<std::string> origins;
  for (const ParsedLayer& parsed : layer.parsed) {
    nodes.insert(nodes.end(), parsed.onnx_nodes.begin(), parsed.onnx_nodes.end());
    if (parsed.name != layer.name) origins.push_back(parsed.name);
  }
  return {{"name", layer.name},
          {"onnx_nodes", nodes},
          {"derived_from", origins},
          {"inferred", !nodes.empty() && names_are_inferred(explanation)}};
}

ExplanationJson diagnosis_json(const Diagnosis& diagnosis, const Explanation& explanation) {
  const Sighting& sighting = diagnosis.sighting;
  const Symptom& symptom = *sighting.symptom;
  ExplanationJson layers = ExplanationJson::array();
  for (const BlamedLayer& layer : diagnosis.layers) layers.push_back(blamed_layer_json(layer, explanation));
  ExplanationJson suspects = ExplanationJson::array();
  for (const Finding& suspect : diagnosis.suspects) {
    suspects.push_back({{"code", suspect.problem->code},
                        {"severity", to_string(suspect.problem->severity)},
                        {"message", suspect.problem->title},
                        {"onnx_nodes", suspect.onnx_nodes}});
  }
  const bool is_known = &symptom != &unknown_symptom();
  return {{"code", symptom.code},
          {"severity", to_string(sighting.severity)},
          {"stage", is_known ? ExplanationJson(to_string(symptom.stage)) : ExplanationJson()},
          {"message", symptom.title},
          {"line", sighting.line > 0 ? ExplanationJson(sighting.line) : ExplanationJson()},
          {"quote", sighting.quote},
          {"layers", layers},
          {"onnx_nodes", diagnosis.onnx_nodes},
          {"cause", symptom.cause},
          {"cure_known", symptom.has_known_cure},
          {"next_step", symptom.next_step},
          {"script_lines", sighting.script_lines},
          {"end_nodes", diagnosis.end_nodes},
          {"suspects", suspects},
          {"source", symptom.source.empty() ? ExplanationJson() : ExplanationJson(symptom.source)}};
}

}  // namespace

std::string explanation_text(const Explanation& explanation) {
  std::vector<std::string> paragraphs;
  if (explanation.outcome == LogOutcome::passed && explanation.last_passed)
    paragraphs.emplace_back(passed_text(*explanation.last_passed));
  bool names_layers = false;
  bool has_error = false;
  for (const Diagnosis& diagnosis : explanation.diagnoses) {
    paragraphs.push_back(diagnosis_text(diagnosis, explanation));
    const bool is_error = diagnosis.sighting.severity == Severity::error;
    has_error = has_error || is_error;
    names_layers = names_layers || (is_error && !diagnosis.layers.empty());
  }
  if (explanation.outcome == LogOutcome::unknown && !has_error) {
    paragraphs.insert(paragraphs.begin(),
                      "This log is unknown: it has no error that headrace recognises, and no sign that DFC "
                      "finished a stage.\nGive all of DFC's output, with stderr.");
  }
  if (names_layers) paragraphs.push_back(cut_text(explanation.cut));
  return join(paragraphs, "\n\n") + "\n";
}

std::string explanation_json(const Explanation& explanation) {
  ExplanationJson json = {{"outcome", to_string(explanation.outcome)},
                          {"last_passed", nullptr},
                          {"cut", nullptr},
                          {"findings", ExplanationJson::array()}};
  if (explanation.last_passed) json["last_passed"] = to_string(*explanation.last_passed);
  if (const std::optional<ExplainedCut>& cut = explanation.cut)
    json["cut"] = {{"source", to_string(cut->source)}, {"end_nodes", cut->end_nodes}};
  for (const Diagnosis& diagnosis : explanation.diagnoses)
    json["findings"].push_back(diagnosis_json(diagnosis, explanation));
  return json.dump(2, ' ', true, ExplanationJson::error_handler_t::replace) + "\n";
}

}  // namespace headrace
