#include "quant/noise.h"

#include "quant/trial_graph.h"

namespace headrace::testing {
namespace {

ValueId scores_of(TrialGraph& trial, ValueId x) {
  return trial.graph.apply(Activation::of(Math::sigmoid), trial.dense(x, 4));
}

bool is_judged_as_scores(TrialGraph& trial, ValueId output) {
  trial.finish(output);
  return NoiseMeter(trial.graph, trial.samples(1), trial.shop).measure({}).holds_scores.at(0);
}

TEST(Scores, AreStillScoresAfterAGather) {
  TrialGraph trial;
  const ValueId scores = scores_of(trial, trial.input({2, 3}));
  const ValueId picks = trial.graph.add_constant(Tensor::of(std::vector<int64_t>{3, 0}));
  EXPECT_TRUE(is_judged_as_scores(trial, trial.graph.add(Gather{1}, {scores, picks})));
}

// There are 2⁶⁴ paths from the sigmoid to the output.
TEST(Scores, AreFollowedThroughMovesThatBranchAndJoin) {
  TrialGraph trial;
  Graph& graph = trial.graph;
  ValueId x = scores_of(trial, trial.input({2, 3}));
  for (int roll = 0; roll < 64; ++roll)
    x = graph.concat({graph.slice(x, 1, 1, 4), graph.slice(x, 1, 0, 1)}, 1);
  EXPECT_TRUE(is_judged_as_scores(trial, x));
}

TEST(Scores, AreNotScoresBesideOtherValues) {
  TrialGraph trial;
  const ValueId x = trial.input({2, 3});
  EXPECT_FALSE(is_judged_as_scores(trial, trial.graph.concat({scores_of(trial, x), trial.dense(x, 4)}, 1)));
}

}  // namespace
}  // namespace headrace::testing
