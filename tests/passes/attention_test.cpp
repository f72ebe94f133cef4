#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
class Attending : public SketchTest {
 protected:
  ValueId softmax(ValueId value, Softmax op = {}) { return b.add(op, {value}); }
  ValueId masked(double fill) {
    return where(b, less(b, b.input({4, 4}), number(b, 0)), number(b, fill), scores);
  }

  ValueId queries = b.input({2, 4, 3});
  ValueId keys = b.input({2, 3, 4});
  ValueId scores = b.add(MatMul{}, {queries, keys});
};

TEST_F(Attending, TheSoftmaxTakesTheScale) {
  EXPECT_THAT(b.after(absorb_into_softmax, softmax(scaled(b, scores, 0.25F, 3))),
              ElementsAre("matmul 0", "softmax 1 2"));
  EXPECT_EQ(b.op<Softmax>(1).scale, 0.25F);
}

TEST_F(Attending, TheSoftmaxTakesMasksOnBothSidesOfTheScale) {
  const ValueId inner = scaled(b, plus(b, b.random({4}), scores), 0.5F);
  EXPECT_THAT(b.after(absorb_into_softmax, softmax(plus(b, inner, b.random({4, 4})))),
              ElementsAre("matmul 0", "softmax 1 2 3 4"));
  EXPECT_EQ(b.result().nodes()[1]->inputs.size(), 2);
}

TEST_F(Attending, AMaskingWhereBecomesAnAddedMask) {
  for (const double fill : {-1e4, -1e9, -3.4e38}) {
    EXPECT_THAT(b.after(absorb_into_softmax, softmax(masked(fill))),
                ElementsAre("matmul 0", "compare 1", "where 2", "softmax 3"));
    EXPECT_EQ(b.result().producer(b.result().nodes()[3]->input()), b.result().nodes()[0]);
  }
}

TEST_F(Attending, ARowThatIsWhollyMaskedStaysUniform) {
  const ValueId everywhere = filled(b, {4, 4}, 1, DType::bool_);
  EXPECT_THAT(b.after(absorb_into_softmax, softmax(where(b, everywhere, number(b, -1e4), scores))),
              ElementsAre("matmul 0", "softmax 1 2"));
}

TEST_F(Attending, AWhereThatDoesNotMaskStays) {
  EXPECT_TRUE(b.declines(absorb_into_softmax, softmax(masked(-5))));
  EXPECT_TRUE(b.declines(absorb_into_softmax, softmax(masked(-1e9), {.logarithm = true})));
  EXPECT_TRUE(b.declines(absorb_into_softmax, softmax(masked(1e9), {.scale = -1})));
}

TEST_F(Attending, AWindowsMaskIsReachedThroughItsReshape) {
  const ValueId windows = plus(b, b.reshape(scores, {1, 2, 1, 4, 4}), b.random({2, 1, 4, 4}));
  EXPECT_THAT(b.after({absorb_into_softmax, merge_reshapes}, softmax(b.reshape(windows, {2, 4, 4}))),
              ElementsAre("matmul 0", "softmax 1 2 3 4"));
}

TEST_F(Attending, TheSoftmaxTakesOnlyWhatIsItsOwn) {
  const ValueId halved = scaled(b, scores, 0.5F);
  EXPECT_TRUE(b.declines(absorb_into_softmax, {halved, softmax(halved)}));
  EXPECT_TRUE(b.declines(absorb_into_softmax, softmax(scaled(b, queries, 0.5F))));
  EXPECT_TRUE(b.declines(absorb_into_softmax, softmax(b.reshape(scores, {2, 16}))));
  EXPECT_TRUE(b.declines(absorb_into_softmax, softmax(plus(b, scores, b.random({3, 2, 4, 4})))));
}

TEST_F(Attending, ScalesOfBothOperandsMoveAfterTheProduct) {
  const ValueId left = scaled(b, queries, 0.5F);
  const ValueId right = swapped_last_axes(b, scaled(b, b.input({2, 4, 3}), 0.25F));
  EXPECT_THAT(b.after({scale_after_matmul, absorb_into_softmax}, softmax(b.add(MatMul{}, {left, right}))),
              ElementsAre("transpose 2", "matmul 3", "softmax 0 1 4"));
  EXPECT_EQ(b.op<Softmax>(2).scale, 0.125F);
}

TEST_F(Attending, AShiftOrAScaleWithNoSoftmaxStays) {
  EXPECT_TRUE(b.declines(scale_after_matmul, b.add(MatMul{}, {scaled(b, queries, 0.5F), keys})));
  EXPECT_TRUE(b.declines(scale_after_matmul, softmax(b.add(MatMul{}, {scaled(b, queries, 0.5F, 1), keys}))));
}

TEST_F(Attending, AProductReadsItsRightOperandEitherWayRound) {
  const ValueId product = b.add(MatMul{}, {queries, swapped_last_axes(b, b.input({2, 5, 3}))});
  EXPECT_THAT(b.after({merge_transposes, absorb_operand_transpose}, product), ElementsAre("matmul 0 1"));
  EXPECT_TRUE(b.op<MatMul>(0).transpose_b);
  EXPECT_TRUE(b.declines(absorb_operand_transpose,
                         b.add(MatMul{}, {queries, b.move_axis(b.input({3, 2, 5}), 0, 1)})));
}

TEST_F(Attending, ATransposedLeftOperandChangesSides) {
  const ValueId left = swapped_last_axes(b, keys);
  EXPECT_THAT(
      b.after({merge_transposes, absorb_operand_transpose}, b.add(MatMul{true}, {left, b.input({2, 5, 3})})),
      ElementsAre("matmul 0 1", "transpose"));
  EXPECT_TRUE(b.declines(absorb_operand_transpose, b.add(MatMul{}, {left, keys})));
}

TEST_F(Attending, AMaskMayBeSubtractedOrHeldAboveTheLowestFloat) {
  EXPECT_THAT(b.after(absorb_into_softmax, softmax(minus(b, scores, b.random({4, 4})))),
              ElementsAre("matmul 0", "softmax 1 2"));
  const ValueId sum = plus(b, scores, b.floats({4}, {0, 0, -3e38F, -__builtin_inff()}));
  const auto above = [&](float least) {
    return softmax(b.apply(Activation::of(Math::clip, least, __builtin_inff()), sum));
  };
  EXPECT_THAT(b.after(absorb_into_softmax, above(-3e38F)), ElementsAre("matmul 0", "softmax 1 2 3"));
  EXPECT_TRUE(b.declines(absorb_into_softmax, above(-1)));
}

TEST_F(Attending, AMaskOfZerosIsDropped) {
  b.after(drop_empty_mask, b.add(Softmax{}, {scores, filled(b, {4, 4}, 0)}));
  EXPECT_EQ(b.result().nodes()[1]->inputs.size(), 1);
  EXPECT_TRUE(b.declines(drop_empty_mask, b.add(Softmax{}, {scores, b.floats({4}, {0, 0, 0, -1})})));
}

TEST_F(Attending, ATemperatureForEachHeadGoesToTheQueries) {
  const ValueId warmed = times(b, scaled(b, scores, 0.5F), b.random({2, 1, 1}));
  b.after(temperature_before_matmul, softmax(warmed));
  EXPECT_TRUE(b.result().producer(b.result().nodes().back()->input())->is<MatMul>());
  EXPECT_TRUE(b.declines(temperature_before_matmul, warmed));
  EXPECT_TRUE(b.declines(temperature_before_matmul, softmax(times(b, scores, b.random({4})))));
}

TEST_F(Attending, AGuardAgainstNaNIsLeftOnlyForRowsWithNoKeys) {
  const auto guarded = [&](ValueId weights, double fill = 0) {
    const ValueId is_nan = negation(b, equal(b, weights, weights));
    return b.add(MatMul{}, {where(b, is_nan, number(b, fill), weights), queries});
  };
  const auto kinds = [&](const Shape& mask) {
    b.after(drop_nan_guard,
            guarded(b.add(Softmax{}, {scores, b.floats(mask, {0, 0, 0, -__builtin_inff()})})));
    std::vector<std::string_view> names;
    for (const Node* node : b.result().nodes()) names.push_back(op_name(node->op));
    return names;
  };
  EXPECT_THAT(kinds({1, 4}), ElementsAre("matmul", "softmax", "matmul"));
  EXPECT_THAT(kinds({4, 1}), ElementsAre("matmul", "softmax", "matmul", "binary"));
  EXPECT_TRUE(b.declines(drop_nan_guard, guarded(softmax(scores), 1)));
  EXPECT_TRUE(b.declines(drop_nan_guard, guarded(softmax(b.input({2, 4, 4})))));
}

}  // namespace
}  // namespace headrace::testing
