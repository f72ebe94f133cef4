#include "driver/chip/check.h"

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "dfc/cuts/tail.h"
#include "dfc/har/har.h"
#include "dfc/lint/lint.h"
#include "dfc/rules/apply.h"
#include "dfc/rules/families.h"
#include "dfc/rules/forecast.h"
#include "driver/chip/check_data.h"
#include "driver/chip/check_reading.h"
#include "driver/chip/data_problems.h"
#include "driver/chip/ranges.h"
#include "driver/chip/subject.h"

namespace headrace {
namespace {

// The rules would judge the ONNX nodes that headrace makes of its layers, which DFC never sees.
void refuse_har(const ModelSource& source) {
  std::error_code unknown;
  if (!source.bytes && !std::filesystem::is_regular_file(source.path, unknown)) return;
  if (!is_har(source.content())) return;
  throw Error("file-kind", cat(ticked(source.path), " is a HAR, and the rules are about ONNX nodes"),
              "check the ONNX file that it was parsed from; for a failed run, use `headrace explain --har`");
}

std::vector<Finding> gravest_first(const std::vector<Finding>& findings) {
  std::vector<Finding> sorted;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    std::ranges::copy_if(findings, std::back_inserter(sorted),
                         [&](const Finding& finding) { return finding.problem->severity == severity; });
  }
  return sorted;
}

ProblemGroup group_of_rules(std::string_view title, const std::vector<Rule>& rules) {
  ProblemGroup group = {title};
  for (const Rule& rule : rules) group.problems.emplace_back(rule.problem, rule.only_on);
  return group;
}

ProblemGroup group_of_problems(std::string_view title, const std::vector<const Problem*>& problems) {
  ProblemGroup group = {title};
  for (const Problem* problem : problems) group.problems.emplace_back(*problem, std::nullopt);
  return group;
}

}  // namespace

int64_t CheckResult::count(Severity severity) const {
  return std::ranges::count(findings, severity,
                            [](const Finding& finding) { return finding.problem->severity; });
}

CheckResult check(const ModelSource& source, const Options& options, Reporter& reporter) {
  refuse_har(source);
  const Archive archive = open_subject(source, options);
  const DfcLine line = dfc_line_of(archive.target);
  if (options.calibration.size && !options.calibration.is_given())
    throw Error("usage", "--calib-size has no effect without --calib");
  if (options.image != ImageOptions{} && !options.calibration.is_given() && options.scripts.empty() &&
      archive.scripts.empty())
    reporter.warn("check-partial", "the flags about images have no effect without --calib or --script");
  const auto [model, obstacles] = readable_model(archive);
  if (!obstacles.empty() && (options.calibration.is_given() || !options.scripts.empty()))
    reporter.warn("check-partial",
                  "calibration data and scripts are checked only once the whole model can be read");
  if (!model) return {archive.target, obstacles};

  auto [findings, empties_chip] =
      obstacles.empty() ? forecast_repairs(*model, line) : Forecast{find_problems(*model, line)};
  findings.insert(findings.begin(), obstacles.begin(), obstacles.end());
  const std::unique_ptr<Survey> cut = cut_model(*model);
  if (obstacles.empty()) {
    for (Finding& finding : check_data_and_scripts(archive, *cut, options, reporter)) {
      finding.is_repaired = finding.is_repaired && !empties_chip;
      findings.push_back(std::move(finding));
    }
  }
  return {archive.target, gravest_first(findings), chip_end_nodes(*cut)};
}

std::vector<ProblemGroup> known_problems() {
  std::vector<const Problem*> data;
  for (const Problem& problem : data_problems()) data.push_back(&problem);
  return {group_of_problems("Reading the model", reading_problems()),
          group_of_rules("Cuts", cut_rules()),
          group_of_rules("Operators", operator_rules()),
          group_of_rules("Layouts", layout_rules()),
          group_of_rules("Tokens and sizes", token_rules()),
          group_of_problems("Calibration data", data),
          group_of_problems("Ranges", range_problems()),
          group_of_problems("Model scripts", script_problems())};
}

}  // namespace headrace
