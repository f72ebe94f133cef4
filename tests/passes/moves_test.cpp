#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using Moving = SketchTest;

TEST_F(Moving, MergesReshapes) {
  const ValueId flat = b.reshape(b.relu(b.input({2, 6})), {12});
  EXPECT_THAT(b.after(merge_reshapes, b.reshape(flat, {3, -1})), ElementsAre("unary 0", "reshape 1 2"));
  EXPECT_THAT(b.after(merge_reshapes, b.reshape(flat, {2, 6})), ElementsAre("unary 0 1 2"));
  EXPECT_TRUE(b.declines(merge_reshapes, flat));
}

TEST_F(Moving, MergesTransposes) {
  const ValueId turned = b.transpose(b.relu(b.input({2, 3, 4})), {1, 2, 0});
  EXPECT_THAT(b.after(merge_transposes, b.transpose(turned, {0, 2, 1})),
              ElementsAre("unary 0", "transpose 1 2"));
  EXPECT_THAT(b.after(merge_transposes, b.transpose(turned, {2, 0, 1})), ElementsAre("unary 0 1 2"));
  EXPECT_TRUE(b.declines(merge_transposes, turned));
}

TEST_F(Moving, MergesRunsOfOneAxis) {
  const ValueId run = b.slice(b.input({3, 9}), 1, 2, -1);
  EXPECT_THAT(b.after(merge_slices, b.slice(run, 1, -4, 5)), ElementsAre("slice 0 1"));
  EXPECT_TRUE(b.declines(merge_slices, b.slice(run, 0, 1, 2)));
  EXPECT_TRUE(b.declines(merge_slices, b.slice(run, 1, 0, 5, 2)));
  EXPECT_TRUE(b.declines(merge_slices, b.on_host(b.slice(run, 1, 1, 3))));
}

TEST_F(Moving, SlicesAGathersPositions) {
  const ValueId picks = take(b, b.input({3, 5}), 1, {4, 0, -2, 1});
  EXPECT_THAT(b.after(merge_slices, b.slice(picks, 1, 1, 3)), ElementsAre("gather 0 1"));
  EXPECT_TRUE(b.declines(merge_slices, b.slice(picks, 0, 1, 3)));
}

TEST_F(Moving, SlicesOnePartOfAConcatenation) {
  const ValueId joined = b.concat({b.input({2, 3}), b.input({2, 4})}, 1);
  EXPECT_THAT(b.after(merge_slices, b.slice(joined, 1, 4, 6)), ElementsAre("slice 0 1"));
  EXPECT_TRUE(b.declines(merge_slices, b.slice(joined, 1, 2, 4)));
}

TEST_F(Moving, RejoinsNeighbouringSlices) {
  const ValueId x = b.relu(b.input({2, 6}));
  const ValueId front = b.slice(x, 1, 0, 2);
  const ValueId back = b.slice(x, 1, 2, 6);
  EXPECT_THAT(b.after(rejoin_slices, b.concat({front, back, b.input({2, 1})}, 1)),
              ElementsAre("unary 0", "concat 1 2 3"));
  EXPECT_THAT(b.after(rejoin_slices, b.concat({front, back}, 1)), ElementsAre("unary 0 1 2 3"));
  EXPECT_TRUE(b.declines(rejoin_slices, b.concat({back, front}, 1)));
  EXPECT_TRUE(b.declines(rejoin_slices, b.concat({front, b.slice(x, 1, 2, 4)}, 0)));
}

TEST_F(Moving, MovingAxesOfOneIsAReshape) {
  const ValueId x = b.input({2, 1, 3});
  EXPECT_THAT(b.after(transpose_to_reshape, b.transpose(x, {1, 0, 2})), ElementsAre("reshape 0"));
  EXPECT_TRUE(b.declines(transpose_to_reshape, b.transpose(x, {2, 1, 0})));
}

TEST_F(Moving, AChannelShuffleIsAGather) {
  const ValueId blocks = b.reshape(b.input({1, 2, 2, 6}), {1, 2, 2, 2, 3});
  const auto shuffled = [&](std::vector<int> order) {
    return b.reshape(b.transpose(blocks, std::move(order)), {1, 2, 2, 6});
  };
  EXPECT_THAT(b.after(shuffle_to_gather, shuffled({0, 1, 2, 4, 3})), ElementsAre("gather 0 1 2"));
  EXPECT_TRUE(b.declines(shuffle_to_gather, shuffled({0, 1, 3, 2, 4})));
}

TEST_F(Moving, EvenlySpacedPositionsAreASlice) {
  const ValueId x = b.input({8, 2});
  EXPECT_THAT(b.after(gather_to_slice, take(b, x, 0, {1, 4, 7})), ElementsAre("slice 0"));
  EXPECT_THAT(b.after(gather_to_slice, take(b, x, 0, {5})), ElementsAre("slice 0"));
  for (const std::vector<int64_t>& positions :
       {std::vector<int64_t>{1, 2, 4}, {3, 3}, {2, 1}, {-1, 0}, {7, 8}})
    EXPECT_TRUE(b.declines(gather_to_slice, take(b, x, 0, positions))) << join(positions);
}

ValueId selecting_rows(Sketch& b, const Shape& shape, std::vector<float> matrix) {
  return b.add(MatMul{}, {b.floats(shape, std::move(matrix)), b.input({1, 2, 5})});
}

TEST_F(Moving, ASelectionMatrixMovesRows) {
  EXPECT_THAT(b.after(selection_to_gather, selecting_rows(b, {3, 2}, {0, 1, 1, 0, 0, 1})),
              ElementsAre("gather 0"));
  EXPECT_THAT(b.after(selection_to_gather, selecting_rows(b, {1, 1, 1, 2}, {0, 1})),
              ElementsAre("gather 0", "reshape"));
}

TEST_F(Moving, RowsOfZerosInASelectionArePadding) {
  EXPECT_THAT(b.after(selection_to_gather, selecting_rows(b, {3, 2}, {0, 0, 1, 0, 0, 1})),
              ElementsAre("gather 0", "pad 0"));
  EXPECT_THAT(b.after(selection_to_gather, selecting_rows(b, {3, 2}, {0, 1, 0, 0, 1, 0})),
              ElementsAre("pad 0", "gather 0"));
}

TEST_F(Moving, ASelectingDenseMovesChannelsAndKeepsItsBias) {
  const ValueId x = b.input({4, 3});
  const ValueId matrix = b.floats({2, 3}, {0, 0, 1, 1, 0, 0});
  EXPECT_THAT(b.after(selection_to_gather, b.add(Dense{}, {x, matrix, filled(b, {2}, 0)})),
              ElementsAre("gather 0"));
  EXPECT_THAT(b.after(selection_to_gather, b.add(Dense{}, {x, matrix, b.random({2})})),
              ElementsAre("gather 0", "binary 0"));
  EXPECT_TRUE(
      b.declines(selection_to_gather, b.add(Dense{{Activation::relu()}}, {x, matrix, b.random({2})})));
}

TEST_F(Moving, OtherMatricesSelectNothing) {
  EXPECT_TRUE(b.declines(selection_to_gather, selecting_rows(b, {1, 2}, {1, 1})));
  EXPECT_TRUE(b.declines(selection_to_gather, selecting_rows(b, {1, 2}, {2, 0})));
  EXPECT_TRUE(b.declines(selection_to_gather, selecting_rows(b, {1, 2}, {0, 0})));
  EXPECT_TRUE(b.declines(selection_to_gather, selecting_rows(b, {2, 1, 2}, {0, 1, 1, 0})));
}

}  // namespace
}  // namespace headrace::testing
