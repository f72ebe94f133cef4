#include <algorithm>

#include "dfc/tokens/sequence.h"

namespace headrace::tokens {
namespace {

// Seven copies of a key then have under 1e-6 of its weight, which is 120 dB down, and the range of the scores
// grows by 16 at most. The usual -1e4 would leave the real scores a single 8-bit code.
constexpr float kAddedKeyMask = -16;

class SequencePadder {
 public:
  SequencePadder(const Survey& survey, SourceEditor& editor, const Sequence& sequence, int64_t length)
      : survey_(survey),
        editor_(editor),
        sequence_(sequence),
        length_(length),
        added_(length - sequence.length),
        before_(starts_with_learned_tokens() ? added_ : 0) {}

  void pad() {
    std::set<std::string> tensors;
    for (const auto& [tensor, axes] : sequence_.axes) tensors.insert(tensor);
    freeze_shapes_of(survey_, editor_, tensors);
    // In the graph's order, so that each tensor has its padded form before a node reads it.
    for (const auto& [node, crossed] : sequence_.nodes) {
      editor_.work_at(*node);
      const AxisLabels labels(survey_, *node);
      for (size_t index = 0; index < node->inputs.size(); ++index) {
        std::string input = padded_input(*node, labels, index);
        editor_.change(*node).inputs[index] = std::move(input);
      }
      if (node->op == "Slice") move_bounds(*node, labels);
      if (node->op == "Softmax" && sequence_.has(node->inputs[0], softmax_axis(survey_, *node)))
        mask_keys(*node);
      state_output_shape(editor_, *node, linked_shape(*node, labels));
      for (size_t index = 0; index < node->outputs.size(); ++index) {
        if (sequence_.axes.contains(node->outputs[index])) pad_output(*node, labels, index);
      }
    }
  }

 private:
  // Added tokens then go in front, where they cost nothing: they join the block of learned ones.
  bool starts_with_learned_tokens() const {
    return std::ranges::any_of(sequence_.nodes, [this](const auto& entry) {
      const SourceNode& node = *entry.first;
      return node.op == "Concat" && sequence_.has(node.outputs[0], axis_of(survey_, node, 0)) &&
             survey_.constant_input(node, 0) != nullptr;
    });
  }

  Tensor padded_constant(const Tensor& values, int axis, bool with_zeros) const {
    const int64_t count = values.shape()[axis];
    Integers indices;
    for (int64_t index = -before_; index < count + added_ - before_; ++index) {
      const int64_t nearest = std::clamp<int64_t>(index, 0, count - 1);
      indices.push_back(with_zeros && nearest != index ? kZeros : nearest);
    }
    return taken(values, axis, indices);
  }

  // The node's output, with the axes that come through the node padded, but not yet those that begin there.
  Shape linked_shape(const SourceNode& node, const AxisLabels& labels) const {
    Shape shape = shape_of(survey_, node.outputs[0]);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (sequence_.nodes.at(&node).contains(labels.of_output(axis))) shape.set(axis, length_);
    }
    return shape;
  }

  std::string padded_input(const SourceNode& node, const AxisLabels& labels, size_t index) {
    const std::string& tensor = node.inputs[index];
    if (survey_.constant(tensor) != nullptr) return constant_input(node, labels, index);
    if (!sequence_.axes.contains(tensor)) return tensor;
    if (!padded_.contains(tensor)) pad_on_host(node, tensor);
    std::string input = padded_.at(tensor);
    for (const int axis : sequence_.axes.at(tensor)) {
      if (labels.of_input(index, axis) == AxisLabels::kEnds && node.op != "Slice" &&
          !picks_known_tokens(node))
        input = editor_.add("Slice", real_tokens(input, axis));
    }
    return input;
  }

  bool picks_known_tokens(const SourceNode& node) const {
    return node.op == "Gather" && survey_.constant_input(node, 1) != nullptr &&
           sequence_.has(node.inputs[0], axis_of(survey_, node, 0));
  }

  std::string constant_input(const SourceNode& node, const AxisLabels& labels, size_t index) {
    const std::string& tensor = node.inputs[index];
    Tensor values = *survey_.constant(tensor);
    if (index == 1 && picks_known_tokens(node)) {
      Integers picks = values.to_vector<int64_t>();
      for (int64_t& pick : picks) pick += before_ + (pick < 0 ? sequence_.length : 0);
      return editor_.constant(Tensor::of(values.shape(), std::move(picks)));
    }
    std::vector<std::pair<int, bool>> growth;  // each axis, and whether it is summed over
    for (int axis = 0; axis < values.shape().rank(); ++axis) {
      const int label = labels.of_input(index, axis);
      if (values.shape()[axis] == sequence_.length && sequence_.nodes.at(&node).contains(label))
        growth.emplace_back(axis, labels.is_summed(label));
    }
    if (growth.empty()) return tensor;
    std::string& shared = constants_[{tensor, growth}];
    if (shared.empty()) {
      for (const auto& [axis, is_summed] : growth) values = padded_constant(values, axis, is_summed);
      shared = editor_.constant(std::move(values));
    }
    return shared;
  }

  SourceEditor::Names real_tokens(const std::string& tensor, int axis) {
    return slice_operands(editor_, tensor, axis, before_, before_ + sequence_.length);
  }

  void pad_on_host(const SourceNode& reader, const std::string& tensor) {
    const size_t rank = shape_of(survey_, tensor).rank();
    Integers pads(2 * rank);
    for (const int axis : sequence_.axes.at(tensor)) {
      pads[axis] = before_;
      pads[rank + axis] = added_ - before_;
    }
    editor_.work_at(reader, sequence_.part - 1);
    padded_[tensor] = editor_.add("Pad", {tensor, editor_.integers(pads)}, {{"mode", std::string("edge")}});
    editor_.work_at(reader);
  }

  void move_bounds(const SourceNode& slice, const AxisLabels& labels) {
    Integers starts;
    Integers ends;
    Integers axes;
    Integers steps;
    for (const SlicedRange& range : sliced_ranges(survey_, slice)) {
      const bool is_padded = sequence_.has(slice.inputs[0], range.axis);
      const bool is_whole = is_padded && labels.of_input(0, range.axis) >= 0;
      const int64_t offset = is_padded ? before_ : 0;
      starts.push_back(is_whole ? 0 : range.start + offset);
      ends.push_back(is_whole ? length_ : range.end + offset);
      axes.push_back(range.axis);
      steps.push_back(range.step);
    }
    const std::string input = editor_.change(slice).inputs[0];
    editor_.replace(slice, "Slice",
                    {input, editor_.integers(starts), editor_.integers(ends), editor_.integers(axes),
                     editor_.integers(steps)});
  }

  // The mask is a constant [queries, keys] that all heads share, as a text encoder's causal mask is.
  void mask_keys(const SourceNode& softmax) {
    const int keys = softmax_axis(survey_, softmax);
    Shape shape = linked_shape(softmax, AxisLabels(survey_, softmax));
    for (int axis = 0; axis < shape.rank() - 2; ++axis) {
      if (axis != keys) shape.set(axis, 1);
    }
    std::string& mask = masks_[{shape.to_vector(), keys}];
    if (mask.empty()) {
      std::vector<float> values(shape.elements());
      const int64_t inner = shape.elements(keys + 1, shape.rank());
      for (int64_t index = 0; index < shape.elements(); ++index) {
        const int64_t key = index / inner % length_ - before_;
        if (key < 0 || key >= sequence_.length) values[index] = kAddedKeyMask;
      }
      mask = editor_.constant(Tensor::of(shape, std::move(values)));
    }
    std::string& scores = editor_.change(softmax).inputs[0];
    scores = editor_.add("Add", {scores, mask});
  }

  // Adds copies of the first or last token of `piece`, which has `count`, at that end of a Concat's inputs.
  void add_copies(SourceEditor::Names& inputs, int axis, int64_t count) {
    const std::string piece = before_ > 0 ? inputs.front() : inputs.back();
    const int64_t token = before_ > 0 ? 0 : count - 1;
    for (int64_t copy = 0; copy < added_; ++copy) {
      inputs.insert(before_ > 0 ? inputs.begin() : inputs.end(),
                    editor_.add("Slice", slice_operands(editor_, piece, axis, token, token + 1)));
    }
  }

  // Adjacent learned tokens become one block, which takes the added ones too if it is at their end.
  void pad_concat(const SourceNode& concat, int axis) {
    SourceEditor::Names& inputs = editor_.change(concat).inputs;
    const auto learned = [&](size_t index) {
      return index < inputs.size() ? survey_.constant(inputs[index]) : nullptr;
    };
    const size_t edge = before_ > 0 ? 0 : inputs.size() - 1;
    SourceEditor::Names merged;
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (learned(index) == nullptr) {
        merged.push_back(inputs[index]);
        continue;
      }
      const size_t first = index;
      Tensor block = *learned(index);
      while (learned(index + 1) != nullptr) block = joined(block, *learned(++index), axis);
      merged.push_back(
          editor_.constant(edge >= first && edge <= index ? padded_constant(block, axis, false) : block));
    }
    if (learned(edge) == nullptr) add_copies(merged, axis, shape_of(survey_, concat.inputs[edge])[axis]);
    inputs = std::move(merged);
  }

  void pad_output(const SourceNode& node, const AxisLabels& labels, size_t index) {
    const std::string& tensor = node.outputs[index];
    std::vector<int> begun;
    for (const int axis : sequence_.axes.at(tensor)) {
      if (labels.of_output(axis) != AxisLabels::kEnds) continue;
      if (node.op == "Concat") {
        pad_concat(node, axis);
      } else {
        begun.push_back(axis);
      }
    }
    const auto is_inside = [this](const SourceNode* reader) {
      return is_in_part(survey_, reader, sequence_.part);
    };
    const bool leaves =
        survey_.is_output(tensor) || !std::ranges::all_of(survey_.consumers(tensor), is_inside);
    std::string padded = leaves ? editor_.detach_output(node, index) : tensor;
    for (const int axis : begun) {
      SourceEditor::Names inputs = {padded};
      add_copies(inputs, axis, sequence_.length);
      padded = editor_.add("Concat", std::move(inputs), {{"axis", int64_t{axis}}});
    }
    padded_[tensor] = padded;
    if (!leaves) return;
    const Integers axes(sequence_.axes.at(tensor).begin(), sequence_.axes.at(tensor).end());
    const auto each = [&](int64_t bound) { return editor_.integers(Integers(axes.size(), bound)); };
    editor_.work_at(node, sequence_.part + 1);
    editor_.produce(tensor, "Slice",
                    {padded, each(before_), each(before_ + sequence_.length), editor_.integers(axes)});
    editor_.work_at(node);
  }

  const Survey& survey_;
  SourceEditor& editor_;
  const Sequence& sequence_;
  int64_t length_;
  int64_t added_;
  int64_t before_;  // all of the added tokens, or none
  std::map<std::string, std::string> padded_;
  std::map<std::pair<std::string, std::vector<std::pair<int, bool>>>, std::string> constants_;
  std::map<std::pair<Integers, int>, std::string> masks_;
};

}  // namespace

void pad_sequence(const Survey& survey, SourceEditor& editor, const Sequence& sequence, int64_t length) {
  SequencePadder(survey, editor, sequence, length).pad();
}

}  // namespace headrace::tokens
