#include "driver/chip/data_problems.h"

#include <algorithm>
#include <array>

#include "dfc/rules/sources.h"

namespace headrace {
namespace {

constexpr Problem scaling_problem(std::string_view code, Severity severity, std::string_view title) {
  return {
      .code = code,
      .severity = severity,
      .title = title,
      .dfc_error = "\"NegativeSlopeExponentNonFixable\", or a model that compiles and gives nonsense",
      .fix =
          "Normalize exactly once: give DFC pixels of 0..255, and the model's means and deviations in one "
          "`normalization` line",
      .evidence = Evidence::confirmed,
      .source = "https://github.com/DanielDubinsky/yolo26_hailo/issues/1"};
}

constexpr Problem sample_problem(std::string_view code, std::string_view title) {
  return {.code = code,
          .severity = Severity::warning,
          .title = title,
          .dfc_error = "Lost accuracy, or \"NegativeSlopeExponentNonFixable\"",
          .fix = "Use 64 or more real inputs, as varied as those that the model will meet",
          .evidence = Evidence::confirmed,
          .source = "https://github.com/ultralytics/ultralytics/pull/25260"};
}

constexpr std::array kDataProblems = {
    scaling_problem("calib-range", Severity::error,
                    "The calibration data is not in the range that the model states"),
    scaling_problem("calib-range", Severity::warning,
                    "The calibration data seems not to be in the model's range"),
    scaling_problem("normalized-twice", Severity::warning, "The script normalizes an input twice"),
    scaling_problem("normalization-units", Severity::warning,
                    "A normalization seems to be in fractions of 1"),
    sample_problem("calib-few", "There are very few calibration samples"),
    sample_problem("calib-duplicates", "Some calibration samples are copies"),
    sample_problem("calib-noise", "The calibration data looks like noise"),
    sample_problem("calib-constant", "The calibration data is constant"),
    Problem{.code = "calib-not-finite",
            .title = "A calibration sample has NaN or infinite values",
            .dfc_error = "Probably an error about NaN values in the parameters",
            .fix = "Remove the sample, or mend what made it",
            .evidence = Evidence::unconfirmed,
            .source = "No range can be measured from such values"},
    Problem{.code = "calib-shape",
            .title = "The calibration arrays do not fit the model's inputs",
            .dfc_error = "\"BadInputsShape\"",
            .fix = "Resize and stack the samples, or give a folder of images",
            .evidence = Evidence::confirmed,
            .source = kParserFixLog},
    Problem{.code = "calib-layout",
            .severity = Severity::warning,
            .title = "The calibration array suits headrace, but is not laid out as DFC wants it",
            .dfc_error = "\"BadInputsShape\", or a crash in a LayerNorm",
            .fix = "Give DFC [samples, height, width, channels]; a sequence has a height of 1",
            .evidence = Evidence::confirmed,
            .source = kParserFixLog,
            .repair_evidence = Evidence::confirmed},
    Problem{
        .code = "calib-level",
        .severity = Severity::note,
        .title = "With fewer than 1024 samples, DFC lowers its optimization level unless a script sets one",
        .dfc_error = "No error, but that has cost a YOLO11n nearly all of its mAP",
        .fix = "Set the level with `model_optimization_flavor`",
        .evidence = Evidence::confirmed,
        .source = "https://github.com/ultralytics/ultralytics/pull/25231",
        .repair_evidence = Evidence::confirmed},
    Problem{.code = "script-file-moved",
            .severity = Severity::note,
            .title = "The NMS file is not at the path that the script gives",
            .dfc_error = "An error that the post-process config was not found",
            .fix = "Correct the path",
            .evidence = Evidence::confirmed,
            .source = "Public user reports on the model zoo's wheel",
            .repair_evidence = Evidence::unconfirmed},
};

}  // namespace

std::span<const Problem> data_problems() { return kDataProblems; }

const Problem* data_problem(std::string_view code, Severity severity) {
  const auto* found = std::ranges::find_if(kDataProblems, [&](const Problem& problem) {
    return problem.code == code && problem.severity == severity;
  });
  return found == kDataProblems.end() ? nullptr : found;
}

}  // namespace headrace
