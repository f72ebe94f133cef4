#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using Formulas = SketchTest;

TEST_F(Formulas, AScalarOnEitherSideJoinsTheFormula) {
  const ValueId x = b.concat({b.input({8}, 0.1F, 2), b.input({8}, -2, -0.1F)}, 0);
  const ValueId half = number(b, 0.5);
  for (const Math function :
       {Math::add, Math::subtract, Math::multiply, Math::divide, Math::minimum, Math::maximum}) {
    for (const std::vector<ValueId>& inputs : {std::vector{x, half}, {half, x}}) {
      EXPECT_THAT(
          b.after(scalar_operand_to_unary, b.add(Binary{function, Activation::of(Math::tanh)}, inputs)),
          ElementsAre("concat 0", "unary 1"));
    }
  }
  EXPECT_THAT(b.after(scalar_operand_to_unary, b.add(Binary{Math::prelu}, {x, half})),
              ElementsAre("concat 0", "unary 1"));
  EXPECT_TRUE(b.declines(scalar_operand_to_unary, b.add(Binary{Math::prelu}, {half, x})));
}

TEST_F(Formulas, AScalarMayAddAxesOrDoNothing) {
  const ValueId x = b.relu(b.input({3}));
  EXPECT_THAT(b.after(scalar_operand_to_unary, plus(b, x, b.random({1, 1}))),
              ElementsAre("unary 0", "unary 1", "reshape"));
  EXPECT_THAT(b.after(scalar_operand_to_unary, times(b, x, number(b, 1))), ElementsAre("unary 0 1"));
}

TEST_F(Formulas, OtherConstantsStayOperands) {
  const ValueId x = b.input({3});
  EXPECT_TRUE(b.declines(scalar_operand_to_unary, plus(b, x, b.random({3}))));
  EXPECT_TRUE(b.declines(scalar_operand_to_unary, plus(b, x, number(b, -__builtin_inf()))));
  EXPECT_TRUE(b.declines(scalar_operand_to_unary, over(b, x, number(b, 0))));
}

// In float, 41 * (1 / 41) is less than 1.
TEST_F(Formulas, ADivisionThatIsRoundedStaysExact) {
  const ValueId quotient = over(b, b.input({3}), number(b, 41));
  EXPECT_TRUE(b.declines(scalar_operand_to_unary, b.unary(Math::floor, b.reshape(quotient, {1, 3}))));
  EXPECT_TRUE(b.declines(scalar_operand_to_unary, b.cast(quotient, DType::int64)));
  for (const ValueId moved :
       {b.slice(quotient, 0, 1, 3), b.concat({quotient, b.input({2})}, 0), take(b, quotient, 0, {2, 0})})
    EXPECT_TRUE(b.declines(scalar_operand_to_unary, b.cast(moved, DType::int64)));
}

TEST_F(Formulas, AChainBecomesOneFormulaWithOneScaling) {
  const ValueId x = b.unary(Math::tanh, b.input({8}));
  EXPECT_THAT(b.after(merge_unaries, scaled(b, scaled(b, x, 2, 1), 3, -1)), ElementsAre("unary 0 1 2"));
  EXPECT_EQ(to_string(b.op<Unary>(0).activation), "tanh>affine(6,2)");
  EXPECT_THAT(b.after(merge_unaries, scaled(b, scaled(b, x, 2), 0.5F)), ElementsAre("unary 0 1 2"));
  EXPECT_EQ(to_string(b.op<Unary>(0).activation), "tanh");
}

TEST_F(Formulas, AChainStopsAtAnotherReaderAndAtTheCut) {
  const ValueId x = b.unary(Math::tanh, b.input({8}));
  EXPECT_TRUE(b.declines(merge_unaries, {x, b.relu(x)}));
  EXPECT_TRUE(b.declines(merge_unaries, b.on_host(b.relu(x))));
}

TEST_F(Formulas, ALongChainIsSplit) {
  ValueId x = b.input({8});
  for (int i = 0; i <= Activation::kMaxTerms; ++i) x = b.unary(Math::sin, x);
  EXPECT_EQ(b.after(merge_unaries, x).size(), 2);
}

TEST_F(Formulas, ASelfGatedSigmoidIsSilu) {
  const ValueId x = b.input({8});
  EXPECT_THAT(b.after(merge_branches, times(b, x, b.unary(Math::sigmoid, x))), ElementsAre("unary 0 1"));
  EXPECT_TRUE(b.op<Unary>(0).activation.is(Math::silu));
}

TEST_F(Formulas, BranchesKeepTheirSides) {
  const ValueId x = b.input({8});
  const ValueId left = b.unary(Math::exp, x);
  EXPECT_THAT(b.after(merge_branches, minus(b, left, b.unary(Math::tanh, x))), ElementsAre("unary 0 1 2"));
  EXPECT_TRUE(b.declines(merge_branches, minus(b, left, b.relu(b.input({8})))));
  EXPECT_TRUE(b.declines(merge_branches, {left, minus(b, left, x)}));
}

TEST_F(Formulas, GeluAsExportedIsOneNode) {
  const ValueId x = b.input({32}, -3, 3);
  const ValueId gate = plus(b, b.unary(Math::erf, over(b, x, number(b, 1.4142135))), number(b, 1));
  EXPECT_THAT(b.after({scalar_operand_to_unary, merge_unaries, merge_branches},
                      times(b, times(b, x, gate), number(b, 0.5))),
              ElementsAre("unary 0 1 2 3 4"));
}

}  // namespace
}  // namespace headrace::testing
