#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
// Builds the pieces of a norm as they are once formulas have been gathered.
class Norms : public SketchTest {
 protected:
  ValueId mean(ValueId value, const std::vector<int>& axes = {2}) {
    return reduced(b, Reduction::mean, value, axes);
  }
  ValueId spread(ValueId value, const Activation& formula, const std::vector<int>& axes = {2}) {
    return b.apply(formula, mean(b.apply(Activation::combine(Math::multiply, {}, {}), value), axes));
  }
  ValueId grouped_norm(ValueId image, int64_t groups, std::vector<int64_t> back) {
    const ValueId rows = b.move_axis(b.reshape(image, {1, 2, -1}), 1, -1);
    const ValueId normal = b.add(GroupNorm{groups, 0.01F}, {rows, b.random({2}), b.random({2})});
    return b.reshape(b.move_axis(normal, -1, 1), std::move(back));
  }

  Activation root = Activation::of(Math::affine, 1, 0.01F).then(Math::sqrt);
  Activation inverse_root = root.then(Math::reciprocal);
  ValueId x = b.input({2, 3, 8});
  ValueId centred = minus(b, x, mean(x));
};

TEST_F(Norms, RecognisesALayerNorm) {
  EXPECT_THAT(b.after(recognise_layer_norm, over(b, centred, spread(centred, root))),
              ElementsAre("layer_norm 0 1 2 3 4 5"));
  EXPECT_TRUE(b.op<LayerNorm>(0) == (LayerNorm{true, 0.01F}));
}

TEST_F(Norms, RecognisesAnRmsNormThatMultiplies) {
  EXPECT_THAT(b.after(recognise_layer_norm, times(b, spread(x, inverse_root), x)),
              ElementsAre("layer_norm 0 1 2 3"));
  EXPECT_FALSE(b.op<LayerNorm>(0).centre);
}

TEST_F(Norms, MovesOtherAxesToTheEnd) {
  EXPECT_THAT(b.after(recognise_layer_norm, over(b, x, spread(x, root, {1}))),
              ElementsAre("transpose", "layer_norm 0 1 2 3", "transpose"));
  EXPECT_THAT(b.after(recognise_layer_norm, over(b, x, spread(x, root, {1, 2}))),
              ElementsAre("reshape", "layer_norm 0 1 2 3", "reshape"));
}

TEST_F(Norms, CentringOverOtherAxesStaysOutside) {
  const ValueId shifted = minus(b, x, mean(x, {1}));
  EXPECT_THAT(b.after(recognise_layer_norm, over(b, shifted, spread(shifted, root))),
              ElementsAre("reduce 0", "binary 1", "layer_norm 2 3 4 5"));
}

TEST_F(Norms, LeavesLookalikesAlone) {
  EXPECT_TRUE(b.declines(recognise_layer_norm, over(b, x, spread(centred, root))));
  EXPECT_TRUE(b.declines(recognise_layer_norm, over(b, spread(x, root), x)));
  EXPECT_TRUE(b.declines(recognise_layer_norm, times(b, x, spread(x, root))));
  EXPECT_TRUE(b.declines(recognise_layer_norm,
                         over(b, x, spread(x, Activation::of(Math::affine, 2, 0.01F).then(Math::sqrt)))));
}

TEST_F(Norms, RecognisesTensorFlowsForm) {
  const ValueId average = mean(x);
  const ValueId k = times(b, spread(minus(b, x, average), inverse_root), b.random({8}));
  const auto folded = [&](ValueId data, ValueId centre) {
    const ValueId product = times(b, data, k);
    return plus(b, product, minus(b, b.random({8}), times(b, centre, k)));
  };
  EXPECT_THAT(b.after({recognise_folded_layer_norm, fold_channel_affine}, folded(x, average)),
              ElementsAre("layer_norm 0 1 2 3 4 5 6 7 8 9"));
  EXPECT_TRUE(b.declines(recognise_folded_layer_norm, folded(b.relu(x), average)));
  EXPECT_TRUE(b.declines(recognise_folded_layer_norm, folded(x, mean(x, {1}))));
}

TEST_F(Norms, RecognisesPyTorchsGroupNorm) {
  const ValueId image = b.input({1, 6, 2, 3});
  EXPECT_THAT(b.after(recognise_group_norm, grouped_norm(image, 2, {1, 6, 2, 3})),
              ElementsAre("transpose 0 1 3 4", "group_norm 2", "transpose 0 1 3 4"));
  EXPECT_TRUE(b.declines(recognise_group_norm, grouped_norm(image, 2, {1, 6, 6})));
  EXPECT_TRUE(b.declines(recognise_group_norm, grouped_norm(image, 1, {1, 6, 2, 3})));
  EXPECT_TRUE(b.declines(recognise_group_norm, grouped_norm(b.input({1, 3, 2, 2}), 2, {1, 3, 2, 2})));
}

TEST(UnitLength, IsAnRmsNormUnlessItsFloorCouldMatter) {
  Sketch b;
  const ValueId x = b.input({2, 3, 8});
  const ValueId squares = b.apply(Activation::combine(Math::multiply, {}, {}), x);
  const ValueId sum = reduced(b, Reduction::sum, squares, {2});
  const auto scaled_with = [&](float floor) {
    return over(b, x, b.apply(Activation::of(Math::sqrt).then(Math::clip, floor, __builtin_inff()), sum));
  };
  EXPECT_THAT(b.after(recognise_unit_length, scaled_with(1e-12F)), ::testing::SizeIs(2));
  EXPECT_FALSE(b.op<LayerNorm>(0).centre);
  EXPECT_TRUE(b.declines(recognise_unit_length, scaled_with(1e-3F)));
}

}  // namespace
}  // namespace headrace::testing
