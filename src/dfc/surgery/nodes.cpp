#include "dfc/surgery/nodes.h"

#include <algorithm>

namespace headrace {
namespace {

enum class Towards : unsigned char { inputs, outputs };

bool meets_op(const Survey& survey, const SourceNode& start, Towards direction, std::string_view ops) {
  std::set<const SourceNode*> seen;
  for (SourceNodes waiting = {&start}; !waiting.empty();) {
    const SourceNode* node = waiting.back();
    waiting.pop_back();
    if (!shares_part(survey, start, node) || !seen.insert(node).second || survey.computes_constant(*node))
      continue;
    if (node != &start && is_op_among(node->op, ops)) return true;
    if (direction == Towards::inputs) {
      for (const std::string& tensor : node->tensors_read()) waiting.push_back(survey.producer(tensor));
    } else {
      for (const std::string& tensor : node->outputs)
        std::ranges::copy(survey.consumers(tensor), std::back_inserter(waiting));
    }
  }
  return false;
}

}  // namespace

bool is_op_among(std::string_view op, std::string_view names) {
  for (size_t start = 0, end = 0; start < names.size(); start = end + 1) {
    end = std::min(names.find(' ', start), names.size());
    if (names.substr(start, end - start) == op) return true;
  }
  return false;
}

bool is_activation(const SourceNode& node) {
  return is_one_of(node, {"Abs",      "Cast",     "Celu",        "Clip",      "Cos",      "Elu",       "Erf",
                          "Exp",      "Gelu",     "HardSigmoid", "HardSwish", "Identity", "LeakyRelu", "Log",
                          "Mish",     "Neg",      "Reciprocal",  "Relu",      "Selu",     "Sigmoid",   "Sin",
                          "Softplus", "Softsign", "Sqrt",        "Tanh"});
}

bool is_arithmetic(const SourceNode& node) {
  return is_one_of(node, {"Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Sum", "Mean", "PRelu"});
}

bool is_reduction(const SourceNode& node) { return node.domain.empty() && node.op.starts_with("Reduce"); }

bool has_window(const SourceNode& node) {
  return is_one_of(node, {"Conv", "ConvTranspose", "MaxPool", "AveragePool"});
}

bool is_dense(const Survey& survey, const SourceNode& node) {
  const Tensor* weights = is_one_of(node, {"Gemm", "MatMul"}) ? survey.constant_input(node, 1) : nullptr;
  return weights != nullptr && weights->shape().rank() == 2;
}

bool multiplies_activations(const Survey& survey, const SourceNode& node) {
  return is_one_of(node, {"MatMul", "Einsum"}) && node.inputs.size() == 2 &&
         survey.constant_input(node, 0) == nullptr && survey.constant_input(node, 1) == nullptr;
}

Shape shape_of(const Survey& survey, const std::string& tensor) {
  const Shape* shape = survey.shape(tensor);
  return shape != nullptr && shape->is_fixed() ? *shape : Shape();
}

int fixed_rank(const Survey& survey, const std::string& tensor) {
  const Shape* shape = survey.shape(tensor);
  return shape != nullptr && shape->is_fixed() && shape->elements() > 0 ? shape->rank() : -1;
}

std::vector<std::string> variable_inputs(const Survey& survey, const SourceNode& node) {
  std::vector<std::string> inputs = node.inputs;
  std::erase_if(inputs,
                [&](const std::string& name) { return name.empty() || survey.constant(name) != nullptr; });
  return inputs;
}

int axis_of(const Survey& survey, const SourceNode& node, int64_t fallback) {
  return from_front(attribute_or(node, "axis", fallback), shape_of(survey, node.inputs[0]).rank());
}

int softmax_axis(const Survey& survey, const SourceNode& softmax) {
  return axis_of(survey, softmax, softmax.opset < 13 ? 1 : -1);
}

bool is_in_part(const Survey& survey, const SourceNode* node, int part) {
  return node != nullptr && survey.parted().part_of(*node) == part;
}

bool shares_part(const Survey& survey, const SourceNode& node, const SourceNode* other) {
  return is_in_part(survey, other, survey.parted().part_of(node));
}

bool leads_to(const Survey& survey, const SourceNode& node, std::string_view ops) {
  return meets_op(survey, node, Towards::outputs, ops);
}

bool comes_after(const Survey& survey, const SourceNode& node, std::string_view ops) {
  return meets_op(survey, node, Towards::inputs, ops);
}

std::set<std::string> tensors_after(const SourceGraph& graph, std::set<std::string> tensors) {
  const auto is_found = [&tensors](const std::string& tensor) { return tensors.contains(tensor); };
  for (const SourceNode& node : graph.nodes) {
    if (std::ranges::any_of(node.tensors_read(), is_found))
      tensors.insert(node.outputs.begin(), node.outputs.end());
  }
  tensors.erase("");
  return tensors;
}

}  // namespace headrace
