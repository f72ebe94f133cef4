#include "dfc/rules/forecast.h"

#include <algorithm>

#include "dfc/rules/apply.h"
#include "dfc/surgery/nodes.h"

namespace headrace {
namespace {

// Repairs leave a convolution on the chip, and a dense layer unless it follows a recurrent one.
bool surely_keeps_a_layer(const SourceGraph& graph) {
  const auto has = [&graph](std::string_view ops) {
    return std::ranges::any_of(graph.nodes,
                               [ops](const SourceNode& node) { return is_op_among(node.op, ops); });
  };
  return has("Conv ConvTranspose") || (has("Gemm MatMul") && !has("LSTM GRU RNN"));
}

// Each repair costs an import of the model, so they are made only where they could change what matters.
bool needs_trial(const std::vector<Finding>& findings, const SourceGraph& graph) {
  const auto is_lasting_error = [](const Finding& finding) {
    return finding.problem->severity == Severity::error && !finding.is_repaired;
  };
  return std::ranges::any_of(findings, &Finding::is_repaired) &&
         (std::ranges::any_of(findings, is_lasting_error) || !surely_keeps_a_layer(graph));
}

}  // namespace

Forecast forecast_repairs(const PartedModel& model, DfcLine line) {
  Forecast forecast = {find_problems(model, line)};
  if (!needs_trial(forecast.findings, model.model.graph)) return forecast;
  std::vector<Finding> remaining;
  try {
    const RepairedModel repaired = repair_model(model, line, false);
    remaining = find_problems(repaired.parted, line);
    forecast.empties_chip = !repaired.has_chip_nodes;
  } catch (const InternalError&) {
    return forecast;  // `export` reports a repair that fails, and the findings hold without it
  }
  for (Finding& finding : forecast.findings) {
    if (std::ranges::count(remaining, finding.problem, &Finding::problem) > 0) continue;
    if (forecast.empties_chip && finding.is_repaired && finding.problem->severity != Severity::note)
      finding.details.emplace_back("the repairs would leave nothing for the chip");
    finding.is_repaired = !forecast.empties_chip;
    finding.is_approximate = false;
  }
  return forecast;
}

}  // namespace headrace
