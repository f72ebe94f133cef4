#include <algorithm>

#include "quant/trial_graph.h"

namespace headrace::testing {
namespace {

std::vector<ChannelStatistics> observe_input(const Samples& samples) {
  TrialGraph trial;
  const ValueId x = trial.input(samples.load(0)[0].shape());
  trial.finish(trial.dense(x, 2));
  return gather_statistics(trial.graph, std::array{x}, samples, trial.shop, {}).at(x);
}

Samples one_channel(int64_t count, int64_t rows, float least, float most) {
  return {count, [=](int64_t index) {
            return std::vector{Tensor::of({rows, 1}, Numbers(index).reals(rows, least, most))};
          }};
}

TEST(Statistics, MatchANaiveCountAndAreTheSameAtAnyThreadCount) {
  std::vector<double> sums;
  for (const int threads : {1, 2, 3}) {
    TrialGraph trial(1, threads);
    const ValueId y = trial.graph.apply(Activation::relu(), trial.dense(trial.input({37, 6}), 19));
    trial.finish(y);
    const Samples samples = trial.samples(11);
    const auto seen = gather_statistics(trial.graph, std::array{y}, samples, trial.shop, {}).at(y);
    std::vector<std::vector<float>> outputs;
    for (int64_t index = 0; index < samples.count; ++index)
      outputs.push_back(evaluate(trial.graph, samples.load(index))[0].to_vector<float>());

    for (size_t c = 0; c < 19; ++c) {
      ChannelStatistics naive;
      std::vector<float> peaks;
      for (const std::vector<float>& output : outputs) {
        float& peak = peaks.emplace_back(0);
        for (size_t at = c; at < output.size(); at += 19) {
          peak = std::max(peak, output[at]);
          naive.nonzero += output[at] != 0 ? 1 : 0;
          naive.sum += output[at];
          naive.squares += double{output[at]} * output[at];
        }
      }
      std::ranges::sort(peaks, std::greater());
      EXPECT_TRUE(std::ranges::equal(seen[c].peaks.values(), std::span(peaks).first(Extremes::kKept)));
      EXPECT_EQ(seen[c].count, 11 * 37);
      EXPECT_EQ(seen[c].nonzero, naive.nonzero);
      EXPECT_NEAR(seen[c].sum, naive.sum, 1e-5 * naive.sum);
      EXPECT_NEAR(seen[c].squares, naive.squares, 1e-5 * naive.squares);
      if (threads == 1) sums.push_back(seen[c].squares);
      EXPECT_EQ(seen[c].squares, sums[c]);
    }
  }
}

TEST(Statistics, CountWhatIsNotFiniteAsZero) {
  const auto load = [](int64_t) {
    return std::vector{Tensor::of({5, 1}, std::vector<float>{INFINITY, 3, NAN, -1, -INFINITY})};
  };
  const ChannelStatistics seen = observe_input({1, load})[0];
  EXPECT_EQ(seen.sum, 2);
  EXPECT_EQ(seen.squares, 10);
  EXPECT_EQ(seen_range(seen).lowest, -1);
  EXPECT_EQ(seen_range(seen).highest, 3);
}

TEST(Ranges, IncludeZeroAndFitABoundedChannel) {
  const Interval range = choose_range(observe_input(one_channel(32, 1000, 2, 3))[0], 8, 0);
  EXPECT_EQ(range.lowest, 0);
  EXPECT_NEAR(range.highest, 3, 0.05);
  EXPECT_EQ(choose_range(observe_input(one_channel(4, 4, 0, 0))[0], 8, 0).width(), 0);
}

TEST(Ranges, LeaveRoomBeyondAFewValues) {
  const ChannelStatistics seen = observe_input(one_channel(16, 1, -1, 1))[0];
  const Interval range = choose_range(seen, 8, 0);
  EXPECT_GT(range.highest, seen.peaks.values()[0]);
  EXPECT_LT(range.lowest, -seen.troughs.values()[0]);
}

TEST(Ranges, ClipARareTailOnlyWhenCodesAreScarce) {
  ChannelStatistics seen = {.count = 1e9, .nonzero = 1e9, .sum = 1e9, .squares = 2e9};
  for (int rank = 1; rank <= Extremes::kKept; ++rank) {
    seen.peaks.add(std::log(1e9F / static_cast<float>(rank)));
    seen.troughs.add(0);
  }
  EXPECT_LT(choose_range(seen, 8, 0).highest, seen.peaks.values()[0]);
  EXPECT_GT(choose_range(seen, 16, 0).highest, choose_range(seen, 8, 0).highest);
}

ValueId random_move(TrialGraph& trial, ValueId x) {
  Graph& graph = trial.graph;
  const Shape shape = graph.shape(x);
  const auto axis = static_cast<int>(trial.numbers.integer(0, 2));
  const int64_t size = shape[axis];
  switch (trial.numbers.integer(0, 5)) {
    case 0: return graph.move_axis(x, axis, (axis + 1) % 3);
    case 1: return graph.slice(x, axis, size / 3, size, trial.numbers.integer(1, 2));
    case 2: return graph.concat({trial.dense(x, shape[2], {5, 0.2F}), x}, axis);
    case 3: return graph.reshape(x, {shape[(axis + 1) % 3], 1, shape.elements() / shape[(axis + 1) % 3]});
    case 4: {
      const std::vector<int64_t> picks = trial.numbers.integers<int64_t>(3, -size, size - 1);
      return graph.add(Gather{axis}, {x, graph.add_constant(Tensor::of({3}, picks))});
    }
    default: {
      Pad pad = {{0, 0, 0}, {0, 0, 0}};
      pad.before[axis] = 1;
      pad.after[axis] = 2;
      return graph.add(pad, {x});
    }
  }
}

// The scale, or the zero point, of every element.
Tensor grid_of_elements(const Shape& shape, const Quantization& grid, bool zero_points) {
  std::vector<float> values(shape.elements());
  for (int64_t at = 0; at < shape.elements(); ++at) {
    const int64_t channel = at % shape.channels();
    values[at] = zero_points ? static_cast<float>(1 + grid.zero_point(channel)) : grid.scale(channel);
  }
  return Tensor::of(shape, std::move(values));
}

TEST(ScaleClasses, ACodeMeansTheSameAfterAnyMove) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    TrialGraph trial(seed);
    ValueId x = trial.dense(trial.input({2, 4, 3}), 6, {1, 10, 0.1F});
    for (int step = 0; step < 4; ++step) x = random_move(trial, x);
    trial.finish(trial.dense(x, 4));
    const Grids grids = Planner(trial.graph, trial.samples(4), trial.shop).plan({}, Biases::kept).grids;

    for (const Node* node : trial.graph.nodes()) {
      if (op_role(node->op) != Role::movement) continue;
      for (const bool zero_points : {false, true}) {
        const auto grid_of = [&](ValueId value) {
          return grid_of_elements(trial.graph.shape(value), *grids.at(value), zero_points);
        };
        const Excerpt move = excerpt(trial.graph, *node, {}, Edges::real);
        std::vector<Tensor> inputs;
        for (const size_t index : move.inputs) inputs.push_back(grid_of(node->input(index)));
        const std::vector<float> moved = evaluate(move.graph, inputs)[0].to_vector<float>();
        const std::vector<float> wanted = grid_of(node->output()).to_vector<float>();
        for (size_t at = 0; at < moved.size(); ++at) {
          const bool is_padding = node->is<Pad>() && moved[at] == 0;
          ASSERT_TRUE(is_padding || moved[at] == wanted[at]) << op_name(node->op) << " at " << at;
        }
      }
    }
  }
}

TEST(ScaleClasses, AConcatenationKeepsItsChannelsApart) {
  TrialGraph trial;
  const ValueId x = trial.input({4, 3});
  const ValueId left = trial.dense(x, 2);
  const ValueId right = trial.dense(x, 3);
  const ValueId both = trial.graph.concat({left, right}, 1);
  trial.finish(trial.dense(both, 2));
  const ScaleClasses classes(trial.graph);
  EXPECT_EQ(std::set(classes.classes(both).begin(), classes.classes(both).end()).size(), 5);
  EXPECT_TRUE(std::ranges::equal(classes.classes(both).last(3), classes.classes(right)));
  EXPECT_EQ(classes.family(left), classes.family(right));
  EXPECT_NE(classes.family(left), classes.family(x));
}

}  // namespace
}  // namespace headrace::testing
