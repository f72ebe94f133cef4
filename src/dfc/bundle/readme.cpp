#include <algorithm>

#include "dfc/bundle/bundle.h"

namespace headrace {
namespace {

// Names come from the user's files, and must not become links or markup.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (std::string_view("\\`*_[]<>&|~$").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string markdown_code(std::string_view text) {
  const std::string shown = printable(text);
  std::string fence = "`";
  while (shown.find(fence) != std::string::npos) fence += '`';
  const std::string gap = fence.size() > 1 ? " " : "";
  return cat(fence, gap, shown, gap, fence);
}

std::string markdown_names(std::vector<std::string> names) {
  std::ranges::transform(names, names.begin(), markdown_code);
  return join(names);
}

std::string finding_item(const Finding& finding, const std::string& label) {
  std::string text = cat("- **", finding.problem->code, "**", label.empty() ? "" : cat(" (", label, ")"),
                         ": ", finding.problem->title, ". Fix: ", finding.problem->fix, ".\n");
  if (!finding.onnx_nodes.empty()) text += cat("  - Nodes: ", markdown_names(finding.onnx_nodes), "\n");
  for (const std::string& detail : finding.details) text += cat("  - ", markdown_text(detail), "\n");
  return text;
}

std::string commands_section(const Bundle& bundle) {
  const bool changes_outputs =
      std::ranges::any_of(bundle.parts, [](const BundlePart& part) { return part.script.changes_outputs; });
  return cat(
      "## Commands\n\nWhere DFC ", bundle.dfc_major_version(),
      ".x is installed:\n\n```sh\npython compile_hef.py          # writes build/npu1.hef, and one for each "
      "further part\n",
      changes_outputs ? "python compile_hef.py --raw    # the same without NMS or other changes to the "
                        "outputs: build/npu1_raw.hef\n"
                      : "",
      "```\n\nThen copy the whole folder to the machine with the chip, which needs HailoRT, NumPy and ONNX "
      "Runtime:\n\n```sh\npython run_model.py            # runs all the parts on reference_inputs.npz\n"
      "python measure_snr.py          # the chip's outputs against float, in dB\n```\n\n",
      changes_outputs ? "The host's remainder and `measure_snr.py` need the `--raw` HEF.\n\n" : "",
      "If DFC fails, `headrace explain build/failure.log --model npu1.onnx` says why. Whatever DFC does, a "
      "report of it in headrace's issue tracker improves the rules.\n\n");
}

std::string parts_section(const Bundle& bundle) {
  std::string text = "## Parts, in running order\n\n";
  for (const SourcePort& port : bundle.inputs) {
    const bool is_image = &port == bundle.inputs.data() && !bundle.preparation.empty();
    text += cat("- Input ", markdown_code(port.name), " is ",
                markdown_code(to_string(port.shape.value_or(std::vector<SourceDim>()))), ": ",
                is_image ? bundle.preparation : "in the units of the calibration data", ".\n");
  }
  for (const BundlePart& part : bundle.parts) {
    text += cat("- `", part.stem, ".onnx` runs on the ", part.is_on_chip ? "chip" : "host");
    if (!part.is_on_chip) {
      text += cat(", from ", markdown_names(part.inputs), " to ", markdown_names(part.outputs), ".\n");
      continue;
    }
    text += cat(", with the script `", part.stem, ".alls`. Its frames are NHWC:\n");
    for (const ChipPort& port : part.chip_inputs)
      text += cat("  - takes ", markdown_code(port.name), " as `", port.frame(), "`, calibrated by `",
                  port.origin, "`\n");
    for (const ChipPort& port : part.chip_outputs)
      text += cat("  - gives ", markdown_code(port.name), " as `", port.frame(), "`\n");
  }
  return text +
         "\nThe ONNX files keep the model's own units and layouts. The calibration and reference inputs are "
         "what the chip takes, before any `normalization` in a script.\n\n";
}

std::string changes_section(const Bundle& bundle) {
  std::string text = cat("## Changes to the graph\n\nOn ", count_of(bundle.samples, "calibration sample"),
                         ", the parts together give ", agreement_text(bundle.snr), ", in float.\n\n");
  for (const Finding& repair : bundle.repairs) text += finding_item(repair, caveats_of(repair));
  text += bundle.repairs.empty() ? "No repair was made.\n"
                                 : "\nAn unconfirmed repair is one that nobody has reported DFC to accept.\n";
  for (const BundlePart& part : bundle.parts) {
    if (part.script.changes.empty()) continue;
    text += cat("\n## Changes in ", part.stem, ".alls\n\n");
    for (const std::string& change : part.script.changes) text += cat("- ", markdown_text(change), "\n");
  }
  return text;
}

}  // namespace

std::string readme_of(const Bundle& bundle) {
  std::string text =
      cat("# ", markdown_code(bundle.name), " for ", markdown_code(bundle.target),
          "\n\nheadrace wrote this folder for one run of Hailo's Dataflow Compiler (DFC). It follows "
          "public reports, and has not been run against DFC or a chip.\n\n");
  if (!bundle.remaining.empty()) text += "## Problems that remain\n\n";
  for (const Finding& finding : bundle.remaining)
    text += finding_item(finding, finding.problem->severity == Severity::error ? "error" : "warning");
  return cat(text, bundle.remaining.empty() ? "" : "\n", commands_section(bundle), parts_section(bundle),
             changes_section(bundle));
}

}  // namespace headrace
