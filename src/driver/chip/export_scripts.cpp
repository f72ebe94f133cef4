#include "driver/chip/export_scripts.h"

#include <algorithm>
#include <utility>

#include "dfc/lint/lint.h"
#include "dfc/rules/apply.h"
#include "dfc/script/translate.h"
#include "driver/chip/export_nms.h"
#include "driver/chip/subject.h"
#include "driver/script.h"
#include "target/target.h"

namespace headrace {
namespace {

// The commands go to DFC, so how headrace itself would follow them does not matter.
class WithoutOwnReading final : public Reporter {
 public:
  explicit WithoutOwnReading(Reporter& others) : others_(others) {}

  void report(const Diagnostic& diagnostic) override {
    const std::string& code = diagnostic.code;
    if (code != "script-ignored" && code != "script-approximated" && code != "edit-cut")
      others_.report(diagnostic);
  }

 private:
  Reporter& others_;
};

// With spaces, so that the other commands keep their places in messages.
void blank_out_decoding(ModelScript& script) {
  std::string text = script.text;
  const std::vector<ScriptStatement> statements = parse_statements(script.name, script.text);
  const auto start_of = [&](size_t index) {
    if (index == statements.size()) return text.end();
    const ScriptStatement& statement = statements[index];
    const ScriptValue& first = statement.targets.empty() ? statement.command : statement.targets[0];
    return text.begin() + static_cast<ptrdiff_t>(first.place.offset);
  };
  for (size_t index = 0; index < statements.size(); ++index) {
    const std::string& command = statements[index].command.text;
    if (command == "nms_postprocess" || command == "change_output_activation")
      std::replace_if(start_of(index), start_of(index + 1), [](char letter) { return letter != '\n'; }, ' ');
  }
  script.text = std::move(text);
}

// Nothing unless the scripts ask for NMS, and the model has a head that HailoRT decodes.
std::optional<Archive> with_own_decoding(const ModelSource& source, const Options& options) {
  Reporter silent;
  Archive archive = open_subject(source, options);
  std::vector<ModelScript> scripts = std::exchange(archive.scripts, {});
  if (!options.scripts.empty()) scripts = read_scripts(options.scripts, silent);
  const std::optional<DetectorSettings> asked = translate_scripts(scripts, nullptr, silent).edits.detector;
  if (!asked) return std::nullopt;
  archive.directives = {};
  archive.quantized.reset();
  const ParseOptions cut = {.end_nodes = load_float(source_of(archive), {}, silent).findings.end_nodes};
  const Postprocessing head = load_float(source_of(archive), {.parse = cut}, silent).postprocessing;
  if (!hailort_decodes(head)) return std::nullopt;

  std::string line = cat("nms_postprocess(meta_arch=", head.head);
  if (asked->score_threshold) line += cat(", nms_scores_th=", *asked->score_threshold);
  if (asked->iou_threshold) line += cat(", nms_iou_th=", *asked->iou_threshold);
  if (asked->max_per_class) line += cat(", max_proposals_per_class=", *asked->max_per_class);
  std::ranges::for_each(scripts, blank_out_decoding);
  scripts.push_back({"the model's head", line + ")"});
  archive.scripts = std::move(scripts);
  return archive;
}

std::vector<Finding> script_findings(const PartScript& written, const std::string& nms_file,
                                     const Survey& part, const Target& chip) {
  const std::vector<ModelScript> scripts = {{"the script", written.text, {{nms_file, written.nms_json}}}};
  std::vector<Finding> findings;
  for (const ScriptFault& fault :
       lint_scripts(scripts, part, false, chip.clusters * chip.controllers_per_cluster)) {
    if (fault.problem->severity != Severity::note)
      add_finding(findings, {fault.problem, fault.onnx_nodes, {fault.detail}});
  }
  return findings;
}

}  // namespace

Staged parse_for_export(const ModelSource& source, const Options& options, Reporter& reporter) {
  WithoutOwnReading filtered(reporter);
  try {
    return parse(source, options, filtered);
  } catch (const Error& misfit) {
    const bool may_be_nms =
        misfit.code() == "postprocess" || misfit.code() == "no-such-layer" || misfit.code() == "model-edit";
    const std::optional<Archive> archive = may_be_nms ? with_own_decoding(source, options) : std::nullopt;
    if (!archive) throw;
    Options rest = options;
    rest.scripts.clear();
    Staged staged = parse(source_of(*archive), rest, filtered);
    reporter.report({Severity::warning,
                     "export-nms",
                     "the script's NMS is for another model, so only its thresholds are kept",
                     {misfit.diagnostic().message},
                     "check that the script's other commands suit this model"});
    return staged;
  }
}

PartScript linted_script(ScriptPlan plan, const Survey& part, const std::string& target,
                         std::vector<Finding>& remaining) {
  const Target chip = load_target(target).value();
  for (;;) {
    PartScript written = write_script(plan);
    const std::vector<Finding> findings = script_findings(written, plan.nms_file, part, chip);
    size_t dropped = 0;
    for (const Finding& finding : findings) {
      for (const std::string& node : finding.onnx_nodes) {
        if (const NamedLayer* layer = layer_with_node(plan.layers, node))
          dropped += std::erase(plan.noisy_layers, layer->name);
      }
    }
    if (dropped > 0) continue;
    for (const Finding& finding : findings) add_finding(remaining, finding);
    return written;
  }
}

}  // namespace headrace
