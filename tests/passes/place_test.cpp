#include "passes/place.h"
#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
class Placing : public SketchTest {
 protected:
  Outline placed_on_host(ValueId output) {
    b.after_pass(place_on_host, {output});
    return outline_on(Device::host, b.result());
  }
  Outline between_convs(ValueId value) { return placed_on_host(b.conv(value, 2)); }
  ValueId summed(ValueId value) { return b.add(Scan{.axis = 1}, {value}); }

  ValueId x = b.input({1, 4, 4, 4});
  ValueId features = b.conv(x, 4);
};

TEST_F(Placing, OrdinaryLayersStay) {
  EXPECT_THAT(between_convs(take(b, b.move_axis(plus(b, b.relu(features), x), 1, 2), 3, {2, 0})),
              ElementsAre());
}

TEST_F(Placing, WhatHasNoIntegerFormGoes) {
  EXPECT_THAT(between_convs(summed(features)), ElementsAre("scan 1"));
  EXPECT_THAT(between_convs(b.unary(Math::atan, features)), ElementsAre("unary 1"));
  EXPECT_THAT(between_convs(b.add(Binary{Math::fmod}, {features, x})), ElementsAre("binary 1"));
  EXPECT_THAT(between_convs(b.relu(padded(b, features, 1, 1, 0, -__builtin_inf()))), ElementsAre("pad 1"));
  EXPECT_THAT(between_convs(b.add(Dense{}, {features, b.input({2, 4}), b.random({2})})),
              ElementsAre("dense 1"));
}

TEST_F(Placing, IntegersAndPositionsFromTheDataGo) {
  const ValueId positions = b.reshape(b.cast(b.input({1, 2}, 0, 3), DType::int64), {2});
  EXPECT_THAT(between_convs(b.add(Gather{1}, {features, positions})),
              ElementsAre("cast 1", "reshape 2", "gather 3"));
}

TEST_F(Placing, SumsThatCouldOverflowGo) {
  EXPECT_THAT(placed_on_host(b.dense(b.input({1, kMaxIntegerDepth + 1}), 1)), ElementsAre("dense 0"));
  EXPECT_THAT(placed_on_host(b.add(Pool{Pooling::average, {200, 200}}, {b.input({1, 200, 200, 1})})),
              ElementsAre("pool 0"));
}

TEST_F(Placing, WhatMakesAMaskGoes) {
  const ValueId mask = scaled(b, b.input({4, 4}), -10);
  EXPECT_THAT(between_convs(b.add(Softmax{}, {features, mask})), ElementsAre("unary 1"));
}

TEST_F(Placing, WhatMakesCoordinatesGoes) {
  const ValueId grid = plus(b, b.conv(features, 2), b.random({1, 4, 4, 2}));
  EXPECT_THAT(between_convs(b.add(GridSample{}, {features, grid})), ElementsAre("binary 2", "grid_sample 3"));
}

TEST_F(Placing, ASumWithTheLargestFloatGoes) {
  const ValueId anchors = plus(b, features, b.floats({4}, {0, 1, 2, 3e38F}));
  EXPECT_THAT(between_convs(b.unary(Math::sigmoid, anchors)), ElementsAre("binary 1"));
}

TEST_F(Placing, ALightIslandGoesButANormStays) {
  EXPECT_THAT(between_convs(summed(b.relu(summed(features)))), ElementsAre("scan 1", "unary 2", "scan 3"));
  EXPECT_THAT(between_convs(summed(b.add(Softmax{}, {summed(features)}))), ElementsAre("scan 1", "scan 3"));
}

TEST_F(Placing, ChangesOfLayoutAtTheEdgesGo) {
  EXPECT_THAT(placed_on_host(b.reshape(b.imported_conv(x, 2), {32})),
              ElementsAre("transpose", "transpose", "reshape 1"));
}

TEST_F(Placing, APixelShuffleAtTheEndStays) {
  const ValueId blocks = b.move_axis(b.reshape(features, {1, 4, 4, 2, 2}), 2, 3);
  EXPECT_THAT(placed_on_host(b.reshape(blocks, {1, 8, 8, 1})), ElementsAre());
}

TEST_F(Placing, NothingComesBackFromTheHost) {
  EXPECT_THAT(placed_on_host(b.on_host(b.conv(features, 2))), ElementsAre("conv 1"));
}

}  // namespace
}  // namespace headrace::testing
