#include <algorithm>
#include <cmath>

#include "runtime/harness.h"

namespace headrace::testing {
namespace {

// Rows that are single, narrow, ragged, wider than a block, and enough for a second thread.
std::vector<Shape> elementwise_shapes() {
  return {{1}, {7, 1}, {37, 3}, {2, 17, 16}, {3, 70}, {2, 2049}, {3400, 5}};
}

TEST(Unary, ConvertsBetweenAllPrecisionsWithOneRounding) {
  Numbers numbers;
  for (const Shape& shape : elementwise_shapes()) {
    for (const Precision from : kPrecisions) {
      const Sample x = random_sample(numbers, shape, from);
      const std::vector<double> reals = x.reals();
      for (const Precision to : kPrecisions) {
        const Type output = activation_type(numbers, shape, to);
        size_t position = 0;
        const Tensor expected = tabulate(shape, [&](const Index& at) {
          return stored_form(static_cast<float>(reals[position++]), output, at[shape.rank() - 1]);
        });
        EXPECT_TRUE(is_exactly(run_layer(Unary{}, {x}, output), expected)) << cat(x.type, " to ", output);
      }
    }
  }
}

TEST(Unary, FollowsAFormulaThatReadsItsInputTwice) {
  const Activation gate =
      Activation::of(Math::affine, 0.70710678F).then(Math::erf).then(Math::affine, 0.5F, 0.5F);
  const Unary gelu = {Activation::combine(Math::multiply, {}, gate)};
  Numbers numbers;
  for (const Precision precision : kPrecisions) {
    for (const Shape& shape : {Shape{}, Shape{9, 1}, Shape{130, 19}}) {
      const Sample x = random_sample(numbers, shape, precision);
      std::vector<double> expected = x.reals();
      for (double& value : expected) value *= (1 + std::erf(value / std::sqrt(2.0))) / 2;
      EXPECT_TRUE(is_near(run_layer(gelu, {x}, activation_type(numbers, shape, precision)),
                          Tensor::of(shape, expected)));
    }
  }
}

// The shape with some axes shrunk to 1, and some leading ones dropped.
Shape draw_broadcastable(const Shape& shape) {
  Shape part = shape.slice(draw(0, 2) < 2 ? 0 : draw(0, shape.rank()), shape.rank());
  for (int axis = 0; axis < part.rank(); ++axis) {
    if (draw(0, 3) == 3) part.set(axis, 1);
  }
  return part;
}

TEST(Binary, BroadcastsAnyMixOfPrecisions) {
  EXPECT_TRUE(for_all([] {
    Numbers numbers(draw(0, 1000));
    const Shape whole = {draw(1, 3), draw(1, 20), draw(1, 3), draw(1, 35)};
    const Sample a = random_sample(numbers, draw_broadcastable(whole), draw_from(kPrecisions));
    const Sample b = random_sample(numbers, draw_broadcastable(whole), draw_from(kPrecisions));
    const Binary op = {draw(0, 1) == 0 ? Math::subtract : Math::multiply,
                       Activation::of(Math::leaky_relu, 0.25F)};
    const Type output =
        activation_type(numbers, broadcast(a.type.shape, b.type.shape), draw_from(kPrecisions));
    const int rank = output.shape.rank();
    const auto reference = [&, left = a.reals(), right = b.reals()](const Index& at) {
      const auto x = static_cast<float>(left[position_in(a.type.shape, at, rank)]);
      const auto y = static_cast<float>(right[position_in(b.type.shape, at, rank)]);
      const float result = op.function == Math::subtract ? x - y : x * y;
      return stored_form(result < 0 ? result / 4 : result, output, rank == 0 ? 0 : at[rank - 1]);
    };
    return is_exactly(run_layer(op, {a, b}, output), tabulate(output.shape, reference));
  }));
}

TEST(IntegerBinary, NeverTrapsOnADivision) {
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  const auto results = [](IntegerMath function) {
    return run_layer(IntegerBinary{function},
                     {Tensor::of<int64_t>({-7, 7, 7, kLowest}), Tensor::of<int64_t>({2, -2, 0, -1})})
        .tensor.to_vector<int64_t>();
  };
  EXPECT_THAT(results(IntegerMath::divide), ElementsAre(-3, -3, 0, kLowest));
  EXPECT_THAT(results(IntegerMath::remainder), ElementsAre(-1, 1, 0, 0));
  EXPECT_THAT(results(IntegerMath::modulo), ElementsAre(1, -1, 0, 0));
}

TEST(Where, SelectsByABroadcastComparison) {
  const Sample below = run_layer(Compare{Comparison::less}, {counting({2, 1}), counting({3})});
  const Sample picked = run_layer(Where{}, {below, counting({2, 3}), Tensor::scalar(-1.0F)});
  EXPECT_THAT(picked.reals(), ElementsAre(-1, 1, 2, -1, -1, 5));
}

}  // namespace
}  // namespace headrace::testing
