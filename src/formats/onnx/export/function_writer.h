// Builds the ONNX graph of one function, and keeps track of the tensor that stands for each value.
#pragma once

#include <set>

#include "formats/onnx/source.h"
#include "program/program.h"

namespace headrace {

// For each axis of a value, the axis of the ONNX tensor that holds it. Empty if they are the same.
// Transposes only change this, so images stay channels-first from one Conv to the next.
using AxisMap = std::vector<int>;

inline AxisMap channels_first_axes(int rank) {
  AxisMap axes(rank);
  for (int axis = 1; axis < rank; ++axis) axes[axis] = axis + 1 == rank ? 1 : axis + 1;
  return axes;
}

struct OnnxTensor {
  std::string name;
  AxisMap axes;

  int64_t axis(int64_t of_value) const { return axes.empty() ? of_value : axes[of_value]; }
};

using Attributes = std::map<std::string, Attribute>;
using Integers = std::vector<int64_t>;

class FunctionWriter {
 public:
  // `names` are those taken anywhere in the model.
  FunctionWriter(const Program& program, const Function& function, std::set<std::string>& names)
      : program_(program), function_(function), names_(names), held_(function.values.size()) {}

  const Program& program() const { return program_; }
  const Function& function() const { return function_; }
  SourceGraph& graph() { return graph_; }
  FunctionWriter for_body(int function) const { return {program_, program_.functions[function], names_}; }

  // What is added from now on is named after this.
  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }
  std::string fresh_name(std::string_view what);

  std::string node(const std::string& op, std::vector<std::string> inputs, Attributes attributes = {});
  std::vector<std::string> node_with(size_t outputs, const std::string& op, std::vector<std::string> inputs,
                                     Attributes attributes = {});
  std::string constant(const Tensor& tensor);
  std::string number(float value) { return constant(Tensor::scalar(value)); }
  std::string integers(Integers values) { return constant(Tensor::of(std::move(values))); }
  std::string cast(const std::string& tensor, DType dtype);
  std::string activate(const Activation& activation, const std::string& tensor);
  std::string compute(Math function, const std::string& a, const std::string& b, float alpha = 0,
                      float beta = 0);

  // What is stored for a value: its codes, if it is quantized.
  OnnxTensor stored(int value);
  void define_stored(int value, OnnxTensor tensor) { held_[value] = {std::move(tensor)}; }

  // A value's real numbers, laid out as they already are, or as asked. Axes are added in front as needed.
  OnnxTensor real_as_held(int value);
  std::string real(int value, const AxisMap& axes = {});
  // Gives a value these real numbers, rounded to its type.
  void define(int value, OnnxTensor real);

  // The data and the weights of a Conv or Dense, whose product is its sum. `transposes` makes the weights
  // [inputs, outputs].
  std::array<std::string, 2> factors(const Layer& layer, const AxisMap& axes, bool transposes);

 private:
  struct Held {
    OnnxTensor stored;
    std::string centred;  // the codes less their zero points, in float
    std::string real;
    std::map<std::pair<std::string, AxisMap>, std::string> transposed;
  };

  std::string centred(int value);
  std::string laid_out(int value, const std::string& name, AxisMap axes);
  std::string along_channels(std::vector<float> values, const OnnxTensor& tensor, int rank);
  std::string quantized_weights(int value, float data_scale, bool transposes);

  const Program& program_;
  const Function& function_;
  std::set<std::string>& names_;
  SourceGraph graph_;
  std::string prefix_;
  std::vector<Held> held_;  // by value
};

}  // namespace headrace
