#include "ir/verify.h"
#include "quant/balance.h"
#include "quant/trial_graph.h"

namespace headrace::testing {
namespace {

TEST(Balance, KeepsTheFunctionAndRaisesTheSnr) {
  TrialGraph trial;
  Graph& graph = trial.graph;
  const ValueId x = trial.input({1, 12, 16});
  const ValueId queries = trial.dense(x, 8, {20, 1, 1, 0.1F});
  const ValueId keys = trial.dense(x, 8, {0.1F, 2, 2, 20});
  const ValueId attention = graph.add(Softmax{}, {graph.add(MatMul{true}, {queries, keys})});
  trial.finish(trial.dense(graph.add(MatMul{}, {attention, trial.dense(x, 8, {1, 4})}), 8));
  const Samples samples = trial.samples(16);
  const std::vector<Tensor> unseen = samples.load(99);
  const Tensor wanted = evaluate(graph, unseen)[0];
  const auto quantized_snr = [&] {
    const Plan plan = Planner(graph, samples, trial.shop).plan({}, Biases::kept);
    return snr_between(wanted, evaluate(assemble(graph, plan), unseen)[0]);
  };

  const double before = quantized_snr();
  balance_products(graph, samples, trial.shop);
  EXPECT_GT(snr_between(wanted, evaluate(graph, unseen)[0]), 100);
  EXPECT_GT(quantized_snr(), before + 6);
}

class Assembly : public ::testing::Test {
 protected:
  Assembly() {
    trial.finish(trial.dense(hidden, 4));
    plan = Planner(trial.graph, trial.samples(16), trial.shop).plan({}, Biases::kept);
    inputs = trial.samples(1).load(0);
  }

  TrialGraph trial;
  ValueId hidden = trial.dense(trial.input({20, 8}), 8);
  Plan plan;
  std::vector<Tensor> inputs;
};

TEST_F(Assembly, AnEmptyPlanGivesAFloatCopy) {
  EXPECT_EQ(evaluate(assemble(trial.graph, {}), inputs), evaluate(trial.graph, inputs));
}

TEST_F(Assembly, TheNpuComputesInIntegersBetweenFloatPorts) {
  const Graph quantized = assemble(trial.graph, plan);
  verify(quantized);
  ASSERT_EQ(weighted_layers(quantized).size(), 2);
  for (const Node* layer : weighted_layers(quantized)) {
    EXPECT_EQ(quantized.type(layer->input()).dtype, DType::uint8);
    EXPECT_EQ(quantized.type(layer->input(kWeights)).dtype, DType::int8);
  }
  EXPECT_GT(snr_between(evaluate(trial.graph, inputs)[0], evaluate(quantized, inputs)[0]), 33);
}

TEST_F(Assembly, ExcerptsInTurnGiveTheCodesOfTheWhole) {
  const std::vector<const Node*> layers = trial.graph.nodes();
  const std::vector<Tensor> first =
      evaluate(excerpt(trial.graph, *layers[0], plan, Edges::real).graph, inputs);
  EXPECT_EQ(first, evaluate(assemble(trial.graph, plan, std::array{hidden}), inputs));
  EXPECT_EQ(evaluate(excerpt(trial.graph, *layers[1], plan, Edges::real).graph, first),
            evaluate(assemble(trial.graph, plan), inputs));
}

}  // namespace
}  // namespace headrace::testing
