// The layers of a language model, against naive references.
#include <cmath>

#include "base/grouped.h"
#include "runtime/harness.h"

namespace headrace::testing {
namespace {

// With `extreme`, every code is the lowest or the highest.
Sample random_grouped(Numbers& numbers, int64_t outputs, int64_t inputs, int bits, bool extreme = false) {
  const Type type = grouped_type(outputs, inputs, bits);
  const int half = 1 << (bits - 1);
  return as_constant({type, Tensor::build(type.dtype, type.shape, [&](std::byte* tensor) {
                        for (int64_t row = 0; row < outputs; ++row) {
                          for (int64_t group = 0; group < inputs / kWeightGroup; ++group) {
                            WeightGroup weights = {
                                to_float16(numbers.real() * (row % 5 == 0 ? 1e-5F : 0.1F))};
                            for (int8_t& code : weights.codes)
                              code = static_cast<int8_t>(!extreme       ? numbers.integer(-half, half - 1)
                                                         : row % 2 == 0 ? -half
                                                                        : half - 1);
                            write_group(type, tensor, row, group, weights);
                          }
                        }
                      })});
}

// As docs/arithmetic.md defines it.
float grouped_product(const Sample& weights, int64_t output, const float* inputs) {
  float total = 0;
  for (int64_t group = 0; group < real_shape(weights.type)[1] / kWeightGroup;
       ++group, inputs += kWeightGroup) {
    const WeightGroup held = read_group(weights.type, weights.tensor.bytes().data(), output, group);
    float range = 0x1p-100F;
    for (int at = 0; at < kWeightGroup; ++at) range = std::max(range, std::abs(inputs[at]));
    int64_t sum = 0;
    for (int at = 0; at < kWeightGroup; ++at) sum += held.codes[at] * std::lrint(inputs[at] * (127 / range));
    total = std::fma(static_cast<float>(sum), to_float(held.scale) * (range / 127), total);
  }
  return total;
}

AssertionResult grouped_dense_is_exact(const Sample& weights, const Tensor& x, Numbers& numbers) {
  const Shape shape = {x.shape()[0], weights.type.shape[0]};
  const Sample bias = as_constant(random_sample(numbers, Shape{shape[1]}));
  const Sample addend = random_sample(numbers, shape);
  return is_exactly(run_layer(Dense{}, {x, weights, bias, addend}), tabulate(shape, [&](const Index& at) {
                      return grouped_product(weights, at[1], &x.values<float>()[at[0] * x.shape()[1]]) +
                             bias.tensor.values<float>()[at[1]] +
                             addend.tensor.values<float>()[at[0] * shape[1] + at[1]];
                    }));
}

TEST(GroupedDense, HasTheBitsOfItsDefinition) {
  Numbers numbers;
  for (const int bits : {4, 6, 8}) {
    for (const int64_t rows : {1, 2, 33}) {
      const Tensor x = random_sample(numbers, Shape{rows, 96}).tensor;
      EXPECT_TRUE(grouped_dense_is_exact(random_grouped(numbers, 48, 96, bits), x, numbers))
          << bits << " " << rows;
    }
  }
}

TEST(GroupedDense, SaturatesNowhere) {
  Numbers numbers;
  const Tensor x = tabulate({3, 64}, [](const Index& at) { return at[0] - 1.0; }).cast(DType::float32);
  for (const int bits : {4, 6, 8})
    EXPECT_TRUE(grouped_dense_is_exact(random_grouped(numbers, 16, 64, bits, true), x, numbers)) << bits;
}

TEST(Embedding, GivesRowsOfAGroupedOrAHalfTable) {
  Numbers numbers;
  const Sample tokens = as_constant(Tensor::of<int64_t>({17, 0}));
  const Sample table = random_grouped(numbers, 32, 64, 6);
  EXPECT_TRUE(is_exactly(run_layer(Embedding{}, {table, tokens}), tabulate({2, 64}, [&](const Index& at) {
                           const WeightGroup held = read_group(table.type, table.tensor.bytes().data(),
                                                               at[0] == 0 ? 17 : 0, at[1] / 32);
                           return held.codes[at[1] % 32] * to_float(held.scale);
                         })));
  const Sample halves = as_constant(counting({18, 2}, DType::bfloat16));
  EXPECT_THAT(run_layer(Embedding{}, {halves, tokens}).reals(), ElementsAre(34, 35, 0, 1));
  EXPECT_THAT([&] { run_layer(Embedding{}, {halves, as_constant(Tensor::of<int64_t>({18}))}); },
              fails_with("index-range", "token 18 is not among the 18"));
}

TEST(Rotary, TurnsEachHalfOfAHeadWithTheOther) {
  Numbers numbers;
  const Sample x = random_sample(numbers, Shape{3, 12});
  const std::vector<float> frequencies = {1, 0.25F, 0.0625F};
  const Sample turned = run_layer(
      Rotary{}, {x, as_constant(Tensor::of(frequencies)), as_constant(Tensor::scalar(int64_t{900}))});
  EXPECT_TRUE(is_near(turned, tabulate({3, 12}, [&, values = x.reals()](const Index& at) {
                        const double angle = static_cast<double>(900 + at[0]) * frequencies[at[1] % 3];
                        const int64_t own = at[0] * 12 + at[1];
                        return values[own] * std::cos(angle) +
                               (at[1] % 6 < 3 ? -values[own + 3] : values[own - 3]) * std::sin(angle);
                      })));
}

struct AttentionProblem {
  static constexpr int64_t kHead = 32;

  AttentionProblem(Numbers& numbers, int64_t tokens, int64_t sharing)
      : queries(random_sample(numbers, Shape{tokens, 2 * sharing * kHead})),
        keys(random_sample(numbers, Shape{60, 2 * kHead})),
        values(random_sample(numbers, Shape{60, 2 * kHead})) {}

  Sample run(const Tensor& rows, int64_t position) const {
    return run_layer(CausalAttention{kHead, 0.5F},
                     {rows, keys, values, as_constant(Tensor::scalar(position))});
  }

  double expected(int64_t token, int64_t channel, int64_t position) const {
    const int64_t width = queries.type.shape[1];
    const int64_t cache_head = channel / (width / 2) * kHead;
    const float* query = &queries.tensor.values<float>()[token * width + channel / kHead * kHead];
    double total = 0;
    double mixed = 0;
    for (int64_t row = 0; row <= position + token; ++row) {
      double score = 0;
      for (int64_t at = 0; at < kHead; ++at)
        score += query[at] * keys.tensor.values<float>()[row * 2 * kHead + cache_head + at];
      total += std::exp(score / 2);
      mixed +=
          std::exp(score / 2) * values.tensor.values<float>()[row * 2 * kHead + cache_head + channel % kHead];
    }
    return mixed / total;
  }

  Sample queries, keys, values;
};

TEST(CausalAttention, SeesEachTokensOwnPastWhateverIsRunWithIt) {
  Numbers numbers;
  for (const int64_t sharing : {1, 3, 7}) {
    const AttentionProblem problem(numbers, 7, sharing);
    for (const int64_t position : {0, 30, 53}) {
      const Sample all = problem.run(problem.queries.tensor, position);
      EXPECT_TRUE(is_near(all, tabulate(all.type.shape, [&](const Index& at) {
                            return problem.expected(at[0], at[1], position);
                          })));
      EXPECT_TRUE(problem.run(problem.queries.tensor.slice(4, 1), position + 4).tensor ==
                  all.tensor.slice(4, 1));
    }
    EXPECT_THAT([&] { problem.run(problem.queries.tensor, 54); },
                fails_with("index-range", "7 tokens at position 54 would not fit in a cache of 60"));
  }
}

TEST(LowRank, AddsTheProductOfItsMatrices) {
  Numbers numbers;
  for (const DType dtype : {DType::float32, DType::float16}) {
    const Sample base = random_sample(numbers, Shape{34, 48});
    const Sample x = random_sample(numbers, Shape{34, 20});
    const Sample down = random_sample(numbers, Shape{2, 20, 16}).tensor.cast(dtype);
    const Sample up = random_sample(numbers, Shape{3, 32, 16}).tensor.cast(dtype);
    const auto expected = [b = base.reals(), in = x.reals(), d = down.reals(),
                           u = up.reals()](const Index& at) {
      double total = b[at[0] * 48 + at[1]];
      for (int rank = 0; rank < 32; ++rank) {
        for (int input = 0; input < 20; ++input) {
          total += in[at[0] * 20 + input] * d[(rank / 16 * 20 + input) * 16 + rank % 16] *
                   u[(at[1] / 16 * 32 + rank) * 16 + at[1] % 16];
        }
      }
      return total;
    };
    EXPECT_TRUE(is_near(run_layer(LowRank{}, {base, x, down, up}), tabulate({34, 48}, expected), 1e-4));
  }
}

TEST(LowRank, TakesAnyRankFromItsSlotsAndNoneAtFirst) {
  Graph graph;
  const auto slot = [&](const std::string& name, const Shape& shape) {
    return graph.add_value({{DType::float32, shape}, Storage::slot, name});
  };
  const ValueId x = graph.add_input("x", {DType::float32, {1, 16}});
  graph.add_output("y", graph.add(LowRank{}, {graph.add(Binary{}, {x, x}), x,
                                              slot("down", Shape{0, 16, 16}.with(0, Dim::up_to(1))),
                                              slot("up", Shape{1, 0, 16}.with(1, Dim::up_to(16)))}));
  Session session(executable_of(graph), 1);
  const auto ones = [](const Shape& shape) {
    return Tensor::of(shape, std::vector<float>(shape.elements(), 1));
  };
  const auto result = [&] { return outputs_of(session, {ones({1, 16})})[0].to_vector<float>(); };
  EXPECT_THAT(result(), ::testing::Each(2));
  session.bind("down", ones({3, 16, 16}));
  EXPECT_THAT(result, fails_with("shape", "has the shape [1,0,16], not [1,48,16]"));
  session.bind("up", ones({1, 48, 16}));
  EXPECT_THAT(result(), ::testing::Each(2 + 16 * 48));
}

TEST(LowRank, TakesAnUnboundedNumberOfTokens) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, Shape{0, 16}.with(0, Dim::unbounded())});
  const ValueId zeros = graph.add_constant(Tensor::zeros(DType::float32, {1, 16, 16}));
  graph.add_output("y", graph.add(LowRank{}, {graph.add(Unary{}, {x}), x, zeros, zeros}));
  EXPECT_TRUE(run_everywhere(graph, {counting({3, 16})})[0] == counting({3, 16}));
}

}  // namespace
}  // namespace headrace::testing
