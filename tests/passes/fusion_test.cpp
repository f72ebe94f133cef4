#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
class Fusing : public SketchTest {
 protected:
  ValueId x = b.input({1, 2, 3, 4});
  ValueId sum = b.conv(x, 4);
};

TEST_F(Fusing, AnActivationRisesToItsLayer) {
  const ValueId moved = b.slice(b.move_axis(b.reshape(sum, {6, 4}), 0, 1), 0, 1, 3);
  EXPECT_THAT(b.after(hoist_above_move, b.relu(moved)),
              ElementsAre("conv 0", "unary 4", "reshape 1", "transpose 2", "slice 3"));
  EXPECT_TRUE(b.declines(hoist_above_move, {moved, b.relu(moved)}));
  EXPECT_TRUE(b.declines(hoist_above_move, b.relu(b.reshape(b.add(Softmax{}, {x}), {6, 4}))));
}

TEST_F(Fusing, AChannelConstantRisesWhereChannelsStayChannels) {
  EXPECT_THAT(b.after(hoist_above_move, plus(b, b.random({2}), b.reshape(sum, {12, 2}))),
              ElementsAre("conv 0", "binary 2", "reshape 1"));
  EXPECT_TRUE(b.declines(hoist_above_move, plus(b, b.reshape(sum, {2, 12}), b.random({12}))));
  EXPECT_TRUE(b.declines(hoist_above_move, plus(b, b.move_axis(sum, 1, -1), b.random({2}))));
  EXPECT_TRUE(b.declines(hoist_above_move, plus(b, b.slice(sum, 3, 1, 3), b.random({2}))));
}

TEST_F(Fusing, ABatchNormFoldsIntoTheWeights) {
  const ValueId standard = over(b, minus(b, sum, b.random({4})), b.random({1, 1, 4}, 1, 2));
  const ValueId normal = plus(b, b.random({4}), times(b, b.random({4}), standard));
  EXPECT_THAT(b.after(fold_channel_affine, scaled(b, normal, -2, 1)), ElementsAre("conv 0 1 2 3 4 5"));
}

TEST_F(Fusing, GainsFoldIntoNormsAndHalfPrecisionWeights) {
  const ValueId half = b.add_constant(b.constant(b.random({4, 4}))->cast(DType::float16));
  const ValueId bias = b.random({4});
  const auto gained = [&](Op op, ValueId weights) {
    return b.add(Binary{Math::multiply, Activation::relu()},
                 {b.add(std::move(op), {x, weights, bias}), b.random({4})});
  };
  EXPECT_THAT(b.after(fold_channel_affine, gained(Dense{}, half)), ElementsAre("dense 0 1", "unary 1"));
  EXPECT_THAT(b.after(fold_channel_affine, gained(LayerNorm{}, bias)),
              ElementsAre("layer_norm 0 1", "unary 1"));
  EXPECT_THAT(b.after(fold_channel_affine, gained(GroupNorm{2}, bias)),
              ElementsAre("group_norm 0 1", "unary 1"));
}

TEST_F(Fusing, OnlyALinearFunctionOfEachChannelFolds) {
  EXPECT_TRUE(b.declines(fold_channel_affine, times(b, sum, b.random({3, 1}))));
  EXPECT_TRUE(b.declines(fold_channel_affine, over(b, b.random({4}), sum)));
  EXPECT_TRUE(b.declines(fold_channel_affine, over(b, sum, b.floats({4}, {1, 0, 1, 1}))));
  EXPECT_TRUE(b.declines(fold_channel_affine, plus(b, sum, filled(b, {4}, -__builtin_inf()))));
  EXPECT_TRUE(b.declines(fold_channel_affine, plus(b, b.conv(x, 1), b.random({4}))));
}

TEST_F(Fusing, NothingFoldsIntoASumThatIsSharedOrClosed) {
  const ValueId closed = b.add(Dense{{Activation::relu()}}, {x, b.random({4, 4}), b.random({4})});
  EXPECT_TRUE(b.declines(fold_channel_affine, scaled(b, closed, -2)));
  EXPECT_TRUE(b.declines(fold_channel_affine, {sum, scaled(b, sum, 2)}));
  EXPECT_TRUE(b.declines(fold_channel_affine, b.on_host(scaled(b, sum, 2))));
}

TEST_F(Fusing, AnActivationJoinsItsLayer) {
  EXPECT_THAT(b.after(fuse_activation, b.relu(b.unary(Math::tanh, sum))), ElementsAre("conv 0 1 2"));
  EXPECT_EQ(b.op<Conv>(0).epilogue.activation.size(), 2);
  EXPECT_THAT(b.after(fuse_activation, b.relu(times(b, x, sum))), ElementsAre("conv 0", "binary 1 2"));
}

TEST_F(Fusing, AnActivationStaysApartWhereItMust) {
  EXPECT_TRUE(b.declines(fuse_activation, {sum, b.relu(sum)}));
  EXPECT_TRUE(b.declines(fuse_activation, b.on_host(b.unary(Math::sigmoid, sum))));
  EXPECT_TRUE(b.declines(fuse_activation, b.unary(Math::atan, sum)));
  EXPECT_TRUE(b.declines(fuse_activation, b.relu(b.add(Softmax{}, {x}))));
}

TEST_F(Fusing, AResidualComesBetweenTwoActivations) {
  EXPECT_THAT(b.after({fuse_activation, fuse_residual}, b.relu(plus(b, x, b.unary(Math::tanh, sum)))),
              ElementsAre("conv 0 1 2 3"));
  EXPECT_TRUE(b.op<Conv>(0).epilogue == (Epilogue{Activation::of(Math::tanh), Activation::relu()}));
}

TEST_F(Fusing, TheLaterOfTwoLayersTakesTheResidual) {
  const ValueId later = b.conv(x, 4, 3);
  EXPECT_THAT(b.after(fuse_residual, plus(b, sum, later)), ElementsAre("conv 0", "conv 1 2"));
  EXPECT_THAT(b.after(fuse_residual, plus(b, later, sum)), ElementsAre("conv 0", "conv 1 2"));
}

TEST_F(Fusing, ALayerTakesOneResidual) {
  EXPECT_THAT(b.after(fuse_residual, plus(b, plus(b, sum, x), x)), ElementsAre("conv 0 1", "binary 2"));
}

TEST_F(Fusing, OtherSumsAreNoResiduals) {
  EXPECT_TRUE(b.declines(fuse_residual, plus(b, sum, sum)));
  EXPECT_TRUE(b.declines(fuse_residual, minus(b, sum, x)));
  EXPECT_TRUE(b.declines(fuse_residual, plus(b, sum, b.input({4}))));
  EXPECT_TRUE(b.declines(fuse_residual, plus(b, sum, b.random({1, 2, 3, 4}))));
  EXPECT_TRUE(b.declines(fuse_residual, {sum, plus(b, sum, x)}));
}

}  // namespace
}  // namespace headrace::testing
