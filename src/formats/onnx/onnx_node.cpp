#include "formats/onnx/onnx_node.h"

#include <algorithm>

#include "ir/algebra.h"
#include "ops/tables.h"

namespace headrace {

const Binding& OnnxNode::binding(int index) {
  expect(has_input(index), "it lacks input ", index);
  return scope_.resolve(source_.inputs[index], importer_.graph());
}

ValueId OnnxNode::stored(int index) {
  expect(has_input(index), "it lacks input ", index);
  return importer_.tensor(source_.inputs[index], scope_);
}

std::vector<ValueId> OnnxNode::inputs(int first) {
  std::vector<ValueId> values;
  for (int index = first; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

Tensor OnnxNode::known(int index) {
  const std::optional<Tensor> tensor = if_known(index);
  if (!tensor)
    refuse("its input ", ticked(source_.inputs[index]),
           " depends on the data, and headrace needs it to be constant");
  table_length(tensor->size());
  return *tensor;
}

ValueId OnnxNode::constant_if_known(int index) {
  const std::optional<Tensor> tensor = if_known(index);
  return tensor ? add_constant(*tensor) : input(index);
}

int64_t OnnxNode::known_integer(int index) {
  const std::vector<int64_t> values = known_integers(index);
  expect(values.size() == 1, "input ", index, " has ", values.size(), " elements, not one");
  return values[0];
}

std::optional<std::vector<int64_t>> OnnxNode::listed(const std::string& attribute, int index) {
  if (has(attribute)) return integers(attribute);
  if (has_input(index)) return known_integers(index);
  return std::nullopt;
}

std::vector<int64_t> OnnxNode::integers(const std::string& name, const std::vector<int64_t>& fallback) const {
  return has(name) ? attribute<std::vector<int64_t>>(name) : fallback;
}

std::string_view OnnxNode::choice(const std::string& name,
                                  std::initializer_list<std::string_view> choices) const {
  if (!has(name) || attribute<std::string>(name).empty()) return *choices.begin();
  const auto& given = attribute<std::string>(name);
  const auto* found = std::find(choices.begin(), choices.end(), given);
  if (found == choices.end())
    refuse("its ", name, " is ", ticked(given), ", which is none of ", join(choices));
  return *found;
}

DType OnnxNode::data_type(const std::string& name) const {
  const std::optional<DType> dtype = dtype_from_onnx(integer(name));
  if (!dtype) refuse("it gives ", onnx_type_name(integer(name)), ", which headrace does not have");
  return *dtype;
}

int OnnxNode::axis(ValueId value, int64_t fallback) const {
  return axis_from_front(integer("axis", fallback), rank(value));
}

ValueId OnnxNode::rearranged(ValueId value, int from_axis, int to_axis) {
  std::vector<int> order = order_moving_axis(rank(value), from_axis, to_axis);
  std::vector<int> origins = importer_.set_origins({});
  value = transpose(value, std::move(order));
  importer_.set_origins(std::move(origins));
  return value;
}

}  // namespace headrace
