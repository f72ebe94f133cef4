// Softmax, the norms and reductions.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/harness.h"

namespace headrace::testing {
namespace {

std::vector<Shape> row_shapes() { return {{1}, {5, 1}, {2, 9, 7}, {3, 16}, {2, 2100}, {450, 37}}; }

// Applies `change` to each row of real values.
Tensor with_rows_changed(const Sample& x, const std::function<void(std::span<double>)>& change) {
  std::vector<double> values = x.reals();
  const int64_t channels = x.type.shape.channels();
  for (size_t first = 0; first < values.size(); first += channels)
    change(std::span(values).subspan(first, channels));
  return Tensor::of(x.type.shape, values);
}

TEST(Softmax, IsNearTheReferenceWithAScaleAndAMask) {
  Numbers numbers;
  for (const Shape& shape : row_shapes()) {
    for (const Precision precision : kPrecisions) {
      const Softmax op = {.logarithm = precision.bits == 16, .scale = 1.5F};
      const Sample x = random_sample(numbers, shape, precision);
      const Sample mask = random_sample(numbers, Shape{shape.channels()}, precision);
      const Tensor expected = with_rows_changed(x, [&, added = mask.reals()](std::span<double> row) {
        double total = 0;
        for (size_t i = 0; i < row.size(); ++i) total += row[i] = std::exp(row[i] * op.scale + added[i]);
        for (double& value : row) value = op.logarithm ? std::log(value / total) : value / total;
      });
      EXPECT_TRUE(is_near(run_layer(op, {x, mask}), expected, op.logarithm ? 1e-5 : 1e-6));
      EXPECT_TRUE(is_near(run_layer(op, {x, mask}, activation_type(numbers, shape, precision)), expected));
    }
  }
}

TEST(Softmax, SurvivesHugeInputsAndMaskedRows) {
  constexpr float kMasked = -std::numeric_limits<float>::infinity();
  const Tensor x = Tensor::of<float>({3, 2}, {1e30F, 1e30F, kMasked, -500, kMasked, kMasked});
  EXPECT_THAT(run_layer(Softmax{}, {x}).reals(), ElementsAre(0.5, 0.5, 0, 1, 0, 0));
}

TEST(LayerNorm, IsNearTheReferenceCentredOrNot) {
  Numbers numbers;
  for (const Shape& shape : row_shapes()) {
    for (const Precision precision : kPrecisions) {
      const LayerNorm op = {.centre = numbers.integer(0, 1) == 1, .epsilon = 0.01F};
      const Sample x = random_sample(numbers, shape, precision);
      const Sample gain = random_sample(numbers, Shape{shape.channels()});
      const Sample bias = random_sample(numbers, Shape{shape.channels()});
      const Tensor expected =
          with_rows_changed(x, [&, g = gain.reals(), b = bias.reals()](std::span<double> row) {
            const auto count = static_cast<double>(row.size());
            const double mean = op.centre ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
            double variance = 0;
            for (const double value : row) variance += (value - mean) * (value - mean) / count;
            for (size_t i = 0; i < row.size(); ++i)
              row[i] = (row[i] - mean) / std::sqrt(variance + op.epsilon) * g[i] + b[i];
          });
      EXPECT_TRUE(
          is_near(run_layer(op, {x, gain, bias}, activation_type(numbers, shape, precision)), expected));
    }
  }
}

Tensor naive_group_norm(const GroupNorm& op, const Sample& x, const Sample& gain, const Sample& bias) {
  const Shape& shape = x.type.shape;
  const std::vector<double> values = x.reals();
  const int64_t per_image = shape.elements() / shape[0];
  const int64_t channels = shape.channels();
  const auto group_of = [&](int64_t i) {
    return i / per_image * op.groups + i % channels * op.groups / channels;
  };
  const double share = static_cast<double>(op.groups) / static_cast<double>(per_image);
  std::vector<double> means(shape[0] * op.groups);
  std::vector<double> variances(means.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) means[group_of(i)] += values[i] * share;
  for (int64_t i = 0; i < std::ssize(values); ++i)
    variances[group_of(i)] += std::pow(values[i] - means[group_of(i)], 2) * share;
  int64_t i = -1;
  return tabulate(shape, [&, g = gain.reals(), b = bias.reals()](const Index&) {
    const int64_t group = group_of(++i);
    const double normal = (values[i] - means[group]) / std::sqrt(variances[group] + op.epsilon);
    return std::max(normal * g[i % channels] + b[i % channels], 0.0);
  });
}

TEST(GroupNorm, IsNearTheReference) {
  Numbers numbers;
  for (const auto& [shape, groups] : {std::pair(Shape{2, 6}, 1), {{2, 5, 4, 6}, 6}, {{2, 60, 150}, 15}}) {
    for (const Precision precision : kPrecisions) {
      const GroupNorm op = {groups, 0.01F, Activation::relu()};
      const Sample x = random_sample(numbers, shape, precision);
      const Sample gain = random_sample(numbers, Shape{shape.channels()});
      const Sample bias = random_sample(numbers, Shape{shape.channels()});
      EXPECT_TRUE(is_near(run_layer(op, {x, gain, bias}, activation_type(numbers, shape, precision)),
                          naive_group_norm(op, x, gain, bias)));
    }
  }
}

Tensor naive_reduce(const Reduce& op, const Sample& x) {
  const Shape& shape = x.type.shape;
  Shape result = shape;
  for (int axis = op.first; axis < op.last; ++axis) result.set(axis, 1);
  const int64_t length = shape.elements(op.first, op.last);
  const int64_t step = shape.elements(op.last, shape.rank());
  return tabulate(result, [&, values = x.reals()](const Index& at) {
    const double* line = &values[position_in(shape, at, shape.rank())];
    double total = line[0];
    for (int64_t i = 1; i < length; ++i) {
      switch (op.reduction) {
        case Reduction::max: total = std::max(total, line[i * step]); break;
        case Reduction::min: total = std::min(total, line[i * step]); break;
        case Reduction::product: total *= line[i * step]; break;
        default: total += line[i * step];
      }
    }
    return op.reduction == Reduction::mean ? total / static_cast<double>(length) : total;
  });
}

TEST(Reduce, IsNearTheReferenceOverAnyRunOfAxes) {
  EXPECT_TRUE(for_all([] {
    Numbers numbers(draw(0, 1000));
    const Shape shape = draw_from(std::vector<Shape>{{5}, {3, 1, 4, 1}, {2, 3, 4, 19}, {2, 11, 300}});
    const int first = draw(0, shape.rank() - 1);
    const Reduce op = {static_cast<Reduction>(draw(0, 4)), first, draw(first + 1, shape.rank())};
    // Products of values beyond 1 would need a relative tolerance.
    const Sample x = random_sample(numbers, shape,
                                   op.reduction == Reduction::product ? Precision{} : draw_from(kPrecisions));
    const Tensor expected = naive_reduce(op, x);
    const Type output = activation_type(numbers, expected.shape(), draw_from(kPrecisions));
    return is_near(run_layer(op, {x}, output), expected, op.reduction == Reduction::sum ? 1e-3 : 1e-5);
  }));
}

TEST(Reduce, KeepsIntegersExactOnTwoThreads) {
  const Sample x = counting({40, 30, 20}, DType::int32);
  for (const Reduce op : {Reduce{Reduction::sum, 1, 2}, {Reduction::max, 1, 3}, {Reduction::min, 0, 1}}) {
    EXPECT_TRUE(is_exactly(run_layer(op, {x}), naive_reduce(op, x)));
  }
}

TEST(Reduce, OfNothingIsTheIdentity) {
  const Tensor nothing = Tensor::zeros(DType::int8, {0, 2});
  EXPECT_THAT(run_layer(Reduce{Reduction::sum}, {nothing}).reals(), ElementsAre(0, 0));
  EXPECT_THAT(run_layer(Reduce{Reduction::product}, {nothing}).reals(), ElementsAre(1, 1));
  EXPECT_THAT(run_layer(Reduce{Reduction::max}, {nothing}).reals(), ElementsAre(-128, -128));
}

TEST(Uint64, KeepsItsUpperHalfAboveItsLower) {
  constexpr uint64_t kHigh = (uint64_t{1} << 63U) + 5;
  const Tensor x = Tensor::of<uint64_t>({1, kHigh, 7});
  const auto result = [](const Op& op, const std::vector<Tensor>& inputs) {
    Graph graph;
    std::vector<ValueId> values;
    for (const Tensor& input : inputs) values.push_back(graph.add_constant(input));
    graph.add_output("y", graph.add(op, values));
    return run_everywhere(graph, {})[0].to_vector<uint64_t>();
  };
  EXPECT_THAT(result(Reduce{Reduction::max}, {x}), ElementsAre(kHigh));
  EXPECT_THAT(result(Reduce{Reduction::min}, {x}), ElementsAre(1));
  EXPECT_THAT(result(Reduce{Reduction::min}, {x.slice(1, 1)}), ElementsAre(kHigh));
  EXPECT_THAT(result(TopK{}, {x, Tensor::scalar<int64_t>(2)}), ElementsAre(kHigh, 7));
  EXPECT_THAT(result(ScatterElements{0, Scattering::max}, {x, Tensor::of<int64_t>({1, 0, 2}), x}),
              ElementsAre(kHigh, kHigh, 7));
  EXPECT_THAT(result(Compare{Comparison::less}, {x, Tensor::scalar<uint64_t>(7)}), ElementsAre(1, 0, 0));
}

}  // namespace
}  // namespace headrace::testing
