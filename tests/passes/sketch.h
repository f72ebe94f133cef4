// Tiny graphs for testing passes. Running a pass on one also checks what every pass must keep.
#pragma once

#include <functional>

#include "ir/outline.h"
#include "passes/rules.h"
#include "support/numbers.h"

namespace headrace::testing {

using Outline = std::vector<std::string>;

// Every node stands for an ONNX node, and is before the cut, unless it is said otherwise.
class Sketch final : public Builder {
 public:
  explicit Sketch(uint64_t seed = 1) : numbers_(seed) {}

  const Type& type(ValueId value) const override { return graph_.type(value); }
  const Tensor* constant(ValueId value) const override { return graph_.constant(value); }
  ValueId add_constant(Tensor tensor) override { return graph_.add_constant(std::move(tensor)); }
  std::vector<ValueId> add_node(Op op, std::vector<ValueId> inputs) override;

  // An input and a constant of random numbers.
  ValueId input(const Shape& shape, float least = -1, float most = 1);
  ValueId random(const Shape& shape, float least = -1, float most = 1);
  ValueId floats(const Shape& shape, std::vector<float> values) {
    return add_constant(Tensor::of(shape, std::move(values)));
  }

  // Layers with random weights, on channels-last data. The size of the image is kept.
  ValueId conv(ValueId x, int64_t outputs, int64_t kernel = 1);
  ValueId dense(ValueId x, int64_t outputs);
  // A convolution on channels-first data, between two Transposes, as the importer writes it.
  ValueId imported_conv(ValueId x, int64_t outputs, int64_t kernel = 1);
  ValueId unary(Math function, ValueId x) { return apply(Activation::of(function), x); }
  ValueId relu(ValueId x) { return apply(Activation::relu(), x); }

  // These change the value's producer, and return the value.
  ValueId without_origin(ValueId value);
  ValueId on_host(ValueId value);

  // Runs a pass on a copy that holds only what the outputs need, with its origins numbered from 0. The test
  // fails if the result is invalid, computes other numbers, or has lost an origin.
  Outline after_pass(const std::function<void(Graph&)>& pass, const std::vector<ValueId>& outputs);
  Outline after(const std::vector<Rewrite>& rules, ValueId output);
  Outline after(Rewrite rule, ValueId output) { return after(std::vector{rule}, output); }
  // Whether the rule wants no change at any node.
  bool declines(Rewrite rule, const std::vector<ValueId>& outputs) const;
  bool declines(Rewrite rule, ValueId output) const { return declines(rule, std::vector{output}); }

  // What the last pass left, and the op of one of its nodes.
  const Graph& result() const { return result_; }
  template <class Specific>
  const Specific& op(size_t index) const {
    return *result_.nodes().at(index)->template as<Specific>();
  }

 private:
  Graph graph_for(const std::vector<ValueId>& outputs) const;

  Numbers numbers_;
  Graph graph_;
  Graph result_;
  std::vector<Tensor> inputs_;
};

class SketchTest : public ::testing::Test {
 protected:
  Sketch b;
};

// The lines of the outline whose nodes are on this device.
Outline outline_on(Device device, const Graph& graph);

}  // namespace headrace::testing
