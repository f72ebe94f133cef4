// PyTorch's scaled_dot_product_attention ends its Softmax with Where(IsNaN(p), 0, p), for rows with no key.
#include <algorithm>
#include <cmath>

#include "dfc/tokens/operands.h"
#include "dfc/tokens/rules.h"

namespace headrace::tokens {
namespace {

// The fewest finite entries in any row.
int64_t fewest_finite(const Tensor& mask) {
  const std::vector<float> values = mask.to_vector<float>();
  const int64_t keys = mask.shape().channels();
  int64_t fewest = keys;
  for (auto row = values.begin(); row != values.end(); row += keys)
    fewest =
        std::min<int64_t>(fewest, std::count_if(row, row + keys, [](float x) { return std::isfinite(x); }));
  return fewest;
}

// Whether every row of scores has a finite one. Two masks could together hide what neither does alone.
bool keeps_a_key(const Survey& survey, const std::string& scores, bool is_masked_later = false) {
  const SourceNode* node = survey.producer(scores);
  if (node == nullptr || !is_one_of(*node, {"Add", "Div", "Einsum", "MatMul", "Mul"})) return false;
  if (is_one_of(*node, {"Einsum", "MatMul"})) return true;
  const size_t fixed = survey.constant_input(*node, 0) != nullptr ? 0 : 1;
  const Tensor* operand = survey.constant_input(*node, fixed);
  if (operand == nullptr) return false;
  const int64_t finite = fewest_finite(*operand);
  const bool masks = finite < operand->shape().channels();
  if (finite == 0 || (masks && is_masked_later)) return false;
  return keeps_a_key(survey, node->inputs[1 - fixed], is_masked_later || masks);
}

std::vector<Match> find_nan_guards(const Survey& survey) {
  std::vector<Match> matches;
  for (const SourceNode* guard : survey.chip_nodes("Where")) {
    if (!is_nan_guard(survey, *guard)) continue;
    const SourceNode* test = survey.producer(guard->inputs[0]);
    const SourceNode* softmax = survey.producer(guard->inputs[2]);
    const bool is_idle = softmax_axis(survey, *softmax) == shape_of(survey, guard->inputs[2]).rank() - 1 &&
                         keeps_a_key(survey, softmax->inputs[0]);
    const auto remove = [&survey, guard](SourceEditor& editor) {
      bypass(survey, editor, *guard, guard->inputs[2]);
    };
    matches.push_back(
        {{guard, test}, is_idle ? "" : "its mask may leave a query with no key", remove, !is_idle});
  }
  return matches;
}

}  // namespace

bool is_nan_guard(const Survey& survey, const SourceNode& node) {
  if (node.op != "Where") return false;
  const std::string& weights = node.inputs[2];
  const SourceNode* test = survey.producer(node.inputs[0], "IsNaN");
  return test != nullptr && test->inputs[0] == weights && survey.producer(weights, "Softmax") != nullptr &&
         shape_of(survey, weights) == shape_of(survey, node.outputs[0]);
}

Rule nan_guard_rule() {
  return {
      {.code = "softmax-nan-guard",
       .severity = Severity::warning,
       .title = "IsNaN and Where guard attention's Softmax, as scaled_dot_product_attention exports it",
       .dfc_error = "Probably an IndexError or an unsupported op, in the parser",
       .fix = "Remove the guard, which does nothing while every query has a key, or export eager attention",
       .evidence = Evidence::unconfirmed,
       .source = "inferred from one tester's probes, in which a Where alone does not parse",
       .repair_evidence = Evidence::unconfirmed},
      find_nan_guards};
}

}  // namespace headrace::tokens
