#include "dfc/layouts/chain.h"

#include <algorithm>

namespace headrace::layouts {
namespace {

std::vector<Step> steps_of(const Survey& survey, const SourceNodes& nodes) {
  std::vector<Step> steps;
  for (const SourceNode* node : nodes) {
    Step step = {*survey.shape(node->outputs[0]), {}};
    if (node->op == "Transpose") {
      for (int axis = step.shape.rank() - 1; axis >= 0; --axis) step.order.push_back(axis);
      step.order = attribute_or(*node, "perm", step.order);
      for (int64_t& axis : step.order) axis = from_front(axis, step.shape.rank());
    }
    steps.push_back(std::move(step));
  }
  return steps;
}

bool continues_chain(const Survey& survey, const SourceNode* first, const SourceNode* second) {
  return is_layout_node(survey, first) && is_layout_node(survey, second) &&
         survey.sole_consumer(first->outputs[0]) == second && shares_part(survey, *first, second);
}

SourceNode node_for_step(SourceEditor& editor, const std::string& input, const Step& step) {
  if (step.order.empty())
    return {.op = "Reshape", .inputs = {input, editor.integers(step.shape.to_vector())}};
  return {.op = "Transpose", .inputs = {input}, .attributes = {{"perm", step.order}}};
}

}  // namespace

bool is_layout_node(const Survey& survey, const SourceNode* node) {
  return node != nullptr && is_one_of(*node, {"Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze"}) &&
         !survey.computes_constant(*node) && fixed_rank(survey, node->inputs[0]) >= 0 &&
         fixed_rank(survey, node->outputs[0]) >= 0;
}

Chain::Chain(const Survey& survey, SourceNodes layout_nodes)
    : nodes(std::move(layout_nodes)),
      steps(steps_of(survey, nodes)),
      effect(Rearrangement(*survey.shape(input())).then(steps)) {}

std::string Chain::description() const {
  return cat(to_string(effect.source()), " becomes ", to_string(effect.result()));
}

Chain chain_ending_at(const Survey& survey, const SourceNode& last) {
  SourceNodes nodes = {&last};
  while (continues_chain(survey, survey.producer(nodes.back()->inputs[0]), nodes.back()))
    nodes.push_back(survey.producer(nodes.back()->inputs[0]));
  std::ranges::reverse(nodes);
  return {survey, std::move(nodes)};
}

std::vector<Chain> chip_chains(const Survey& survey) {
  std::vector<Chain> chains;
  for (const SourceNode* node : survey.chip_nodes()) {
    if (is_layout_node(survey, node) &&
        !continues_chain(survey, node, survey.sole_consumer(node->outputs[0])))
      chains.push_back(chain_ending_at(survey, *node));
  }
  return chains;
}

std::string add_steps(SourceEditor& editor, std::string tensor, std::span<const Step> steps) {
  for (const Step& step : steps) {
    const SourceNode written = node_for_step(editor, tensor, step);
    tensor = editor.add(written.op, written.inputs, written.attributes);
  }
  return tensor;
}

void produce_by_steps(SourceEditor& editor, const std::string& tensor, const std::string& input,
                      std::span<const Step> steps) {
  const SourceNode last =
      node_for_step(editor, add_steps(editor, input, steps.first(steps.size() - 1)), steps.back());
  editor.produce(tensor, last.op, last.inputs, last.attributes);
}

void replace_with_steps(SourceEditor& editor, const SourceNode& node, const std::string& input,
                        std::span<const Step> steps) {
  const SourceNode last =
      node_for_step(editor, add_steps(editor, input, steps.first(steps.size() - 1)), steps.back());
  editor.replace(node, last.op, last.inputs, last.attributes);
}

}  // namespace headrace::layouts
