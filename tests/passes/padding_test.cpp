#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using Padding = SketchTest;

TEST_F(Padding, AConvTakesOverPaddingWithZeros) {
  const ValueId x = b.input({1, 4, 5, 2});
  EXPECT_THAT(b.after(absorb_padding, b.conv(b.add(Pad{{0, 1, 2, 0}, {0, 3, 0, 0}}, {x}), 3, 3)),
              ElementsAre("conv 0 1"));
  EXPECT_TRUE(b.declines(absorb_padding, b.conv(padded(b, x, 1, 1, 1, 0.5), 3)));
  EXPECT_TRUE(b.declines(absorb_padding, b.conv(padded(b, x, 3, 0, 1), 3)));
  EXPECT_TRUE(b.declines(absorb_padding, b.conv(padded(b, x, 0, 1, 0), 3)));
}

TEST_F(Padding, AMaximumTakesOverPaddingThatCannotWin) {
  const ValueId x = b.input({1, 4, 5, 2});
  const auto pooled = [&](double fill, int64_t width, Pooling pooling = Pooling::max) {
    return b.add(Pool{pooling, {3, 3}}, {b.add(Pad{{0, 1, 0, 0}, {0, 2, width, 0}, fill}, {x})});
  };
  for (const double fill : {-1e9, -3.4e38, -__builtin_inf()})
    EXPECT_THAT(b.after(absorb_padding, pooled(fill, 2)), ElementsAre("pool 0 1"));
  EXPECT_TRUE(b.declines(absorb_padding, pooled(0, 2)));
  EXPECT_TRUE(b.declines(absorb_padding, pooled(-1e9, 3)));
  EXPECT_TRUE(b.declines(absorb_padding, pooled(-1e9, 2, Pooling::average)));
}

}  // namespace
}  // namespace headrace::testing
