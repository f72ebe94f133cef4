// Values whose ranges DFC's quantizer has refused. The reports give no threshold, so these are only risks.
#pragma once

#include "dfc/rules/rule.h"
#include "formats/archive/directives.h"
#include "quant/samples.h"

namespace headrace {

// The product of a nearly uniform attention's weights and its values, where DFC may stop at "shift delta".
// Its input 0 is the weights, on whichever side the ONNX node has them.
struct MatMulRisk {
  std::string onnx_node;
  ValueRange weights;
  ValueRange values;
  ValueRange widened;  // for input 0, and from zero
};

// The samples have the inputs of the survey's model, in order.
std::vector<MatMulRisk> matmuls_at_risk(const Survey& survey, const Samples& samples, const Workshop& shop);

// Those, and the other risks. The samples pass through `steps` first.
std::vector<Finding> range_findings(const Survey& survey, const Samples& samples, const Workshop& shop,
                                    const std::vector<InputEdit>& steps);

// For want of samples: the attention that could be at risk.
std::vector<Finding> unmeasured_range_findings(const Survey& survey);

std::vector<const Problem*> range_problems();

}  // namespace headrace
