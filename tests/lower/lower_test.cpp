#include "lower/lower.h"

#include <gmock/gmock.h>

#include "program/validate.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

TEST(Lower, KeepsPortsLayersAndBothNames) {
  Graph graph;
  const Type type = {DType::float32, {2, 2}};
  const ValueId before = graph.transpose(graph.add_input("x", type), {1, 0});
  const Node fused = {.op = Softmax{},
                      .inputs = {before},
                      .origins = {0, 2},
                      .device = Device::npu,
                      .name = "softmax1",
                      .position = 1};
  graph.add_output("y", graph.reshape(graph.insert(fused, {type}).output(), {4}));
  const std::vector<std::string> source_names = {"/Mul", "/Other", "/Softmax"};
  const Program program = lower(graph, source_names);
  validate(program);

  const Function& main = program.main();
  EXPECT_EQ(cat(main.name, " ", main.inputs.at(0).name, " ", main.outputs.at(0).name), "main x y");
  std::vector<std::string> layers;
  for (const Layer& layer : main.layers)
    layers.push_back(cat(layer.name, " on ", layer.device, ": ", join(layer.onnx_nodes)));
  // The layers that we inserted answer for their neighbour's nearest node.
  EXPECT_THAT(layers, ElementsAre("transpose on host: /Mul", "softmax1 on npu: /Mul, /Softmax",
                                  "reshape on host: /Softmax"));
  EXPECT_TRUE(lower(graph).main().layers[1].onnx_nodes.empty());
}

TEST(Lower, StoresEachUsedConstantOnceAndCopiesNone) {
  const Tensor shared = Tensor::of<float>({1, 2});
  Graph graph;
  graph.add_constant(Tensor::scalar(9.0F));
  const ValueId sum = graph.add(Binary{}, {graph.add_constant(shared), graph.add_constant(shared)});
  graph.add_output("y", graph.add(Binary{}, {sum, graph.add_constant(shared.reshaped({2, 1}))}));
  const Program program = lower(graph);
  ASSERT_EQ(program.constants.size(), 2);
  for (const Tensor& constant : program.constants) EXPECT_EQ(constant.bytes().data(), shared.bytes().data());
}

TEST(Lower, PutsBodiesBeforeTheirOwner) {
  const auto body = std::make_shared<Graph>();
  body->add_output("one", body->add_constant(Tensor::scalar(1.0F)));
  Graph graph;
  const Type number = {DType::float32, {}};
  const Node choice = {
      .op = If{{number}}, .inputs = {graph.add_input("flag", {DType::bool_, {}})}, .bodies = {body, body}};
  graph.add_output("y", graph.insert(choice, {number}).output());
  const Program program = lower(graph);
  validate(program);
  EXPECT_EQ(program.entry_index(), 2);
  EXPECT_THAT(program.main().layers[0].bodies, ElementsAre(0, 1));
}

TEST(Lower, JoinsVariablesOfOneNameAndOneType) {
  const auto reader_of = [](int64_t size) {
    Graph graph;
    graph.add_output("y", graph.add_value({{DType::float32, {size}}, Storage::state, "cache"}));
    return graph;
  };
  const auto lower_both = [](const Graph& a, const Graph& b) {
    return lower(std::array<EntryPoint, 2>{{{"a", &a}, {"b", &b}}});
  };
  EXPECT_EQ(lower_both(reader_of(4), reader_of(4)).states.size(), 1);
  EXPECT_THAT([&] { lower_both(reader_of(4), reader_of(5)); },
              ::testing::ThrowsMessage<InternalError>(::testing::HasSubstr("disagree on the type of cache")));
}

}  // namespace
}  // namespace headrace::testing
