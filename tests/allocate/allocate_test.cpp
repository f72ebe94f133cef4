#include "allocate/allocate.h"

#include <gmock/gmock.h>

#include "allocate/network.h"
#include "program/program_file.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

constexpr std::nullopt_t kOnHost = std::nullopt;

std::vector<std::optional<int>> contexts_on_small_target(const Network& net) {
  return layer_contexts(allocate(net.program(), small_target()), net.program().main().layers.size());
}

HostStream stream_of(int value) { return {{value}}; }

TEST(Allocate, GivesNoContextWithoutNpuLayers) {
  Network net;
  net.output(net.relu(net.input({4}), Device::host));
  const Mapping mapping = allocate(net.program(), small_target());
  EXPECT_EQ(mapping.target, "small");
  EXPECT_THAT(mapping.contexts, IsEmpty());
}

TEST(Allocate, StartsAContextWhenControllersRunOut) {
  Network net;
  int x = net.input({4});
  for (int i = 0; i < 6; ++i) x = net.relu(x);
  net.output(x);
  EXPECT_THAT(contexts_on_small_target(net), ElementsAre(0, 0, 0, 0, 1, 1));
}

TEST(Allocate, DoesNotLetANodeStraddleClusters) {
  Network net;  // three nodes of 5 banks, on two clusters of 8
  net.output(net.dense(net.dense(net.dense(net.input({60}), 60), 60), 60));
  EXPECT_THAT(contexts_on_small_target(net), ElementsAre(0, 0, 1));
}

TEST(Allocate, ReshapesTakeNoRoom) {
  Network net;
  int x = net.input({4});
  for (int i = 0; i < 4; ++i) x = net.layer(Reshape{{2, 2}}, {net.relu(x)});
  net.output(x);
  EXPECT_EQ(allocate(net.program(), small_target()).contexts.size(), 1);
}

TEST(Allocate, SplitsALargeLayerEvenlyAcrossContexts) {
  Network net;
  const int x = net.input({96});
  const int wide = net.dense(x, 200);
  const int y = net.output(net.relu(wide));
  const Mapping mapping = allocate(net.program(), small_target());

  ASSERT_EQ(mapping.contexts.size(), 2);
  std::vector<int64_t> widths;
  for (const NpuContext& context : mapping.contexts) {
    for (const MappedNode& node : context.nodes) widths.push_back(node.channels);
  }
  EXPECT_THAT(widths, ElementsAre(66, 67, 67, 200));
  EXPECT_THAT(mapping.contexts[0].outputs, ElementsAre(stream_of(wide)));
  EXPECT_THAT(mapping.contexts[1].inputs, ElementsAre(stream_of(x), stream_of(wide)));
  EXPECT_THAT(mapping.contexts[1].outputs, ElementsAre(stream_of(y)));
}

TEST(Allocate, ATripThroughTheHostEndsTheContext) {
  Network net;
  net.output(net.relu(net.relu(net.relu(net.relu(net.input({4})), Device::host), Device::host)));
  EXPECT_THAT(contexts_on_small_target(net), ElementsAre(0, kOnHost, kOnHost, 1));
}

TEST(Allocate, HostLayersAtTheEdgesEndNothing) {
  Network net;
  for (int branch = 0; branch < 2; ++branch) {
    net.output(net.relu(net.relu(net.relu(net.input({4}), Device::host)), Device::host));
  }
  EXPECT_THAT(contexts_on_small_target(net), ElementsAre(kOnHost, 0, kOnHost, kOnHost, 0, kOnHost));
}

TEST(Allocate, StartsAContextWhenStreamsRunOut) {
  Network inputs;
  inputs.output(inputs.add(inputs.add(inputs.add(inputs.input({4}), inputs.input({4})), inputs.input({4})),
                           inputs.input({4})));
  EXPECT_THAT(contexts_on_small_target(inputs), ElementsAre(0, 0, 1));

  Network outputs;
  const int x = outputs.input({4});
  for (int i = 0; i < 4; ++i) outputs.output(outputs.relu(x));
  EXPECT_THAT(contexts_on_small_target(outputs), ElementsAre(0, 0, 0, 1));
}

TEST(Allocate, LooksPastAPointWithTooManyOutputs) {
  Network net;
  const int x = net.input({4});
  std::vector<int> branches(10);
  for (int& branch : branches) branch = net.relu(x);
  net.output(net.layer(Concat{}, branches));
  Target target = small_target();
  target.clusters = 16;
  EXPECT_EQ(allocate(net.program(), target).contexts.size(), 1);
}

TEST(Allocate, InterleavesMoreInputsThanThereAreStreams) {
  Network net;
  std::vector<int> inputs(10);
  for (int& input : inputs) input = net.input({4});
  net.output(net.layer(Concat{}, inputs));
  EXPECT_THAT(allocate(net.program(), small_target()).contexts.at(0).inputs, ElementsAre(HostStream{inputs}));
}

TEST(Allocate, StreamsAStateBackEvenIfNothingReadsIt) {
  Network net;
  const int state = net.variable({DType::float32, {64, 4}}, Storage::state);
  const int updated =
      net.layer(UpdateState{}, {state, net.input({1, 4}), net.constant(Tensor::scalar<int64_t>(0))});
  EXPECT_THAT(allocate(net.program(), small_target()).contexts.at(0).outputs,
              ElementsAre(stream_of(updated)));
}

TEST(Allocate, TakesAnObstacleForABugOfOurs) {
  Network net;
  net.output(net.layer(ShapeOf{}, {net.input({4})}));
  EXPECT_THAT([&] { allocate(net.program(), small_target()); },
              ThrowsMessage<InternalError>(HasSubstr("small cannot run shape_of")));
}

TEST(Mapping, SurvivesAProgramFile) {
  Network net;
  net.output(net.relu(net.dense(net.input({96}), 200)));
  Program program = net.program();
  program.mapping = allocate(program, small_target());
  std::string file;
  write_program(program, [&](std::string_view piece) { file += piece; });
  EXPECT_TRUE(parse_program(Bytes(file), "test").mapping == program.mapping);
}

TEST(Mapping, LayerContextsIgnoresLayersThatDoNotExist) {
  const Mapping mapping = {
      .contexts = {{.nodes = {{.layer = -1}, {.layer = 1}}}, {.nodes = {{.layer = 1}, {.layer = 2}}}}};
  EXPECT_THAT(layer_contexts(mapping, 2), ElementsAre(kOnHost, 0));
}

}  // namespace
}  // namespace headrace::testing
