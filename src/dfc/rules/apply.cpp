#include "dfc/rules/apply.h"

#include <algorithm>

#include "dfc/rules/families.h"

namespace headrace {
namespace {

// One repair can uncover another, but none undoes one, so real models need a few rounds.
constexpr int kMostRepairRounds = 256;

std::vector<Match> matches_of(const Rule& rule, const Survey& survey, DfcLine line) {
  return rule.only_on.value_or(line) == line ? rule.find(survey) : std::vector<Match>();
}

void record_match(std::vector<Finding>& findings, const Rule& rule, const Match& match) {
  const bool has_repair = match.repair != nullptr;
  Finding place = {.problem = &rule.problem,
                   .details = {match.detail},
                   .is_repaired = has_repair && !match.is_approximate,
                   .is_approximate = has_repair && match.is_approximate};
  for (const SourceNode* node : match.nodes) place.onnx_nodes.push_back(node->name);
  add_finding(findings, place);
}

// Makes those repairs that share no node; the rest are found again. Returns null if there was none.
std::unique_ptr<Survey> repair_matches(const Survey& survey, const Rule& rule,
                                       const std::vector<Match>& matches, bool allows_approximations,
                                       std::vector<Finding>& repairs) {
  std::optional<SourceEditor> editor;
  std::set<const SourceNode*> changed;
  for (const Match& match : matches) {
    if (!match.repair || (match.is_approximate && !allows_approximations)) continue;
    if (std::ranges::any_of(match.nodes, [&](const SourceNode* node) { return changed.contains(node); }))
      continue;
    changed.insert(match.nodes.begin(), match.nodes.end());
    if (!editor) editor.emplace(survey);
    editor->work_at(*match.nodes.front());
    match.repair(*editor);
    record_match(repairs, rule, match);
  }
  if (!editor) return nullptr;
  try {
    return std::make_unique<Survey>(std::move(*editor).finish());
  } catch (const Error& error) {
    throw InternalError(cat("the repair `", rule.problem.code, "` broke the model: ", error.what()));
  }
}

}  // namespace

const std::vector<Rule>& graph_rules() {
  static const std::vector<Rule> kRules = [] {
    std::vector<Rule> rules;
    for (const auto family : {cut_rules, operator_rules, layout_rules, token_rules})
      std::ranges::copy(family(), std::back_inserter(rules));
    return rules;
  }();
  return kRules;
}

void add_finding(std::vector<Finding>& findings, const Finding& more) {
  auto finding = std::ranges::find(findings, more.problem, &Finding::problem);
  if (finding == findings.end())
    finding = findings.insert(finding, {.problem = more.problem, .is_repaired = true});
  const auto add = [](std::vector<std::string>& list, const std::vector<std::string>& items) {
    for (const std::string& item : items) {
      if (!item.empty() && std::ranges::count(list, item) == 0) list.push_back(item);
    }
  };
  add(finding->onnx_nodes, more.onnx_nodes);
  add(finding->details, more.details);
  finding->is_repaired = finding->is_repaired && more.is_repaired;
  finding->is_approximate = finding->is_approximate || more.is_approximate;
}

std::unique_ptr<Survey> cut_model(PartedModel model) {
  auto survey = std::make_unique<Survey>(std::move(model));
  for (const Rule& rule : cut_rules()) {
    std::vector<Finding> repairs;
    if (auto cut = repair_matches(*survey, rule, rule.find(*survey), false, repairs)) return cut;
  }
  return survey;
}

std::vector<Finding> find_problems(const PartedModel& model, DfcLine line) {
  auto survey = std::make_unique<Survey>(model);
  const Rule* after_cuts = graph_rules().data() + cut_rules().size();
  std::vector<Finding> findings;
  for (const Rule& rule : graph_rules()) {
    const std::vector<Match> matches = matches_of(rule, *survey, line);
    for (const Match& match : matches) record_match(findings, rule, match);
    if (&rule >= after_cuts) continue;
    std::vector<Finding> recorded_already;
    if (auto cut = repair_matches(*survey, rule, matches, false, recorded_already)) survey = std::move(cut);
  }
  return findings;
}

RepairedModel repair_model(PartedModel model, DfcLine line, bool allows_approximations) {
  auto survey = std::make_unique<Survey>(std::move(model));
  std::vector<Finding> repairs;
  for (int round = 0; round < kMostRepairRounds; ++round) {
    bool has_changed = false;
    for (const Rule& rule : graph_rules()) {
      for (int pass = 0;; ++pass) {
        ensure(pass < kMostRepairRounds, "the repair `", rule.problem.code, "` never ends");
        auto next =
            repair_matches(*survey, rule, matches_of(rule, *survey, line), allows_approximations, repairs);
        if (next == nullptr) break;
        survey = std::move(next);
        has_changed = true;
      }
    }
    if (!has_changed) return {survey->parted(), std::move(repairs), !survey->chip_nodes().empty()};
  }
  throw InternalError("two repairs undo each other");
}

}  // namespace headrace
