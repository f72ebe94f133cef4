#pragma once

#include "formats/onnx/importer.h"

namespace headrace {

// Gives up on a node that is valid ONNX but beyond headrace. The message completes "Op `name`: ".
template <class... Parts>
[[noreturn]] void refuse(const Parts&... reason) {
  throw Error("unsupported", cat(reason...));
}

// What a node's outputs stand for, in order.
struct Results {
  Results(ValueId value) : bindings{{{value}}} {}
  Results(const std::vector<ValueId>& values) {
    for (const ValueId value : values) bindings.push_back({{value}});
  }
  Results(std::initializer_list<ValueId> values) : Results(std::vector(values)) {}
  Results(Binding sequence) : bindings{std::move(sequence)} {}

  std::vector<Binding> bindings;
};

// One ONNX node as its translation sees it: its operands and attributes, and the graph to add to.
// Every accessor throws Error if the node lacks what is asked for.
class OnnxNode final : public Builder {
 public:
  OnnxNode(Importer& importer, const SourceNode& source, Scope& scope)
      : importer_(importer), source_(source), scope_(scope) {}

  const Type& type(ValueId value) const override { return importer_.type(value); }
  const Tensor* constant(ValueId value) const override { return importer_.constant(value); }
  ValueId add_constant(Tensor tensor) override { return importer_.add_constant(std::move(tensor)); }
  std::vector<ValueId> add_node(Op op, std::vector<ValueId> inputs) override {
    return importer_.add_node(std::move(op), std::move(inputs));
  }

  Importer& importer() const { return importer_; }
  Scope& scope() const { return scope_; }
  const SourceNode& source() const { return source_; }
  const std::string& op() const { return source_.op; }
  int64_t opset() const { return source_.opset; }

  int input_count() const { return static_cast<int>(source_.inputs.size()); }
  int output_count() const { return static_cast<int>(source_.outputs.size()); }
  bool has_input(int index) const { return index < input_count() && !source_.inputs[index].empty(); }
  bool has_output(int index) const { return index < output_count() && !source_.outputs[index].empty(); }

  // Any float comes as float32, except from `stored`.
  ValueId input(int index = 0) { return importer_.widened(stored(index)); }
  ValueId stored(int index);
  std::vector<ValueId> inputs(int first = 0);
  const Binding& binding(int index);
  // As int64.
  ValueId indices(int index) { return cast(input(index), DType::int64); }

  // Operands whose values decide the translation.
  std::optional<Tensor> if_known(int index) { return importer_.known(input(index)); }
  Tensor known(int index);
  // The input, as a constant if its values are known.
  ValueId constant_if_known(int index);
  std::vector<int64_t> known_integers(int index) { return known(index).to_vector<int64_t>(); }
  int64_t known_integer(int index);
  // Newer opsets moved these from an attribute to an input.
  std::optional<std::vector<int64_t>> listed(const std::string& attribute, int index);

  bool has(const std::string& attribute) const { return source_.attributes.contains(attribute); }
  template <class T>
  const T& attribute(const std::string& name) const {
    const auto found = source_.attributes.find(name);
    expect(found != source_.attributes.end(), "it lacks the attribute ", ticked(name));
    if (const auto* unreadable = std::get_if<Unreadable>(&found->second)) {
      refuse("its attribute ", ticked(name), " has the type ", unreadable->what,
             ", which headrace does not have");
    }
    expect(std::holds_alternative<T>(found->second), "its attribute ", ticked(name), " has the wrong type");
    return std::get<T>(found->second);
  }
  int64_t integer(const std::string& name) const { return attribute<int64_t>(name); }
  int64_t integer(const std::string& name, int64_t fallback) const {
    return has(name) ? integer(name) : fallback;
  }
  bool flag(const std::string& name, bool fallback = false) const {
    return has(name) ? integer(name) != 0 : fallback;
  }
  float number(const std::string& name, float fallback) const {
    return has(name) ? attribute<float>(name) : fallback;
  }
  std::vector<int64_t> integers(const std::string& name, const std::vector<int64_t>& fallback = {}) const;
  // A string attribute, which must be one of `choices`. The first is the default.
  std::string_view choice(const std::string& name, std::initializer_list<std::string_view> choices) const;
  // An attribute that holds a value of ONNX's `TensorProto.DataType`.
  DType data_type(const std::string& name) const;
  const SourceGraph& body(const std::string& name) const {
    return *attribute<std::shared_ptr<const SourceGraph>>(name);
  }
  // The attribute `axis`, counted from the front of `value`.
  int axis(ValueId value, int64_t fallback) const;

  // Changes of layout that are ours and not the user's. They have no origin, and most cancel out later.
  ValueId rearranged(ValueId value, int from_axis, int to_axis);
  ValueId channels_last(ValueId value) { return rearranged(value, 1, -1); }
  ValueId channels_first(ValueId value) { return rearranged(value, -1, 1); }

 private:
  Importer& importer_;
  const SourceNode& source_;
  Scope& scope_;
};

}  // namespace headrace
