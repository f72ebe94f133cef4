#include "driver/chip/export_repairs.h"

#include <algorithm>

#include "dfc/surgery/nodes.h"
#include "dfc/surgery/parts.h"
#include "driver/chip/subject.h"

namespace headrace {
namespace {

// A name is a node's or a tensor's. A repair may have replaced the node, but not what it gives.
const SourceNode& node_to_split_at(const std::string& name, const SourceModel& original,
                                   const Survey& survey) {
  const std::vector<SourceNode>& nodes = survey.model().graph.nodes;
  const auto before = std::ranges::find(original.graph.nodes, name, &SourceNode::name);
  const auto now = std::ranges::find(nodes, name, &SourceNode::name);
  const bool was_node = before != original.graph.nodes.end() && !before->outputs.empty();
  const SourceNode* node = survey.producer(was_node ? before->outputs[0] : name);
  if (now != nodes.end() && (node == nullptr || !survey.is_on_chip(*node))) node = &*now;
  if (node == nullptr) {
    const std::vector<std::string> near = near_matches(name, survey.model().node_names(), 1);
    throw Error("node-name",
                was_node ? cat("the repaired model no longer has the node ", ticked(name), " to split at")
                         : cat("the model has no node or tensor ", ticked(name), " to split at"),
                near.empty() ? "`headrace inspect` lists each layer's nodes"
                             : cat("did you mean ", ticked(near[0]), "?"));
  }
  return *node;
}

bool feeds_own_part(const Survey& survey, const SourceNode& node) {
  const auto is_beside = [&](const SourceNode* reader) { return shares_part(survey, node, reader); };
  return std::ranges::any_of(node.outputs, [&](const std::string& tensor) {
    return std::ranges::any_of(survey.consumers(tensor), is_beside);
  });
}

bool advises_the_host(const Problem& problem) {
  return problem.fix.find("host") != std::string_view::npos &&
         problem.fix.find("--split-at") != std::string_view::npos;
}

// A product of two activations is among them, since that depends on the data.
std::set<std::string> nodes_dfc_may_refuse(const Survey& survey, DfcLine line) {
  std::set<std::string> refused;
  for (const Finding& finding : find_problems(survey.parted(), line)) {
    if (finding.problem->severity == Severity::error || advises_the_host(*finding.problem))
      refused.insert(finding.onnx_nodes.begin(), finding.onnx_nodes.end());
  }
  for (const SourceNode* node : survey.chip_nodes("MatMul")) {
    if (multiplies_activations(survey, *node)) refused.insert(node->name);
  }
  return refused;
}

// The repairs may have left nothing of a chip part between two of the host's.
void join_host_parts(PartedModel& parted) {
  const std::vector<int> used = Survey(parted).parts();
  for (size_t index = 1; index < used.size(); ++index) {
    if (is_chip_part(used[index - 1]) || is_chip_part(used[index])) continue;
    for (auto& [node, part] : parted.parts) part = part == used[index - 1] ? used[index] : part;
  }
}

}  // namespace

RepairedModel repaired_for_export(const Archive& archive, DfcLine line, const DfcExportOptions& how,
                                  Reporter& reporter) {
  PartedModel whole = parted_model(archive);
  if (how.time_axis) whole.time_axis = parse_choice<TimeAxis>("--time-axis", *how.time_axis);
  RepairedModel repaired = repair_model(std::move(whole), line, how.allows_approximations);
  if (how.split_at.empty()) return repaired;

  const Survey survey(repaired.parted);
  const std::set<std::string> refused = nodes_dfc_may_refuse(survey, line);
  std::set<std::string> ends;
  std::set<std::string> hosted;
  for (const std::string& name : how.split_at) {
    const SourceNode& node = node_to_split_at(name, archive.source, survey);
    if (refused.contains(node.name)) {
      hosted.insert(node.name);
    } else if (survey.is_on_chip(node) && feeds_own_part(survey, node)) {
      ends.insert(node.name);
    } else {
      reporter.warn("export-split", cat("--split-at ", ticked(name), " has no effect: ",
                                        survey.is_on_chip(node) ? "a part ends there already"
                                                                : "that node runs on the host already"));
    }
  }
  RepairedModel split = repair_model(split_model(survey, ends, hosted), line, how.allows_approximations);
  for (const Finding& repair : split.repairs) add_finding(repaired.repairs, repair);
  join_host_parts(split.parted);
  return {std::move(split.parted), std::move(repaired.repairs), split.has_chip_nodes};
}

}  // namespace headrace
