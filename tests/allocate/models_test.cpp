// The shapes of real networks on the built-in targets. `allocate` checks its own result.
#include <gtest/gtest.h>

#include <algorithm>

#include "allocate/allocate.h"
#include "allocate/network.h"

namespace headrace::testing {
namespace {

Network resnet50() {
  Network net;
  const Sweep halve = {2, 1, 1, 1};
  int x = net.conv(net.input({1, 224, 224, 3}), 64, 7, 2);
  x = net.layer(Pool{.kernel = {3, 3}, .sweeps = {halve, halve}}, {x});
  int64_t width = 64;
  for (const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const int64_t stride = block == 0 && width > 64 ? 2 : 1;
      const int skip = block == 0 ? net.conv(x, 4 * width, 1, stride) : x;
      x = net.add(net.conv(net.conv(net.conv(x, width, 1), width, 3, stride), 4 * width, 1), skip);
    }
    width *= 2;
  }
  net.output(net.dense(net.layer(Reduce{Reduction::mean, 1, 3}, {x}), 1000));
  return net;
}

// 768 wide with 12 heads, and one mask that every block reads.
Network transformer(int64_t tokens, int blocks) {
  Network net;
  const auto normalized = [&](int x) {
    return net.layer(LayerNorm{}, {x, net.weights({768}), net.weights({768})});
  };
  const auto heads = [&](int x) {
    return net.layer(Transpose{{0, 2, 1, 3}}, {net.layer(Reshape{{1, tokens, 12, 64}}, {net.dense(x, 768)})});
  };
  const int mask = net.input({tokens, tokens});
  int x = net.input({1, tokens, 768});
  for (int block = 0; block < blocks; ++block) {
    const int normal = normalized(x);
    const int scores = net.layer(MatMul{.transpose_b = true}, {heads(normal), heads(normal)});
    const int mixed = net.layer(MatMul{}, {net.layer(Softmax{}, {scores, mask}), heads(normal)});
    const int merged = net.layer(Reshape{{1, tokens, 768}}, {net.layer(Transpose{{0, 2, 1, 3}}, {mixed})});
    x = net.add(net.dense(merged, 768), x);
    x = net.add(net.dense(net.dense(normalized(x), 3072), 768), x);
  }
  net.output(x);
  return net;
}

bool spills_anything(const Mapping& mapping) {
  return std::ranges::any_of(mapping.contexts, [](const NpuContext& context) {
    return std::ranges::any_of(context.nodes,
                               [](const MappedNode& node) { return node.resources.spill_streams_in() > 0; });
  });
}

class OnBuiltInTarget : public ::testing::TestWithParam<const char*> {
 protected:
  static Mapping map(const Network& net) { return allocate(net.program(), *load_target(GetParam())); }
};

INSTANTIATE_TEST_SUITE_P(Models, OnBuiltInTarget,
                         ::testing::Values("hailo8", "hailo8l", "hailo10h", "hailo15h"));

TEST_P(OnBuiltInTarget, TransformersNeedNoSpill) {
  for (const int64_t tokens : {197, 516, 1500})
    EXPECT_FALSE(spills_anything(map(transformer(tokens, 12)))) << tokens;
}

TEST_P(OnBuiltInTarget, HugeDenseLayersAreSplitAndNotSpilled) {
  Network net;
  net.output(net.dense(net.input({1, 25088}), 4096));
  net.output(net.dense(net.input({1, 96, 768}), 152000));
  EXPECT_FALSE(spills_anything(map(net)));
}

TEST_P(OnBuiltInTarget, AWideConcatOfWideImagesMaps) {
  Network net;
  const int x = net.input({1, 672, 672, 256});
  std::vector<int> branches(60);
  for (int& branch : branches) branch = net.conv(x, 64, 3);
  net.output(net.layer(Concat{3}, branches));
  EXPECT_FALSE(spills_anything(map(net)));
}

TEST_P(OnBuiltInTarget, ALargeTransposeSpills) {
  Network net;
  net.output(net.layer(Transpose{{0, 3, 1, 2}}, {net.input({1, 672, 672, 64})}));
  EXPECT_TRUE(map(net).contexts.at(0).nodes.at(0).resources.spills_buffers);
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
  // Two would have enough banks, but the last stage's four nodes of 64 or more and five of 34 do not pack
  // into four clusters of 128.
  EXPECT_EQ(allocate(net.program(), *load_target("hailo8l")).contexts.size(), 3);
}

TEST(Models, ThousandsOfLayersMapTheSameWayTwice) {
  const Network net = transformer(197, 250);
  const Target target = *load_target("hailo8l");
  EXPECT_TRUE(allocate(net.program(), target) == allocate(net.program(), target));
}

}  // namespace
}  // namespace headrace::testing
