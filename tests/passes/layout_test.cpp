#include "passes/layout.h"
#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
class Sinking : public SketchTest {
 protected:
  Outline sunk(ValueId output) { return b.after_pass(sink_transposes, {output}); }
  Outline sunk_to_conv(ValueId value) { return sunk(b.imported_conv(value, 2)); }

  ValueId x = b.input({1, 3, 4, 5});
  ValueId features = b.imported_conv(x, 6);
};

TEST_F(Sinking, TransposesCancelAcrossOpsThatWorkInAnyLayout) {
  const std::vector<std::pair<std::string, ValueId>> cases = {
      {"unary 1", b.relu(features)},
      {"binary 1", minus(b, b.random({6, 1, 1}), features)},
      {"concat 1", b.concat({features, features}, 1)},
      {"slice 1", b.slice(features, 1, 1, 6, 2)},
      {"pad 1", padded(b, features, 2, 1, 2, 0.5)},
      {"gather 1", take(b, features, 1, {5, 0, 3})},
      {"expand 1", b.add(Expand{{2, 1, 1, 1}}, {features})},
      {"reduce 1", reduced(b, Reduction::mean, features, {2, 3})}};
  for (const auto& [line, value] : cases)
    EXPECT_THAT(sunk_to_conv(value), ElementsAre("transpose", "conv 0", line, "conv 2", "transpose"));
}

TEST_F(Sinking, AReductionOfAxesThatPartIsDoneInTwo) {
  EXPECT_THAT(sunk(reduced(b, Reduction::max, features, {1, 2})),
              ElementsAre("transpose", "conv 0", "reduce 1", "reduce 1", "transpose"));
}

TEST_F(Sinking, ANarrowingPointwiseConvGoesBeforeASwapOfHeightAndWidth) {
  const ValueId swapped = b.transpose(b.input({1, 3, 4, 5}), {0, 2, 1, 3});
  EXPECT_THAT(sunk(b.conv(swapped, 2)), ElementsAre("conv 1", "transpose 0"));
  EXPECT_THAT(sunk(b.conv(swapped, 2, 3)), ElementsAre("transpose 0", "conv 1"));
}

TEST_F(Sinking, ALargeOperandIsTransposedOnlyIfThatPays) {
  const ValueId total = plus(b, features, b.input({1, 6, 4, 5}));
  EXPECT_THAT(sunk(total), ElementsAre("transpose", "conv 0", "transpose", "binary 1"));
  EXPECT_THAT(sunk_to_conv(total),
              ElementsAre("transpose", "conv 0", "transpose", "binary 1", "conv 2", "transpose"));
  EXPECT_EQ(b.result().nodes()[2]->input(), b.result().inputs()[1].value);
}

TEST_F(Sinking, AnImageFlattenedToTokensNeedsNoTranspose) {
  EXPECT_THAT(sunk(b.dense(swapped_last_axes(b, b.reshape(features, {1, 6, 20})), 2)),
              ElementsAre("transpose", "conv 0", "reshape 1 2", "dense 3"));
}

TEST_F(Sinking, AReshapeThatMixesAxesStopsIt) {
  EXPECT_THAT(sunk(b.reshape(features, {1, 4, 6, 5})),
              ElementsAre("transpose", "conv 0", "transpose", "reshape 1"));
  EXPECT_THAT(sunk(b.reshape(features, {1, 120})),
              ElementsAre("transpose", "conv 0", "transpose", "reshape 1"));
}

TEST_F(Sinking, AChannelShuffleIsDoneChannelsLast) {
  const ValueId shuffled = b.reshape(b.move_axis(b.reshape(features, {1, 2, 3, 4, 5}), 1, 2), {1, 6, 4, 5});
  const auto pass = [](Graph& graph) {
    sink_transposes(graph);
    rewrite(graph, std::vector<Rewrite>{merge_reshapes, shuffle_to_gather});
  };
  EXPECT_THAT(b.after_pass(pass, {b.imported_conv(shuffled, 2)}),
              ElementsAre("transpose", "conv 0", "gather 1 2 3", "conv 4", "transpose"));
}

TEST_F(Sinking, AnOpThatNeedsItsAxisLastStopsIt) {
  EXPECT_THAT(sunk(b.add(Softmax{}, {features})),
              ElementsAre("transpose", "conv 0", "transpose", "softmax 1"));
}

TEST_F(Sinking, AnInputChangesItsLayoutBeforeItIsNormalized) {
  const ValueId normal = minus(b, x, b.random({3, 1, 1}));
  EXPECT_THAT(sunk_to_conv(normal), ElementsAre("transpose", "binary 0", "conv 1", "transpose"));
  EXPECT_THAT(sunk(normal), ElementsAre("binary 0"));
}

TEST_F(Sinking, TransposesMergeAcrossAReshape) {
  const auto moved = [&](std::vector<int64_t> sizes) {
    return b.move_axis(b.reshape(swapped_last_axes(b, b.input({1, 2, 6, 4})), std::move(sizes)), 1, -1);
  };
  EXPECT_THAT(b.after(merge_transposes_across_reshape, moved({1, 8, 2, 3})),
              ElementsAre("transpose 0 1 2", "reshape 0 1 2"));
  EXPECT_EQ(b.op<Transpose>(0).order, (std::vector{0, 2, 1, 3}));
  EXPECT_TRUE(b.declines(merge_transposes_across_reshape, moved({1, 3, 4, 4})));
}

}  // namespace
}  // namespace headrace::testing
