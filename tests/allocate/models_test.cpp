// The shapes of real networks on the built-in targets. `allocate` checks its own result.
#include "allocate/models.h"

#include <gtest/gtest.h>

#include "allocate/allocate.h"
#include "emulator/schedule.h"
#include "target/estimate.h"

namespace headrace::testing {
namespace {

template <class Predicate>
int64_t count_nodes(const Mapping& mapping, Predicate predicate) {
  int64_t count = 0;
  for (const NpuContext& context : mapping.contexts) count += std::ranges::count_if(context.nodes, predicate);
  return count;
}

bool spills(const MappedNode& node) { return node.spill_streams_in() > 0; }

class OnBuiltInTarget : public ::testing::TestWithParam<const char*> {
 protected:
  static Mapping map(const Network& net) {
    return allocate(net.program(), *load_target(GetParam()), {.effort = 0});
  }
};

INSTANTIATE_TEST_SUITE_P(Models, OnBuiltInTarget, ::testing::Values("hailo8", "hailo8l", "hailo10h"));

TEST_P(OnBuiltInTarget, TheEmulatorsCyclesAreNearTheCostModels) {
  for (const Network& net : {resnet50(), transformer({})}) {
    const Mapping mapping = map(net);
    const Demands demands(mapping.hardware, net.program().main());
    const Estimate modelled = estimate(demands, mapping, 1);
    double cycles = 0;
    for (size_t index = 0; index < mapping.contexts.size(); ++index)
      cycles += modelled.contexts[index].load +
                schedule_rows(net.program().main(), wire(demands, mapping.contexts[index])).cycles;
    EXPECT_NEAR(cycles / modelled.latency_cycles, 1, 0.1);
  }
}

TEST_P(OnBuiltInTarget, HugeDenseLayersAreSplitAndNotSpilled) {
  Network net;
  net.output(net.dense(net.input({1, 25088}), 4096));
  net.output(net.dense(net.input({1, 96, 768}), 152000));
  EXPECT_EQ(count_nodes(map(net), spills), 0);
}

TEST_P(OnBuiltInTarget, AWideConcatOfWideImagesIsSplitByWidth) {
  Network net;
  const int x = net.input({1, 672, 672, 256});
  std::vector<int> branches(60);
  for (int& branch : branches) branch = net.conv(x, 64, 3);
  net.output(net.layer(Concat{3}, branches));
  const Mapping mapping = map(net);
  EXPECT_EQ(count_nodes(mapping, spills), 0);
  EXPECT_GT(count_nodes(mapping,
                        [](const MappedNode& node) {
                          return node.layer == 60 && node.share.output.columns.first > 0;
                        }),
            0);
}

TEST_P(OnBuiltInTarget, ACamerasFullFrameIsSplitByWidth) {
  Network net;
  net.output(net.conv(net.conv(net.conv(net.input({1, 3040, 4064, 3}), 256, 3), 256, 5), 3, 3));
  const Mapping mapping = map(net);
  EXPECT_EQ(count_nodes(mapping, spills), 0);
  EXPECT_EQ(count_nodes(mapping,
                        [](const MappedNode& node) {
                          return node.layer == 1 && node.share.output.columns.count == 4064;
                        }),
            0);
}

TEST_P(OnBuiltInTarget, ALargeTransposeSpills) {
  Network net;
  net.output(net.layer(Transpose{{0, 3, 1, 2}}, {net.input({1, 672, 672, 64})}));
  EXPECT_TRUE(map(net).contexts.at(0).nodes.at(0).spills_buffers());
}

TEST_P(OnBuiltInTarget, TensorsOfAnyRankOrNoElementsMap) {
  Network net;
  Shape shape;
  for (; shape.rank() <= 6; shape.push_back(7)) net.output(net.relu(net.input(shape)));
  net.output(net.relu(net.input({3, 0})));
  net.output(net.layer(MatMul{}, {net.input({3, 2}), net.input({2, 0})}));
  net.output(net.dense(net.input(Shape{1, 8}.with(0, Dim::up_to(300))), 8));
  EXPECT_EQ(map(net).contexts.size(), 1);
}

// The vendor's model zoo also fits it in one context of the Hailo-8.
TEST(Models, ResNet50FitsTheHailo8ButNotThe8L) {
  const Network net = resnet50();
  EXPECT_EQ(allocate(net.program(), *load_target("hailo8")).contexts.size(), 1);
  EXPECT_GT(allocate(net.program(), *load_target("hailo8l")).contexts.size(), 1);
}

TEST(Models, EachContextOfALanguageModelThatNeedsTheMaskStreamsItIn) {
  const Network net = transformer(kQwen2);
  const Function& function = net.program().main();
  const int mask = function.inputs[0].value;
  int64_t readers = 0;
  for (const NpuContext& context :
       allocate(net.program(), *load_target("hailo10h"), {.effort = 0}).contexts) {
    const bool reads = std::ranges::any_of(context.nodes, [&](const MappedNode& node) {
      return is_any<Softmax>(function.layers[node.layer].op);
    });
    EXPECT_EQ(std::ranges::count(context.inputs, HostStream{{mask}}), reads ? 1 : 0);
    readers += reads ? 1 : 0;
  }
  EXPECT_EQ(readers, kQwen2.blocks);
}

TEST(Models, TheSameNetworkMapsTheSameWayTwice) {
  const Network net = transformer({});
  const Target target = *load_target("hailo8l");
  EXPECT_TRUE(allocate(net.program(), target) == allocate(net.program(), target));
}

}  // namespace
}  // namespace headrace::testing
