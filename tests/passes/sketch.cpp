#include "passes/sketch.h"

#include <cmath>

#include "ir/text_form.h"
#include "ir/verify.h"
#include "lower/evaluate.h"

namespace headrace::testing {
namespace {

// Of the largest element. Rewrites reorder float sums, and do no more harm than that.
constexpr float kRoundingTolerance = 1e-4F;

::testing::AssertionResult are_close(const Tensor& actual, const Tensor& expected) {
  if (Type::of(actual) != Type::of(expected))
    return ::testing::AssertionFailure() << cat(Type::of(actual), " should be ", Type::of(expected));
  const std::vector<float> got = actual.to_vector<float>();
  const std::vector<float> wanted = expected.to_vector<float>();
  float largest = 1;
  for (const float value : wanted) largest = std::max(largest, std::fabs(value));
  for (size_t i = 0; i < got.size(); ++i) {
    if (!std::isfinite(wanted[i]) || !(std::fabs(got[i] - wanted[i]) <= kRoundingTolerance * largest))
      return ::testing::AssertionFailure() << "element " << i << " is " << got[i] << ", not " << wanted[i];
  }
  return ::testing::AssertionSuccess();
}

std::vector<int> all_origins(const Graph& graph) {
  std::vector<int> origins;
  for (const Node* node : graph.nodes()) merge_origins(origins, node->origins);
  return origins;
}

}  // namespace

std::vector<ValueId> Sketch::add_node(Op op, std::vector<ValueId> inputs) {
  std::vector<ValueId> outputs = graph_.add_node(std::move(op), std::move(inputs));
  Node& node = graph_.annotate(graph_.producer(outputs[0])->id);
  node.origins = {node.position};
  node.device = Device::npu;
  return outputs;
}

ValueId Sketch::input(const Shape& shape, float least, float most) {
  inputs_.push_back(Tensor::of(shape, numbers_.reals(shape.elements(), least, most)));
  return graph_.add_input(cat("x", inputs_.size()), Type::of(inputs_.back()));
}

ValueId Sketch::random(const Shape& shape, float least, float most) {
  return floats(shape, numbers_.reals(shape.elements(), least, most));
}

ValueId Sketch::conv(ValueId x, int64_t outputs, int64_t kernel) {
  const Sweep sweep = {.pad_before = kernel / 2, .pad_after = kernel / 2};
  const float limit = 1 / std::sqrt(static_cast<float>(shape(x)[-1] * kernel * kernel));
  return add(Conv{{sweep, sweep}},
             {x, random({outputs, shape(x)[-1], kernel, kernel}, -limit, limit), random({outputs})});
}

ValueId Sketch::dense(ValueId x, int64_t outputs) {
  const float limit = 1 / std::sqrt(static_cast<float>(shape(x)[-1]));
  return add(Dense{}, {x, random({outputs, shape(x)[-1]}, -limit, limit), random({outputs})});
}

ValueId Sketch::imported_conv(ValueId x, int64_t outputs, int64_t kernel) {
  return without_origin(move_axis(conv(without_origin(move_axis(x, 1, -1)), outputs, kernel), -1, 1));
}

ValueId Sketch::without_origin(ValueId value) {
  graph_.annotate(graph_.producer(value)->id).origins.clear();
  return value;
}

ValueId Sketch::on_host(ValueId value) {
  graph_.annotate(graph_.producer(value)->id).device = Device::host;
  return value;
}

Graph Sketch::graph_for(const std::vector<ValueId>& outputs) const {
  Graph graph = graph_;
  for (const ValueId output : outputs) graph.add_output(cat("y", graph.outputs().size()), output);
  graph.remove_unused();
  int next = 0;
  for (const Node* node : graph.nodes()) {
    if (!node->origins.empty()) graph.annotate(node->id).origins = {next++};
  }
  return graph;
}

Outline Sketch::after_pass(const std::function<void(Graph&)>& pass, const std::vector<ValueId>& outputs) {
  const Graph before = graph_for(outputs);
  result_ = before;
  pass(result_);
  verify(result_);
  SCOPED_TRACE(cat("before:\n", before, "after:\n", result_));
  const std::vector<Tensor> expected = evaluate(before, inputs_);
  const std::vector<Tensor> actual = evaluate(result_, inputs_);
  for (size_t index = 0; index < expected.size(); ++index)
    EXPECT_TRUE(are_close(actual.at(index), expected[index]));
  // An output that became an input or a constant has no layer to name.
  const auto is_computed = [this](const GraphPort& port) { return result_.producer(port.value) != nullptr; };
  if (std::ranges::all_of(result_.outputs(), is_computed)) {
    EXPECT_EQ(all_origins(result_), all_origins(before));
  }
  return outline_of(result_);
}

Outline Sketch::after(const std::vector<Rewrite>& rules, ValueId output) {
  return after_pass([&](Graph& graph) { rewrite(graph, rules); }, {output});
}

bool Sketch::declines(Rewrite rule, const std::vector<ValueId>& outputs) const {
  const Graph graph = graph_for(outputs);
  return std::ranges::none_of(graph.nodes(),
                              [&](const Node* node) { return rule(graph, *node).has_value(); });
}

Outline outline_on(Device device, const Graph& graph) {
  const Outline all = outline_of(graph);
  const std::vector<const Node*> nodes = graph.nodes();
  Outline lines;
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (nodes[index]->device == device) lines.push_back(all[index]);
  }
  return lines;
}

}  // namespace headrace::testing
