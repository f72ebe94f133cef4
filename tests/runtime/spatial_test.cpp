// Pooling and resizing.
#include <algorithm>
#include <cmath>

#include "runtime/harness.h"

namespace headrace::testing {
namespace {

Tensor naive_pool(const Pool& op, const Sample& input, const Shape& shape) {
  const Shape& image = input.type.shape;
  const std::vector<double> x = input.reals();
  const auto& pads = op.counted_pads;
  return tabulate(shape, [&](const Index& at) {
    double best = -std::numeric_limits<double>::infinity();
    double sum = 0;
    int64_t counted = 0;
    for (int64_t i = 0; i < op.kernel[0]; ++i) {
      for (int64_t j = 0; j < op.kernel[1]; ++j) {
        const int64_t row = at[1] * op.sweeps[0].stride + i * op.sweeps[0].dilation - op.sweeps[0].pad_before;
        const int64_t column =
            at[2] * op.sweeps[1].stride + j * op.sweeps[1].dilation - op.sweeps[1].pad_before;
        if (row >= -pads[0] && row < image[1] + pads[1] && column >= -pads[2] && column < image[2] + pads[3])
          ++counted;
        if (row < 0 || row >= image[1] || column < 0 || column >= image[2]) continue;
        const double value = x[position_in(image, {at[0], row, column, at[3]}, 4)];
        best = std::max(best, value);
        sum += value;
      }
    }
    return op.pooling == Pooling::max ? best : sum / static_cast<double>(counted);
  });
}

AssertionResult pool_is_right(const Pool& op, const Sample& input, Precision precision) {
  Numbers numbers;
  const Operand operand = {&input.type};
  const Shape shape = infer(op, Operands({&operand, 1}))[0].shape;
  const Type output = op.pooling == Pooling::max ? Type{input.type.dtype, shape, input.type.quantization}
                                                 : activation_type(numbers, shape, precision);
  return is_near(run_layer(op, {input}, output), naive_pool(op, input, shape))
         << " for " << attribute_text(op);
}

TEST(Pool, AgreesWithTheReferenceOnRandomProblems) {
  EXPECT_TRUE(for_all([] {
    Pool op = {draw(0, 1) == 0 ? Pooling::max : Pooling::average};
    Shape image = {draw(1, 2), 1, 1, draw(1, 90)};
    for (int axis = 0; axis < 2; ++axis) {
      const int kernel = draw(1, 3);
      op.kernel[axis] = kernel;
      const Sweep sweep =
          op.sweeps[axis] = {draw(1, 3), draw(1, 2), draw(0, kernel - 1), draw(0, kernel - 1)};
      op.counted_pads[2 * axis] = draw(0, 1) * sweep.pad_before;
      op.counted_pads[2 * axis + 1] = draw(0, 1) * sweep.pad_after;
      image.set(axis + 1, sweep.span(kernel) + draw(0, 3));
    }
    Numbers numbers;
    return pool_is_right(op, random_sample(numbers, image, draw_from(kPrecisions)), draw_from(kPrecisions));
  }));
}

TEST(Pool, SharesRowsOutAmongThreads) {
  Numbers numbers;
  const Sweep halve = {2, 1, 1, 1};
  for (const Pooling pooling : {Pooling::max, Pooling::average}) {
    EXPECT_TRUE(pool_is_right({pooling, {3, 3}, {halve, halve}},
                              random_sample(numbers, Shape{1, 30, 30, 20}, {8}), {8}));
  }
}

TEST(Pool, AveragesMoreWideCodesThanOneSumCouldHold) {
  const Shape image = {1, 200, 200, 2};
  const Type type =
      Type::quantized(image, {Scaling::per_channel, 16, 0, {1.0F / 65535, 1.0F / 65535}, {0, 65535}});
  const Sample input = {type, tabulate(image, [](const Index& at) { return at[3] == 0 ? 65535 : 0; })};
  EXPECT_TRUE(is_near(run_layer(Pool{Pooling::average, {200, 200}}, {input}),
                      Tensor::of<float>({1, 1, 1, 2}, {1, -1})));
}

Resampling draw_resampling(Numbers& numbers, int64_t inputs, int64_t taps) {
  const int64_t entries = taps * draw(1, 7);
  return {taps, numbers.integers<int32_t>(entries, 0, inputs - 1), numbers.reals(taps == 1 ? 0 : entries)};
}

TEST(Resize, AgreesWithTheReferenceOnRandomTables) {
  EXPECT_TRUE(for_all([] {
    Numbers numbers(draw(0, 1000));
    const Shape image = {draw(1, 2), draw(1, 5), draw(1, 20), draw(1, 20)};
    const Sample input = random_sample(numbers, image, draw_from(kPrecisions));
    const Resampling down = draw_resampling(numbers, image[1], 1 << draw(0, 2));
    const Resampling across = draw_resampling(numbers, image[2], 1 << draw(0, 1));
    const Resize op = {{down, across}};
    const Shape shape = {image[0], down.outputs(), across.outputs(), image[3]};
    const Type output = op.only_copies() ? Type{input.type.dtype, shape, input.type.quantization}
                                         : activation_type(numbers, shape, draw_from(kPrecisions));
    const std::vector<double> x = input.reals();
    const Tensor expected = tabulate(shape, [&](const Index& at) {
      double sum = 0;
      for (int64_t i = at[1] * down.taps; i < (at[1] + 1) * down.taps; ++i) {
        for (int64_t j = at[2] * across.taps; j < (at[2] + 1) * across.taps; ++j) {
          const double weight =
              (down.taps == 1 ? 1 : down.weights[i]) * (across.taps == 1 ? 1 : across.weights[j]);
          sum += weight * x[position_in(image, {at[0], down.indices[i], across.indices[j], at[3]}, 4)];
        }
      }
      return sum;
    });
    return is_near(run_layer(op, {input}, output), expected);
  }));
}

}  // namespace
}  // namespace headrace::testing
