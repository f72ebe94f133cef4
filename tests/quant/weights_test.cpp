#include "quant/weights.h"

#include <numeric>

#include "quant/patches.h"
#include "quant/rounding.h"
#include "quant/trial_graph.h"

namespace headrace::testing {
namespace {

TEST(Weights, RoundToEvenWithinTheirLimits) {
  for (float value = -9; value <= 9; value += 0.25F)
    EXPECT_EQ(nearest_within(value, -7, 7), std::clamp(std::nearbyint(value), -7.0F, 7.0F));
}

TEST(Weights, AnyScaleCanBeUsed) {
  for (const double scale : {0.0, 1e-300, 1.0, 1e300}) {
    EXPECT_TRUE(std::isfinite(usable_scale(scale)));
    EXPECT_TRUE(std::isfinite(1 / usable_scale(scale)));
  }
}

TEST(Weights, ALatticeIsFoundOnlyWhereThereIsOne) {
  Numbers numbers;
  std::vector<float> row = numbers.integers<float>(64, -90, 90);
  for (float& weight : row) weight *= 0.013F;
  EXPECT_NEAR(lattice_step(row, 127).value_or(0), 0.013, 1e-6);
  EXPECT_FALSE(lattice_step(row, 7));
  EXPECT_FALSE(lattice_step(numbers.reals(64), 127));
}

TEST(Weights, CodesStandForTheWeightsTimesTheirInputsScales) {
  TrialGraph trial;
  trial.finish(trial.dense(trial.input({1, 4}), 6, {1, 100}));
  const Node& layer = *trial.graph.nodes()[0];
  const std::vector<float> weights = trial.graph.constant(layer.input(kWeights))->to_vector<float>();
  const Quantization input = {Scaling::per_channel, 8, 0, {0.1F, 0.2F, 0.05F, 0.4F}, {0, 9, 128, 255}};
  for (const int bits : {4, 8, 16}) {
    const RoundedWeights rounded = round_weights(trial.graph, layer, input, bits, {});
    const std::vector<float> codes = rounded.codes.to_vector<float>();
    const auto most = static_cast<float>((1 << (bits - 1)) - 1);
    for (size_t at = 0; at < codes.size(); ++at) {
      const float exact = weights[at] * input.scales[at % 4] / rounded.quantization.scales[at / 4];
      EXPECT_NEAR(codes[at], std::clamp(exact, -most, most), 0.51);
      EXPECT_LT(std::fabs(exact), 1.25 * most);
    }
  }
}

TEST(Weights, BiasCorrectionRemovesTheMeanError) {
  TrialGraph trial;
  const ValueId x = trial.input({500, 32});
  trial.finish(trial.dense(x, 8));
  const Samples samples = trial.samples(1, 1, 2);
  const Planner planner(trial.graph, samples, trial.shop);
  const std::vector<float> wanted = evaluate(trial.graph, samples.load(0))[0].to_vector<float>();
  const auto mean_error = [&](Biases biases) {
    const Plan plan = planner.plan({.weight_bits = {{trial.graph.nodes()[0]->id, 4}}}, biases);
    const std::vector<float> got =
        evaluate(assemble(trial.graph, plan), samples.load(0))[0].to_vector<float>();
    std::vector<float> errors(8);
    for (size_t at = 0; at < got.size(); ++at) errors[at % 8] += (got[at] - wanted[at]) / 500;
    return std::sqrt(std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0));
  };
  EXPECT_LT(mean_error(Biases::corrected), mean_error(Biases::kept) / 20);
}

// Neighbouring inputs are much alike, as pixels are.
RoundingProblem correlated_problem() {
  constexpr int64_t kDepth = 48;
  RoundingProblem problem = {16, kDepth, 100'000, 4, Numbers().reals(16 * kDepth)};
  for (int64_t at = 0; at < kDepth * kDepth; ++at)
    problem.gram.push_back(static_cast<float>(std::pow(0.95, std::abs(at / kDepth - at % kDepth))));
  return problem;
}

double output_error(const RoundingProblem& problem, const Rounding& rounding) {
  const int64_t depth = problem.depth;
  const auto error = [&](int64_t at) {
    return rounding.codes[at] * rounding.steps[at / depth] - problem.weights[at];
  };
  double sum = 0;
  for (int64_t at = 0; at < problem.outputs * depth; ++at) {
    for (int64_t other = 0; other < depth; ++other)
      sum += error(at) * problem.gram[at % depth * depth + other] * error(at / depth * depth + other);
  }
  return sum;
}

TEST(Rounding, BeatsTheNearestCodesAndGainsFromEffort) {
  const RoundingProblem problem = correlated_problem();
  const Rounding first = solve_rounding(problem, {}, nullptr).value_or(Rounding{});
  ASSERT_EQ(first.codes.size(), problem.weights.size());
  Rounding nearest = first;
  for (size_t at = 0; at < first.codes.size(); ++at) {
    EXPECT_EQ(first.codes[at], std::clamp(std::round(first.codes[at]), -7.0F, 7.0F));
    nearest.codes[at] = nearest_within(problem.weights[at] / first.steps[at / problem.depth], -7, 7);
  }
  EXPECT_LT(output_error(problem, first), output_error(problem, nearest) / 3);

  ThreadPool pool(2);
  const Rounding best = solve_rounding(problem, {16, 5}, &pool).value_or(nearest);
  EXPECT_LT(output_error(problem, best), output_error(problem, first));
  EXPECT_EQ(best.codes, solve_rounding(problem, {16, 5}, nullptr).value_or(nearest).codes);
}

TEST(Rounding, RefusesWhatIsNotFinite) {
  RoundingProblem problem = correlated_problem();
  problem.gram[0] = NAN;
  EXPECT_FALSE(solve_rounding(problem, {}, nullptr));
}

TEST(Patches, AreTheWindowsOfANaiveConvolution) {
  TrialGraph trial;
  const Conv conv = {{Sweep{2, 1, 1, 0}, Sweep{1, 2, 2, 1}}, 2};
  const ValueId x = trial.input({1, 6, 5, 4});
  const ValueId y = trial.graph.add(conv, {x, trial.weights({2, 2, 3, 2}), trial.weights({2})});
  trial.finish(y);
  const Shape out = trial.graph.shape(y);
  const Quantization grid = {Scaling::per_channel, 8, 0, {1, 1, 1, 1}, {3, 50, 128, 200}};
  const std::vector<uint8_t> codes = trial.numbers.integers<uint8_t>(120, 0, 255);
  const PatchSampler sampler(trial.graph, *trial.graph.producer(y), grid, 1, 1000);

  for (int64_t group = 0; group < 2; ++group) {
    const FloatMatrix patches = sampler.gather(std::array{Tensor::of({1, 6, 5, 4}, codes)}, group, false);
    ASSERT_EQ(patches.columns, out.rows());
    std::multiset<std::vector<float>> got;
    std::multiset<std::vector<float>> wanted;
    for (int64_t position = 0; position < out.rows(); ++position) {
      std::vector<float> column;
      std::vector<float> window;
      for (int64_t weight = 0; weight < 12; ++weight) {
        const int64_t channel = group * 2 + weight / 6;
        const int64_t row = position / out[2] * 2 + weight / 2 % 3 - 1;
        const int64_t across = position % out[2] + weight % 2 * 2 - 2;
        const bool inside = row >= 0 && row < 6 && across >= 0 && across < 5;
        const int code = inside ? codes[(row * 5 + across) * 4 + channel] : grid.zero_point(channel);
        window.push_back(static_cast<float>(code - grid.zero_point(channel)));
        column.push_back(patches.row(weight)[position]);
      }
      got.insert(column);
      wanted.insert(window);
    }
    EXPECT_EQ(got, wanted);
  }
}

}  // namespace
}  // namespace headrace::testing
