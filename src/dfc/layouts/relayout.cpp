#include "dfc/layouts/relayout.h"

#include <algorithm>
#include <numeric>

#include "dfc/layouts/chain.h"
#include "dfc/surgery/repairs.h"

namespace headrace::layouts {
namespace {

bool needs_channels_first(const SourceNode& node) {
  return has_window(node) || is_one_of(node, {"GlobalAveragePool", "GlobalMaxPool", "BatchNormalization",
                                              "InstanceNormalization", "Resize"});
}

bool drops_axes(const SourceNode& node) {
  return is_reduction(node) && attribute_or<int64_t>(node, "keepdims", 1) == 0;
}

Axes first_axes(size_t count) {
  Axes axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Tensor transposed_matrix(const Tensor& matrix) {
  return Rearrangement(matrix.shape()).transposed({1, 0}).applied_to(matrix);
}

// Edits the copy of one node, whose variable operands are already the moved ones.
class NodeMover {
 public:
  NodeMover(SourceEditor& editor, const Survey& survey, const SourceNode& node, const AxisMove& move)
      : editor_(editor), survey_(survey), node_(node), copy_(editor.change(node)), move_(move) {}

  void rewrite() {
    if (is_arithmetic(node_) || node_.op == "Concat") constant_operands();
    if (is_one_of(node_, {"Concat", "Split", "Softmax", "LogSoftmax"}))
      copy_.attributes["axis"] = move_.place_of(axis_of(survey_, node_, node_.op == "Split" ? 0 : -1));
    if (has_window(node_)) window();
    if (is_reduction(node_)) reduction();
    if (is_dense(survey_, node_)) dense();
    if (node_.op == "LayerNormalization") layer_norm();
    if (node_.op == "Slice") slice();
    if (node_.op == "Pad")
      copy_.inputs[1] = editor_.integers(spread_bounds<int64_t>(listed(survey_, node_, "pads", 1), 0, 0));
    if (node_.op == "Resize") resize();
  }

 private:
  Axes places_of(Axes axes) const {
    for (int64_t& axis : axes) axis = move_.place_of(axis);
    return axes;
  }

  // A list of starts and then of ends, such as pads. A new axis starts at 0.
  template <class T>
  std::vector<T> spread_bounds(std::span<const T> bounds, T new_end, int first) const {
    std::vector<T> moved = move_.spread<T>(bounds.first(bounds.size() / 2), 0, first);
    for (const T end : move_.spread<T>(bounds.last(bounds.size() / 2), new_end, first)) moved.push_back(end);
    return moved;
  }

  // A constant that relied on broadcasting still does, as in [C] to [C,1,1], which is what exporters write.
  std::string moved_constant(const Tensor& values) const {
    Shape full;
    while (full.rank() + values.shape().rank() < move_.old_rank()) full.push_back(1);
    const bool broadcasts = full.rank() > 0;
    full = full.followed_by(values.shape());
    const Tensor moved = Rearrangement(full).then({move_.forward(full)}).applied_to(values.reshaped(full));
    Shape shape = moved.shape();
    while (broadcasts && shape.rank() > 0 && shape[0] == 1) shape = shape.slice(1, shape.rank());
    return editor_.constant(moved.reshaped(shape));
  }

  void constant_operands() {
    for (size_t index = 0; index < node_.inputs.size(); ++index) {
      const Tensor* values = survey_.constant_input(node_, index);
      if (values != nullptr && values->shape().rank() > 0) copy_.inputs[index] = moved_constant(*values);
    }
  }

  void window() {
    if (const Tensor* weights = survey_.constant_input(node_, 1)) {
      copy_.inputs[1] = editor_.constant(weights->reshaped(move_.forward(weights->shape()).shape));
      copy_.attributes["kernel_shape"] = weights->shape().slice(2, move_.old_rank()).to_vector();
    }
    for (auto& [name, attribute] : copy_.attributes) {
      Axes* sizes = std::get_if<Axes>(&attribute);
      if (sizes == nullptr) continue;
      *sizes = name == "pads" ? spread_bounds<int64_t>(*sizes, 0, 2)
                              : move_.spread<int64_t>(*sizes, name == "output_padding" ? 0 : 1, 2);
    }
  }

  void reduction() {
    Axes axes = places_of(listed(survey_, node_, "axes", 1));
    std::ranges::sort(axes);
    copy_.attributes["keepdims"] = int64_t{1};
    if (survey_.constant_input(node_, 1) != nullptr) {
      copy_.inputs[1] = editor_.integers(axes);
    } else {
      copy_.attributes["axes"] = axes;
    }
  }

  void slice() {
    Axes axes = listed(survey_, node_, "axes", 3);
    if (axes.empty()) axes = first_axes(listed(survey_, node_, "starts", 1).size());
    copy_.inputs.resize(std::max<size_t>(copy_.inputs.size(), 4));
    // The bounds and the axes must have one type.
    copy_.inputs[3] =
        editor_.constant(Tensor::of(places_of(axes)).cast(survey_.constant_input(node_, 1)->dtype()));
  }

  void resize() {
    // A new axis is kept whole: from 0 to 1.
    if (const Tensor* region = survey_.constant_input(node_, 1);
        region != nullptr && region->size() == int64_t{2} * move_.old_rank()) {
      copy_.inputs[1] = editor_.constant(Tensor::of(spread_bounds<float>(region->to_vector<float>(), 1, 0)));
    }
    if (const Tensor* scales = survey_.constant_input(node_, 2); scales != nullptr && scales->size() > 0)
      copy_.inputs[2] = editor_.constant(Tensor::of(move_.spread<float>(scales->to_vector<float>(), 1)));
    if (const Axes sizes = listed(survey_, node_, "sizes", 3); !sizes.empty())
      copy_.inputs[3] = editor_.integers(move_.spread<int64_t>(sizes, 1));
  }

  void dense() {
    const Tensor& stored = *survey_.constant_input(node_, 1);
    const std::string x = copy_.inputs[0];
    if (move_.place_of(-1) != move_.new_rank - 1) {
      const Tensor filters = transposed_matrix(stored);
      editor_.replace(node_, "Conv",
                      {x, editor_.constant(filters.reshaped(filters.shape().followed_by({1, 1})))},
                      {{"kernel_shape", Axes{1, 1}},
                       {"strides", Axes{1, 1}},
                       {"dilations", Axes{1, 1}},
                       {"pads", Axes{0, 0, 0, 0}},
                       {"group", int64_t{1}}});
    } else if (node_.op == "Gemm") {
      const bool is_transposed = attribute_or<int64_t>(node_, "transB", 0) != 0;
      const std::string weights =
          is_transposed ? editor_.constant(transposed_matrix(stored)) : node_.inputs[1];
      if (const Tensor* bias = survey_.constant_input(node_, 2)) {
        editor_.replace(node_, "Add", {editor_.add("MatMul", {x, weights}), moved_constant(*bias)});
      } else {
        editor_.replace(node_, "MatMul", {x, weights});
      }
    }
  }

  // The op takes only the last axes. Over the channels of a map, it is spelled as ConvNeXt spells it.
  void layer_norm() {
    const int64_t axis = move_.place_of(-1);
    copy_.attributes["axis"] = int64_t{-1};
    if (axis == move_.new_rank - 1) return;
    const auto mean = [&](const std::string& tensor) {
      return editor_.add("ReduceMean", {tensor}, {{"axes", Axes{axis}}, {"keepdims", int64_t{1}}});
    };
    const float epsilon = attribute_or(node_, "epsilon", 1e-5F);
    const std::string normal = editor_.add("Div", norm_operands(editor_, copy_.inputs[0], epsilon, mean));
    const SourceEditor::Names factors = {normal, moved_constant(*survey_.constant_input(node_, 1))};
    if (const Tensor* bias = survey_.constant_input(node_, 2)) {
      editor_.replace(node_, "Add", {editor_.add("Mul", factors), moved_constant(*bias)});
    } else {
      editor_.replace(node_, "Mul", factors);
    }
  }

  SourceEditor& editor_;
  const Survey& survey_;
  const SourceNode& node_;
  SourceNode& copy_;
  const AxisMove& move_;
};

// From the moved result of a reduction, which keeps its axes, to the original that drops them.
std::vector<Step> steps_dropping_axes(const Survey& survey, const SourceNode& node, const AxisMove& move) {
  Shape kept = *survey.shape(node.inputs[0]);
  for (const int64_t axis : listed(survey, node, "axes", 1)) kept.set(from_front(axis, kept.rank()), 1);
  return {move.backward(kept), Step{*survey.shape(node.outputs[0]), {}}};
}

}  // namespace

Step AxisMove::forward(const Shape& shape) const {
  const Shape moved(spread<int64_t>(shape.sizes(), 1));
  return {moved, new_rank == old_rank() ? spread<int64_t>(first_axes(places.size()), 0) : Axes()};
}

Step AxisMove::backward(const Shape& shape) const {
  return {shape, new_rank == old_rank() ? places : Axes()};
}

bool can_relayout(const Survey& survey, const SourceNode& node, const AxisMove& move) {
  const int rank = move.old_rank();
  const auto has_rank = [&](const std::string& tensor) { return fixed_rank(survey, tensor) == rank; };
  const std::vector<std::string> operands = variable_inputs(survey, node);
  if (operands.empty() || !std::ranges::all_of(operands, has_rank)) return false;
  if (!drops_axes(node) && !std::ranges::all_of(node.outputs, has_rank)) return false;
  if (is_arithmetic(node) || is_one_of(node, {"Concat"})) return true;
  if (operands.size() > 1 || operands[0] != node.inputs[0]) return false;
  if (is_one_of(node, {"Split"})) return true;
  if (node.outputs.size() > 1) return false;
  if (needs_channels_first(node)) return move.new_rank > rank && move.place_of(1) == 1;
  if (is_reduction(node)) return !listed(survey, node, "axes", 1).empty();
  if (is_one_of(node, {"LayerNormalization"})) return axis_of(survey, node, -1) == rank - 1;
  if (is_dense(survey, node))
    return attribute_or<int64_t>(node, "transA", 0) == 0 && attribute_or(node, "alpha", 1.0F) == 1 &&
           attribute_or(node, "beta", 1.0F) == 1;
  return is_activation(node) || is_one_of(node, {"Softmax", "LogSoftmax", "Slice", "Pad"});
}

void relayout(SourceEditor& editor, const Survey& survey, const SourceNode& node, const AxisMove& move,
              std::map<std::string, std::string>& moved) {
  editor.work_at(node);
  for (std::string& input : editor.change(node).inputs) {
    if (input.empty() || survey.constant(input) != nullptr) continue;
    if (!moved.contains(input)) {
      const std::vector<Step> steps = {move.forward(*survey.shape(input))};
      moved[input] = add_steps(editor, input, steps);
    }
    input = moved[input];
  }
  NodeMover(editor, survey, node, move).rewrite();
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const std::string& output = node.outputs[index];
    const std::string result = editor.detach_output(node, index);
    if (drops_axes(node)) {
      produce_by_steps(editor, output, result, steps_dropping_axes(survey, node, move));
    } else {
      produce_by_steps(editor, output, result, std::vector{move.backward(*survey.shape(output))});
      moved[output] = result;
    }
  }
}

}  // namespace headrace::layouts
