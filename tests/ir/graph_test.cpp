#include "ir/outline.h"
#include "ir/text_form.h"
#include "ir/verify.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

TEST(Graph, RefusesANodeThatDoesNotTypeAndStaysAsItWas) {
  Graph graph;
  const ValueId x = float_input(graph);
  EXPECT_THAT([&] { graph.add(MatMul{}, {x, x}); }, fails_with("shape", "it cannot multiply [2,3] by [2,3]"));
  EXPECT_EQ(graph.node_count(), 0);
  EXPECT_TRUE(graph.value(x).users.empty());
}

TEST(Graph, OrdersANodeAfterALaterOneThatItComesToRead) {
  Graph graph;
  const ValueId x = float_input(graph);
  const ValueId first = add_from(graph, 0, Unary{}, {x}).output();
  graph.add_output("y", add_from(graph, 1, Binary{}, {first, first}).output());
  graph.replace_uses(first, add_from(graph, 2, Softmax{}, {x}).output());
  EXPECT_THAT(outline_of(graph), ElementsAre("unary 0", "softmax 2", "binary 1"));
  EXPECT_NO_THROW(verify(graph));
}

TEST(Graph, CountsAnOutputAsAUser) {
  Graph graph;
  const ValueId shared = graph.add(Unary{}, {float_input(graph)});
  const Node& square = add_from(graph, 0, Binary{Math::multiply}, {shared, shared});
  EXPECT_EQ(graph.sole_user(shared), &square);
  EXPECT_EQ(graph.private_producer<Unary>(shared), graph.producer(shared));
  graph.add_output("y", shared);
  EXPECT_EQ(graph.sole_user(shared), nullptr);
  EXPECT_EQ(graph.private_producer<Unary>(shared), nullptr);
}

TEST(Graph, RemovesDeadNodesAndTheirWeightsButKeepsUpdates) {
  Graph graph;
  const ValueId x = float_input(graph);
  const ValueId weights = graph.add_constant(Tensor::zeros(DType::float32, {3}));
  graph.add(Unary{}, {graph.add(Binary{}, {x, weights})});
  const ValueId state = graph.add_value({{DType::float32, {4, 3}}, Storage::state, "cache"});
  graph.add(UpdateState{}, {state, x, graph.add_constant(Tensor::scalar<int64_t>(0))});
  const Graph copy = graph;
  graph.remove_unused();
  EXPECT_THAT(outline_of(graph), ElementsAre("update_state"));
  EXPECT_EQ(graph.value(weights).constant.size(), 0);
  EXPECT_EQ(copy.value(weights).constant.size(), 3);
}

TEST(Builder, AddsNothingThatChangesNothing) {
  Graph graph;
  const ValueId x = float_input(graph);
  for (const ValueId same :
       {graph.reshape(x, {2, 3}), graph.transpose(x, {0, 1}), graph.slice(x, -1, 0, 9), graph.concat({x}, 0),
        graph.cast(x, DType::float32), graph.apply({}, x), graph.move_axis(x, -1, 1)}) {
    EXPECT_EQ(same, x);
  }
  EXPECT_EQ(graph.node_count(), 0);
}

TEST(Builder, CountsNegativeAxesFromTheEnd) {
  Graph graph;
  const ValueId x = float_input(graph, {2, 3, 4});
  EXPECT_EQ(to_string(graph.shape(graph.move_axis(x, 0, -1))), "[3,4,2]");
  EXPECT_EQ(to_string(graph.shape(graph.concat({x, graph.slice(x, -1, 0, 1)}, -1))), "[2,3,5]");
  EXPECT_THAT([&] { graph.move_axis(x, 3, 0); }, fails_with("shape", "a tensor of rank 3 has too few axes"));
}

TEST(Verify, CatchesAnOpThatNoLongerFitsItsTypes) {
  Graph graph;
  graph.annotate(add_from(graph, 0, Unary{}, {float_input(graph)}).id).op = Transpose{{1, 0}};
  EXPECT_THAT([&] { verify(graph); }, is_our_bug("it gives float32[3,2], not float32[2,3], in: %1"));
}

TEST(Verify, CatchesAnInputChangedBehindTheGraphsBack) {
  Graph graph;
  const ValueId other = float_input(graph);
  graph.annotate(add_from(graph, 0, Unary{}, {float_input(graph)}).id).inputs = {other};
  EXPECT_THAT([&] { verify(graph); }, is_our_bug("it is missing from the users of an input"));
}

TEST(Verify, CatchesACycle) {
  Graph graph;
  const ValueId x = float_input(graph);
  graph.replace_uses(x, graph.add(Unary{}, {x}));
  EXPECT_THAT([&] { verify(graph); }, is_our_bug("the graph has a cycle"));
}

TEST(Verify, CatchesAnImpossibleScale) {
  Graph graph;
  graph.insert({.op = Unary{}, .inputs = {float_input(graph)}},
               {Type::quantized({2, 3}, {.scales = {0}, .zero_points = {0}})});
  EXPECT_THAT([&] { verify(graph); }, is_our_bug("a scale is not a positive number"));
}

TEST(Verify, CatchesAStateThatIsReadBesideItsUpdate) {
  Graph graph;
  const ValueId state = graph.add_value({{DType::float32, {4, 3}}, Storage::state, "cache"});
  graph.add(UpdateState{}, {state, float_input(graph), graph.add_constant(Tensor::scalar<int64_t>(0))});
  graph.add_output("before", state);
  EXPECT_THAT([&] { verify(graph); }, is_our_bug("it must be the only user of a state"));
}

TEST(TextForm, ShowsTypesAttributesNamesAndOrigins) {
  Graph graph;
  const ValueId x = float_input(graph);
  const ValueId weights = graph.add_value({{DType::float32, {4, 3}}, Storage::slot, "adapter"});
  const ValueId bias = graph.add_constant(Tensor::zeros(DType::float32, {4}));
  const Node dense = {.op = Dense{{Activation::relu()}},
                      .inputs = {x, weights, bias},
                      .origins = {0, 1},
                      .device = Device::npu,
                      .name = "fc1"};
  const ValueId features = graph.insert(dense, {{DType::float32, {2, 4}}}).output();
  graph.add_output("y", graph.add(Binary{}, {features, graph.add_constant(Tensor::scalar(0.5F))}));
  EXPECT_EQ(to_string(graph),
            "%0: float32[2,3] = input `x`\n"
            "%3: float32[2,4] = dense(%0, slot `adapter`, float32[4]) epilogue={activation=relu}"
            "  # fc1 on npu, from 0 1\n"
            "%5: float32[2,4] = binary(%3, 0.5) function=add\n"
            "output `y` = %5\n");
}

TEST(TextForm, IndentsBodies) {
  const auto body = std::make_shared<Graph>();
  body->add_output("one", body->add_constant(Tensor::scalar(1.0F)));
  Graph graph;
  const Type number = {DType::float32, {}};
  graph.insert(
      {.op = If{{number}}, .inputs = {graph.add_input("flag", {DType::bool_, {}})}, .bodies = {body, body}},
      {number});
  EXPECT_THAT(to_string(graph), ::testing::EndsWith("\n    output `one` = 1\n    output `one` = 1\n"));
}

}  // namespace
}  // namespace headrace::testing
