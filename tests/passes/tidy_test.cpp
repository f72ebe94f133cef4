#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using Tidying = SketchTest;

TEST_F(Tidying, FoldsWorkOnConstantsWhichThenBelongsToNoLayer) {
  Graph graph;
  const Node& folded =
      add_from(graph, 0, Unary{Activation::relu()}, {graph.add_constant(Tensor::of<float>({-1, 2, 3}))});
  const Node& sum = add_from(graph, 1, Binary{}, {float_input(graph), folded.output()});
  graph.add_output("y", sum.output());
  rewrite(graph, std::vector<Rewrite>{fold_constants});
  ASSERT_THAT(outline_of(graph), ElementsAre("binary 1"));
  EXPECT_THAT(graph.constant(sum.input(1))->to_vector<float>(), ElementsAre(0, 2, 3));
}

TEST_F(Tidying, DoesNotFoldAResultWhoseTypeVaries) {
  EXPECT_TRUE(b.declines(fold_constants, b.add(NonZero{}, {filled(b, {3}, 1, DType::bool_)})));
}

TEST_F(Tidying, DropsOpsThatChangeNothing) {
  const ValueId x = b.relu(b.input({1, 2, 3, 4}));
  const std::vector<int64_t> none(4);
  for (const Op& op :
       std::vector<Op>{Unary{}, Reshape{{1, 2, 3, -1}}, Transpose{{0, 1, 2, 3}}, Slice{{{1, 0, 9}}}, Concat{},
                       Expand{{4}}, Pad{none, none}, Cast{}, Pool{}, Reduce{}}) {
    EXPECT_THAT(b.after(drop_no_op, b.add(op, {x})), ElementsAre("unary 0 1")) << op_name(op);
  }
}

TEST_F(Tidying, KeepsOpsThatKeepOnlyTheShape) {
  const ValueId x = b.input({1, 3, 3, 2});
  const Sweep same = {.pad_before = 1, .pad_after = 1};
  EXPECT_TRUE(b.declines(drop_no_op, b.move_axis(x, 1, 2)));
  EXPECT_TRUE(b.declines(drop_no_op, reversed(b, x, 1)));
  EXPECT_TRUE(b.declines(drop_no_op, b.relu(x)));
  EXPECT_TRUE(b.declines(drop_no_op, b.add(Pool{Pooling::max, {3, 3}, {same, same}}, {x})));
}

TEST_F(Tidying, MergesTwinsWithEqualConstants) {
  const ValueId x = b.input({2});
  const ValueId first = times(b, x, b.floats({2}, {2, 3}));
  EXPECT_THAT(b.after(drop_duplicate, plus(b, first, times(b, x, b.floats({2}, {2, 3})))),
              ElementsAre("binary 0 1", "binary 2"));
  EXPECT_TRUE(b.declines(drop_duplicate, plus(b, first, times(b, x, b.floats({2}, {2, 4})))));
  EXPECT_TRUE(b.declines(drop_duplicate, plus(b, first, over(b, x, b.floats({2}, {2, 3})))));
}

TEST_F(Tidying, KeepsTwinsOnEitherSideOfTheCut) {
  const ValueId x = b.input({2});
  EXPECT_TRUE(b.declines(drop_duplicate, {b.relu(x), b.on_host(b.relu(x))}));
}

TEST_F(Tidying, DropsAnExpandThatBroadcastingDoes) {
  const ValueId row = b.add(Expand{{2, 3}}, {b.input({3})});
  EXPECT_THAT(b.after(drop_expand, minus(b, row, b.input({2, 3}))), ElementsAre("binary 0 1"));
  EXPECT_TRUE(b.declines(drop_expand, minus(b, row, b.input({3}))));
}

ValueId through_uint8(Sketch& b, const Activation& formula) {
  return b.cast(b.cast(b.apply(formula, b.input({64}, -300, 300)), DType::uint8), DType::float32);
}

TEST_F(Tidying, DropsCastsOfNumbersThatFit) {
  const Activation round = Activation::of(Math::round);
  EXPECT_THAT(b.after(drop_cast_pair, through_uint8(b, round.then(Math::clip, 0, 255))),
              ElementsAre("unary 0 1 2"));
  EXPECT_THAT(
      b.after(drop_cast_pair, through_uint8(b, round.then(Math::clip, -128, 127).then(Math::affine, 1, 128))),
      ElementsAre("unary 0 1 2"));
}

TEST_F(Tidying, KeepsCastsThatWrapOrTruncate) {
  const Activation round = Activation::of(Math::round);
  EXPECT_TRUE(b.declines(drop_cast_pair, through_uint8(b, round.then(Math::clip, -1, 255))));
  EXPECT_TRUE(b.declines(drop_cast_pair, through_uint8(b, Activation::of(Math::clip, 0, 255))));
  EXPECT_TRUE(b.declines(drop_cast_pair,
                         through_uint8(b, round.then(Math::clip, -0.5F, 9.5F).then(Math::affine, 1, 0.5F))));
}

TEST_F(Tidying, KeepsCastsThroughATypeThatSkipsWholeNumbers) {
  const ValueId whole = b.apply(Activation::of(Math::round).then(Math::clip, 0, 4096), b.input({8}, 0, 4096));
  EXPECT_TRUE(b.declines(drop_cast_pair, b.cast(b.cast(whole, DType::float16), DType::float32)));
}

TEST_F(Tidying, RulesThatNeverSettleAreOurBug) {
  const Rewrite restless = [](const Graph& graph, const Node& node) -> std::optional<Patch> {
    return Patch::replace(graph, node, node.op, node.inputs);
  };
  EXPECT_THAT([&] { b.after(restless, b.relu(b.input({2}))); }, is_our_bug("do not settle"));
}

}  // namespace
}  // namespace headrace::testing
