#include "runtime/memory_plan.h"

#include <algorithm>
#include <climits>

#include "runtime/harness.h"

namespace headrace::testing {
namespace {

ValueId plus_one(Graph& graph, ValueId value) {
  return graph.apply(Activation::of(Math::affine, 1, 1), value);
}

// Where each layer's output lies in a run.
std::vector<View> layer_views(const Graph& graph, const Tensor& input) {
  Session session(executable_of(graph), 1);
  std::vector<View> views;
  session.run(std::span(&input, 1), [&](int, const Frame& frame) { views.push_back(frame.output(0)); });
  return views;
}

TEST(MemoryPlan, WritesPartsStraightIntoTheirConcatenation) {
  for (const int axis : {1, 2}) {
    Graph graph;
    const ValueId first = plus_one(graph, graph.add_input("x", {DType::float32, {1, 4, 3}}));
    graph.add_output("y", graph.concat({first, plus_one(graph, first)}, axis));
    const std::vector<View> views = layer_views(graph, counting({1, 4, 3}));
    EXPECT_EQ(views[0].data - views[2].data, 0);
    EXPECT_EQ(views[1].data - views[2].data, axis == 1 ? 48 : 12);
    EXPECT_EQ(views[1].pitch, views[2].pitch);
  }
}

TEST(MemoryPlan, MakesSlicesAndReshapesViews) {
  Graph graph;
  const ValueId whole = plus_one(graph, graph.add_input("x", {DType::float32, {4, 6}}));
  const ValueId channels = graph.reshape(graph.slice(whole, 1, 2, 5), {2, 2, 3});
  graph.add_output("rows", graph.reshape(graph.slice(whole, 0, 1, 3), {12}));
  graph.add_output("channels", plus_one(graph, channels));
  const std::vector<View> views = layer_views(graph, counting({4, 6}));
  EXPECT_EQ(views[2].data - views[0].data, 8);
  EXPECT_EQ(views[2].pitch, 24);
  EXPECT_EQ(views[4].data - views[0].data, 24);
}

TEST(MemoryPlan, ReusesTheSpaceOfDeadTensors) {
  Graph graph;
  ValueId x = graph.add_input("x", {DType::float32, {256}});
  for (int i = 0; i < 10; ++i) x = plus_one(graph, x);
  graph.add_output("y", x);
  EXPECT_EQ(plan_memory(lower(graph).main()).arena_bytes, 2 * 1024);
}

TEST(MemoryPlan, HoldsBoundedTensorsAndLeavesUnboundedOnesOut) {
  for (const auto& [rows, bytes] : {std::pair(Dim::up_to(8), 512), {Dim::unbounded(), 0}}) {
    Graph graph;
    graph.add_output("y",
                     plus_one(graph, graph.add_input("x", {DType::float32, Shape{1, 16}.with(0, rows)})));
    EXPECT_EQ(plan_memory(lower(graph).main()).arena_bytes, bytes);
  }
}

// Every tensor is [a, b, c] with a power of two for each, so that many of them can be joined.
ValueId draw_movement(Graph& graph, const std::vector<ValueId>& values) {
  const ValueId x = draw(0, 1) == 0 ? values.back() : draw_from(values);
  const Shape shape = graph.shape(x);
  const int axis = draw(0, 2);
  switch (draw(0, 6)) {
    case 6: return graph.add(Softmax{}, {x});
    case 0: return plus_one(graph, x);
    case 1: return graph.add(Cast{DType::float32}, {x});  // a host op, which needs dense tensors
    case 2:
      return graph.add(Reshape{draw(0, 1) == 0 ? std::vector<int64_t>{1, -1, shape[2]}
                                               : std::vector<int64_t>{shape[0], shape[2], -1}},
                       {x});
    case 3: {
      const int64_t count = ceil_div(shape[axis], 2);
      const int64_t first = draw(0, 1) * (shape[axis] - count);
      return graph.slice(x, axis, first, first + count);
    }
    default: {
      std::vector<ValueId> alike;
      std::ranges::copy_if(values, std::back_inserter(alike),
                           [&](ValueId other) { return graph.shape(other) == shape; });
      return shape.elements() > 256 ? x : graph.concat({draw_from(alike), x}, axis);
    }
  }
}

// Each layer alone, on dense tensors of its own.
std::vector<Tensor> run_layer_by_layer(const Graph& graph, const Tensor& input) {
  IdMap<ValueId, Tensor> tensors(graph, input);
  for (const Node* node : graph.nodes()) {
    Graph single;
    std::vector<ValueId> inputs;
    for (const ValueId value : node->inputs) inputs.push_back(single.add_constant(tensors[value]));
    single.add_output("y", single.add(node->op, inputs));
    Session session(executable_of(single), 1);
    tensors[node->output()] = outputs_of(session, {})[0];
  }
  std::vector<Tensor> outputs;
  for (const GraphPort& port : graph.outputs()) outputs.push_back(tensors[port.value]);
  return outputs;
}

// Whether two roots that are alive at one layer share any bytes.
bool overlaps_live_tensors(const Function& function) {
  const MemoryPlan plan = plan_memory(function);
  std::vector<std::pair<int, int>> lives(function.values.size(), {INT_MAX, -1});
  const auto use = [&](int value, int layer) {
    auto& [first, last] = lives[plan.placements[value].root];
    first = std::min(first, layer);
    last = layer;
  };
  for (int layer = 0; layer < std::ssize(function.layers); ++layer) {
    for (const int value : function.layers[layer].inputs) use(value, layer);
    use(function.layers[layer].outputs[0], layer);
  }
  for (const Port& port : function.outputs) use(port.value, INT_MAX);
  const auto end_of = [&](int value) { return plan.arena_offsets[value] + function.type(value).bytes(); };
  for (int a = 0; a < std::ssize(lives); ++a) {
    if (!plan.in_arena(function, a)) continue;
    if (end_of(a) > plan.arena_bytes) return true;
    for (int b = 0; b < a; ++b) {
      const bool together = lives[a].first <= lives[b].second && lives[b].first <= lives[a].second;
      const bool touch = plan.arena_offsets[a] < end_of(b) && plan.arena_offsets[b] < end_of(a);
      if (plan.in_arena(function, b) && together && touch) return true;
    }
  }
  return false;
}

TEST(MemoryPlan, ChangesNoResultOfARandomGraph) {
  EXPECT_TRUE(for_all([] {
    const Tensor input = counting({draw(1, 2), 4, 4});
    Graph graph;
    std::vector<ValueId> values = {graph.add_input("x", Type::of(input))};
    for (int count = draw(1, 40); count > 0; --count) {
      values.push_back(draw_movement(graph, values));
      if (count == 1 || draw(0, 4) == 4) graph.add_output("y", values.back());
    }
    if (overlaps_live_tensors(lower(graph).main()))
      return ::testing::AssertionFailure() << "live tensors overlap";
    return AssertionResult(run_everywhere(graph, {input}) == run_layer_by_layer(graph, input));
  }));
}

}  // namespace
}  // namespace headrace::testing
