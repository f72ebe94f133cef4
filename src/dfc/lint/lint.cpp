#include <algorithm>

#include "dfc/cuts/tail.h"
#include "dfc/lint/linter.h"

namespace headrace {
namespace {

constexpr Problem kUnsetLevel = {
    .code = "script-level",
    .severity = Severity::warning,
    .title = "The script sets no optimization level",
    .dfc_error =
        "No error: the level drops to 1 with fewer than 1024 samples, and to 0 without a GPU. That has "
        "cost a YOLO11n nearly all of its mAP",
    .fix = "Add `model_optimization_flavor(optimization_level=2)`, or the level that you want",
    .evidence = Evidence::confirmed,
    .source = "https://github.com/ultralytics/ultralytics/pull/25231",
    .repair_evidence = Evidence::confirmed};

constexpr Problem kNoNormalization = {
    .code = "script-normalization",
    .severity = Severity::warning,
    .title = "The model takes normalized images, and the script has no normalization",
    .dfc_error =
        "\"NegativeSlopeExponentNonFixable\", or random results once the chip is given pixels of 0..255",
    .fix = "Add `normalization1 = normalization(means, deviations)`, and calibrate on pixels of 0..255",
    .evidence = Evidence::confirmed,
    .source = "https://github.com/DanielDubinsky/yolo26_hailo/issues/1",
    .repair_evidence = Evidence::confirmed};

constexpr Problem kOneContext = {
    .code = "script-one-context",
    .severity = Severity::warning,
    .title = "The script allows one context, and the model has more layers than the chip has controllers",
    .dfc_error = "\"Model uses too many resources\", or that it could not fit in a single context",
    .fix = "Write `context_switch_param(mode=allowed)`",
    .source = "https://github.com/hailo-ai/hailo_model_zoo/issues/33"};

class Complaints final : public Reporter {
 public:
  void report(const Diagnostic& /*diagnostic*/) override { has_any = true; }
  bool has_any = false;
};

// Asking for a method by name keeps it from being dropped, as a level does.
bool sets_level(const ScriptStatement& statement) {
  if (statement.command.text == "model_optimization_flavor")
    return argument_of(statement, "optimization_level", 0) != nullptr;
  const ScriptValue* method = argument_of(statement, {}, 0);
  if (statement.command.text != "post_quantization_optimization" || method == nullptr ||
      (method->text != "finetune" && method->text != "adaround"))
    return false;
  const ScriptValue* policy = argument_of(statement, "policy");
  return policy == nullptr || GivenValue("policy", *policy).policy() != false;
}

void lint_missing_lines(Linter& linter, bool needs_normalization) {
  if (std::ranges::none_of(linter.statements, sets_level)) linter.faults.push_back({&kUnsetLevel});
  const auto normalizes = [](const ScriptStatement& line) { return line.command.text == "normalization"; };
  if (needs_normalization && std::ranges::none_of(linter.statements, normalizes))
    linter.faults.push_back({&kNoNormalization});
}

// Only layers with weights are counted, since DFC merges some of the others into those.
void lint_one_context(Linter& linter, int64_t controllers) {
  const ScriptValue* mode = nullptr;
  for (const ScriptStatement& statement : linter.statements) {
    const ScriptValue* given = argument_of(statement, "mode");
    if (statement.command.text == "context_switch_param" && given != nullptr) mode = given;
  }
  const int64_t layers = std::ranges::count_if(linter.layers, [](const SourceLayer& layer) {
    return layer.kind == "conv" || layer.kind == "dw" || layer.kind == "deconv" || layer.kind == "fc";
  });
  if (mode == nullptr || GivenValue("mode", *mode).policy() != false || layers <= controllers) return;
  linter.faults.push_back({&kOneContext, mode->place,
                           cat(layers, " layers have weights, and there are ", controllers, " controllers")});
}

}  // namespace

std::optional<std::vector<ScriptLayer>> Linter::select(const ScriptValue& selector) const {
  Complaints complaints;
  std::vector<ScriptLayer> selected = names.select({"layers", selector}, complaints);
  if (complaints.has_any && selected.empty()) return std::nullopt;
  return selected;
}

const SourceLayer* Linter::layer_named(const std::string& name) const {
  const auto found = std::ranges::find(layers, without_scope(name), &SourceLayer::name);
  return found == layers.end() ? nullptr : &*found;
}

const ScriptValue* argument_of(const ScriptStatement& statement, std::string_view keyword,
                               std::optional<size_t> position) {
  const ScriptValue* positional = nullptr;
  size_t count = 0;
  for (const ScriptArgument& argument : statement.arguments) {
    if (argument.keyword && argument.keyword->text == keyword) return &argument.value;
    if (!argument.keyword && count++ == position) positional = &argument.value;
  }
  return positional;
}

std::vector<ScriptFault> lint_scripts(std::span<const ModelScript> scripts, const Survey& cut,
                                      bool needs_normalization, int64_t controllers) {
  Linter linter = {scripts, cut, likely_layers(cut), chip_end_nodes(cut)};
  linter.names = ScriptLayers({cut.model(), cut.imported().graph, linter.layers, linter.end_nodes});
  for (const ModelScript& script : scripts) {
    for (ScriptStatement& statement : parse_statements(script.name, script.text)) {
      for (const ScriptValue& target : statement.targets)
        linter.names.declare_layer(without_scope(target.text));
      linter.statements.push_back(std::move(statement));
    }
  }
  for (const auto lint : {lint_layer_names, lint_forced_ranges, lint_precisions, lint_nms}) lint(linter);
  lint_missing_lines(linter, needs_normalization);
  lint_one_context(linter, controllers);
  return std::move(linter.faults);
}

std::vector<const Problem*> script_problems() {
  std::vector<const Problem*> problems;
  for (const auto group : {layer_name_problems, quantization_problems, nms_problems})
    std::ranges::copy(group(), std::back_inserter(problems));
  problems.insert(problems.end(), {&kUnsetLevel, &kNoNormalization, &kOneContext});
  return problems;
}

}  // namespace headrace
