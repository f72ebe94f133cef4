#include "passes/cut.h"
#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
class Cutting : public SketchTest {
 protected:
  Outline after_cut(const std::vector<ValueId>& outputs) {
    b.after_pass(mark_cut, outputs);
    return outline_on(Device::host, b.result());
  }

  ValueId x = b.input({1, 4, 4, 3});
  ValueId features = b.conv(x, 8);
};

TEST_F(Cutting, ScoresAndFlattenedMapsAreDecoding) {
  const ValueId boxes = b.reshape(b.conv(features, 4), {1, 16, 4});
  const ValueId scores = b.unary(Math::sigmoid, b.reshape(b.conv(features, 2), {1, 16, 2}));
  EXPECT_THAT(after_cut({b.concat({scaled(b, boxes, 640), scores}, 2)}),
              ElementsAre("reshape 2", "reshape 4", "unary 5", "unary 6", "concat 7"));
  EXPECT_THAT(after_cut({b.concat({boxes, boxes}, 1)}), ElementsAre("reshape 2", "concat 3"));
}

TEST_F(Cutting, TheMeanOfADistributionIsNotTrained) {
  const ValueId bins = b.add(Softmax{}, {b.reshape(features, {1, 16, 2, 4})});
  const auto weighted = [&](std::vector<float> weights) {
    return b.add(Conv{}, {bins, b.floats({1, 4, 1, 1}, std::move(weights)), filled(b, {1}, 0)});
  };
  EXPECT_THAT(after_cut({weighted({0, 1, 2, 3})}), ElementsAre("reshape 1", "softmax 2", "conv 3"));
  EXPECT_THAT(after_cut({weighted({0, 1, 2, 5})}), ElementsAre());
}

TEST_F(Cutting, WhatFinishesALayerStaysWithIt) {
  const ValueId active = b.unary(Math::silu, plus(b, features, b.random({8})));
  EXPECT_THAT(after_cut({b.add(Softmax{}, {reduced(b, Reduction::mean, active, {1, 2})})}),
              ElementsAre("softmax 4"));
}

TEST_F(Cutting, ATailThatDecodesNothingStaysButForItsLastMove) {
  EXPECT_THAT(after_cut({b.move_axis(times(b, scaled(b, features, 2), features), -1, 1)}),
              ElementsAre("transpose 3"));
}

TEST_F(Cutting, EachTailIsJudgedAlone) {
  const ValueId mask = scaled(b, b.conv(features, 2), 2);
  EXPECT_THAT(after_cut({mask, b.unary(Math::exp, scaled(b, features, 3))}),
              ElementsAre("unary 3", "unary 4"));
}

TEST_F(Cutting, APixelShuffleAtTheEndStays) {
  const ValueId blocks = b.move_axis(b.reshape(features, {1, 4, 4, 2, 2, 2}), 2, 3);
  EXPECT_THAT(after_cut({b.reshape(blocks, {1, 8, 8, 2})}), ElementsAre());
}

TEST_F(Cutting, AGateOrAttentionIsNoDecoding) {
  EXPECT_THAT(after_cut({b.conv(times(b, features, b.unary(Math::sigmoid, features)), 2)}), ElementsAre());
  const ValueId weights = b.add(Softmax{}, {b.add(MatMul{true}, {features, features})});
  EXPECT_THAT(after_cut({b.add(MatMul{}, {weights, features})}), ElementsAre());
}

TEST_F(Cutting, WithNothingTrainedThereIsNoCut) {
  EXPECT_THAT(after_cut({b.unary(Math::sigmoid, x)}), ElementsAre());
}

TEST_F(Cutting, ItNeverRunsThroughAUsersNode) {
  const auto as_one_node = [](Graph& graph) {
    graph.annotate(graph.nodes()[1]->id).origins = {0, 1};
    mark_cut(graph);
  };
  b.after_pass(as_one_node, {b.unary(Math::sigmoid, features)});
  EXPECT_THAT(outline_on(Device::host, b.result()), ElementsAre());
}

TEST_F(Cutting, AUsersOwnCutLeavesEverythingBeforeIt) {
  b.after_pass(mark_uncut, {b.on_host(b.unary(Math::sigmoid, features))});
  EXPECT_THAT(outline_on(Device::npu, b.result()), ElementsAre("conv 0", "unary 1"));
}

TEST_F(Cutting, RawHeadsPackedIntoOneOutputAreCutApart) {
  const ValueId boxes = b.conv(features, 4);
  EXPECT_THAT(after_cut({b.concat({boxes, b.conv(features, 2)}, 3)}), ElementsAre("concat 3"));
  EXPECT_THAT(after_cut({b.concat({boxes, b.relu(features)}, 3)}), ElementsAre());
}

}  // namespace
}  // namespace headrace::testing
