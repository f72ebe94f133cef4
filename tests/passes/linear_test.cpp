#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using LinearRules = SketchTest;

TEST_F(LinearRules, AConstantOnTheLeftBecomesWeights) {
  const ValueId x = b.input({2, 4, 4});
  EXPECT_THAT(b.after(left_constant_to_dense, b.add(MatMul{}, {b.random({3, 4}), x})),
              ElementsAre("transpose", "dense 0", "transpose"));
  EXPECT_THAT(b.after(left_constant_to_dense, b.add(MatMul{true}, {b.random({1, 1, 3, 4}), x})),
              ElementsAre("dense 0", "transpose", "reshape"));
  EXPECT_TRUE(b.declines(left_constant_to_dense, b.add(MatMul{}, {b.random({2, 3, 4}), x})));
}

TEST_F(LinearRules, AClassifierTakesTheTransposeIntoItsWeights) {
  const ValueId x = b.input({2, 3, 4, 5});
  const ValueId channels_first = b.move_axis(x, -1, 1);
  EXPECT_THAT(b.after(absorb_flattened_transpose, b.dense(b.reshape(channels_first, {2, 60}), 3)),
              ElementsAre("reshape 0 1", "dense 2"));
  EXPECT_TRUE(b.declines(absorb_flattened_transpose, b.dense(b.reshape(channels_first, {10, 12}), 3)));
  EXPECT_TRUE(b.declines(absorb_flattened_transpose, b.dense(b.reshape(b.move_axis(x, 0, 1), {3, 40}), 3)));
}

TEST_F(LinearRules, ASumTooDeepForIntegersIsHalved) {
  const ValueId x = b.input({1, kMaxIntegerDepth + 1});
  const ValueId weights = b.random({2, kMaxIntegerDepth + 1}, -0.01F, 0.01F);
  EXPECT_THAT(
      b.after(split_deep_sum, b.add(Dense{{Activation::of(Math::tanh)}}, {x, weights, b.random({2})})),
      ElementsAre("slice", "dense 0", "slice", "dense 0", "binary", "unary"));
  EXPECT_TRUE(b.declines(split_deep_sum, b.on_host(b.dense(x, 1))));
  EXPECT_TRUE(b.declines(split_deep_sum, b.dense(b.input({1, kMaxIntegerDepth}), 1)));
}

TEST_F(LinearRules, AConvsDepthCountsItsTaps) {
  EXPECT_THAT(b.after(split_deep_sum, b.conv(b.input({1, 2, 2, 7300}), 2, 3)),
              ElementsAre("slice", "conv 0", "slice", "conv 0", "binary"));
}

}  // namespace
}  // namespace headrace::testing
