#include "report/chip/check_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace headrace {
namespace {

constexpr size_t kMostNodesShown = 6;
constexpr size_t kMostDetailsShown = 8;

std::string evidence_words(Evidence evidence) {
  std::string words(to_string(evidence));
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string export_sentence(const Finding& finding) {
  if (!finding.is_repaired && !finding.is_approximate) return "does not repair it";
  return cat(finding.is_repaired ? "repairs it" : "has an approximate repair, with --approximate",
             finding.problem->repair_evidence == Evidence::unconfirmed
                 ? ", in a way that nobody has confirmed on DFC"
                 : "");
}

std::string finding_text(const Finding& finding) {
  const Problem& problem = *finding.problem;
  std::vector<std::string> lines = finding.details;
  if (lines.size() > kMostDetailsShown) {
    lines.resize(kMostDetailsShown);
    lines.push_back(cat("and ", finding.details.size() - kMostDetailsShown, " more, which --json lists"));
  }
  if (!finding.onnx_nodes.empty())
    lines.push_back(cat("nodes: ", first_names(finding.onnx_nodes, kMostNodesShown)));
  lines.push_back(cat("expect from DFC: ", problem.dfc_error));
  lines.push_back(cat("fix: ", problem.fix));
  lines.push_back(cat("export: ", export_sentence(finding)));
  lines.push_back(cat("evidence: ", evidence_words(problem.evidence), " (", problem.source, ")"));
  return to_string(
      Diagnostic{problem.severity, std::string(problem.code), std::string(problem.title), lines});
}

std::string verdict(const CheckResult& result) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::error, Severity::warning, Severity::note}) {
    if (const int64_t count = result.count(severity)) counts.push_back(count_of(count, to_string(severity)));
  }
  if (result.count(Severity::note) < std::ssize(result.findings)) return join(counts);
  return cat("no known problem", counts.empty() ? "" : cat(", and ", counts[0]));
}

std::string rule_section(const Problem& problem, std::optional<DfcLine> only_on) {
  const std::string_view chips = !only_on                     ? ""
                                 : only_on == DfcLine::hailo8 ? ", on the Hailo-8 and 8L"
                                                              : ", on the Hailo-10H and 15H";
  return cat("\n### `", problem.code, "` (", to_string(problem.severity), chips, ")\n\n", problem.title,
             ".\n\n- From DFC: ", problem.dfc_error, ".\n- Fix: ", problem.fix,
             ".\n- Evidence: ", evidence_words(problem.evidence), " (", problem.source, ").\n",
             problem.repair_evidence ? cat("- `export` has a repair, whose evidence is: ",
                                           evidence_words(*problem.repair_evidence), ".\n")
                                     : "");
}

}  // namespace

std::string rules_page() {
  std::string page =
      "# Rules\n\n"
      "This page is generated from the rules' own tables, by `./dev docs`. It lists all that\n"
      "[`headrace check`](check.md) can find, and that page explains the severities and the grades of "
      "evidence.\n"
      "None of it has been reproduced on the vendor's compiler (DFC) or on a chip.\n";
  for (const ProblemGroup& group : known_problems()) {
    page += cat("\n## ", group.title, "\n");
    for (const auto& [problem, only_on] : group.problems) page += rule_section(problem, only_on);
  }
  return page;
}

std::string check_text(const CheckResult& result) {
  std::string text;
  for (const Finding& finding : result.findings) text += finding_text(finding) + "\n\n";
  if (!result.end_nodes.empty()) text += cat("End nodes: ", printable(join(result.end_nodes, " ")), "\n");
  return cat(text, "For ", printable(result.target), ": ", verdict(result), "\n");
}

std::string check_json(const CheckResult& result) {
  using Json = nlohmann::ordered_json;
  Json findings = Json::array();
  for (const Finding& finding : result.findings) {
    const Problem& problem = *finding.problem;
    findings.push_back(
        {{"code", problem.code},
         {"severity", to_string(problem.severity)},
         {"onnx_nodes", finding.onnx_nodes},
         {"message", cat(problem.title, finding.details.empty() ? "" : ": ", join(finding.details, "; "))},
         {"details", finding.details},
         {"dfc_error", problem.dfc_error},
         {"fix", problem.fix},
         {"export_repairs", finding.is_repaired},
         {"needs_approximate", finding.is_approximate},
         {"evidence", to_string(problem.evidence)},
         {"source", problem.source}});
  }
  const Json document = {{"target", result.target}, {"findings", findings}, {"end_nodes", result.end_nodes}};
  return document.dump(2, ' ', true, Json::error_handler_t::replace);
}

}  // namespace headrace
