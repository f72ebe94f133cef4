#include "dfc/tokens/sequence.h"

#include <algorithm>

namespace headrace::tokens {
namespace {

bool is_all_zeros(const Tensor* values) {
  return values != nullptr && std::ranges::count(values->to_vector<float>(), 0.0F) == values->size();
}

// Whether added entries along this axis would be zeros, and so could be summed over.
bool vanishes_when_padded(const Survey& survey, int part, const std::string& tensor, int axis) {
  if (survey.constant(tensor) != nullptr) return true;
  const SourceNode* node = survey.producer(tensor);
  if (!is_in_part(survey, node, part)) return false;
  if (node->op == "Softmax") return softmax_axis(survey, *node) == axis;
  const AxisLabels labels(survey, *node);
  const auto comes_from = [&](size_t index) {
    const std::string& input = node->inputs[index];
    if (survey.constant(input) != nullptr || labels.of_output(axis) < 0) return false;
    for (int own = 0; own < shape_of(survey, input).rank(); ++own) {
      if (labels.of_input(index, own) == labels.of_output(axis))
        return vanishes_when_padded(survey, part, input, own);
    }
    return false;
  };
  if (node->op == "Mul") return comes_from(0) || comes_from(1);
  if (node->op == "Where") {
    return (is_all_zeros(survey.constant_input(*node, 1)) && comes_from(2)) ||
           (is_all_zeros(survey.constant_input(*node, 2)) && comes_from(1));
  }
  return is_one_of(*node,
                   {"Cast", "Div", "Dropout", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}) &&
         comes_from(0);
}

class AxisFollower {
 public:
  AxisFollower(const Survey& survey, int part) : survey_(survey) { sequence_.part = part; }

  Sequence follow(const std::string& start, int start_axis) && {
    sequence_.length = shape_of(survey_, start)[start_axis];
    reach(start, start_axis);
    while (!waiting_.empty()) {
      const auto [tensor, axis] = std::move(waiting_.back());
      waiting_.pop_back();
      if (const SourceNode* producer = survey_.producer(tensor); is_inside(producer)) {
        const AxisLabels labels(survey_, *producer);
        cross(*producer, labels, labels.of_output(axis));
        sequence_.holds_tokens = sequence_.holds_tokens || writes_tokens(*producer, axis);
      }
      for (const SourceNode* reader : survey_.consumers(tensor)) {
        if (is_inside(reader)) enter(*reader, tensor, axis);
      }
    }
    return std::move(sequence_);
  }

 private:
  bool is_inside(const SourceNode* node) const { return is_in_part(survey_, node, sequence_.part); }

  void reach(const std::string& tensor, int axis) {
    if (survey_.constant(tensor) == nullptr && sequence_.axes[tensor].insert(axis).second)
      waiting_.emplace_back(tensor, axis);
  }

  void stop_at(const SourceNode& node) {
    if (sequence_.obstacle == nullptr) sequence_.obstacle = &node;
  }

  // Tokens are the rows of a matrix product or of a norm, or are joined to learned ones.
  bool writes_tokens(const SourceNode& node, int axis) const {
    if (shape_of(survey_, node.outputs[0]).rank() - 2 != axis) return false;
    if (node.op == "MatMul") return shape_of(survey_, node.inputs[1]).rank() >= 2;
    if (node.op != "Concat") return is_one_of(node, {"Gemm", "LayerNormalization"});
    return axis_of(survey_, node, 0) == axis &&
           std::ranges::any_of(node.inputs,
                               [this](const std::string& in) { return survey_.constant(in) != nullptr; });
  }

  void enter(const SourceNode& node, const std::string& tensor, int axis) {
    const AxisLabels labels(survey_, node);
    // A subgraph may read it.
    if (std::ranges::count(node.inputs, tensor) == 0) stop_at(node);
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.inputs[index] == tensor) cross(node, labels, labels.of_input(index, axis));
    }
  }

  void cross(const SourceNode& node, const AxisLabels& labels, int label) {
    std::set<int>& crossed = sequence_.nodes[&node];
    if (label == AxisLabels::kOpaque) stop_at(node);
    if (label < 0 || !crossed.insert(label).second) return;
    bool is_exact = !labels.is_summed(label);
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Shape shape = shape_of(survey_, node.inputs[index]);
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (labels.of_input(index, axis) != label || shape[axis] != sequence_.length) continue;
        reach(node.inputs[index], axis);
        is_exact = is_exact || vanishes_when_padded(survey_, sequence_.part, node.inputs[index], axis);
      }
    }
    if (!is_exact) stop_at(node);
    for (const std::string& output : node.outputs) {
      for (int axis = 0; axis < shape_of(survey_, output).rank(); ++axis) {
        if (labels.of_output(axis) == label) reach(output, axis);
      }
    }
  }

  const Survey& survey_;
  Sequence sequence_;
  std::vector<std::pair<std::string, int>> waiting_;
};

}  // namespace

bool Sequence::has(const std::string& tensor, int axis) const {
  const auto found = axes.find(tensor);
  return found != axes.end() && found->second.contains(axis);
}

Sequence follow_axis(const Survey& survey, int part, const std::string& tensor, int axis) {
  return AxisFollower(survey, part).follow(tensor, axis);
}

}  // namespace headrace::tokens
