#include "lower/evaluate.h"

#include "support/errors.h"

namespace headrace::testing {
namespace {

std::optional<std::vector<Tensor>> folded(const Op& op, const std::vector<Tensor>& constants) {
  Graph graph;
  std::vector<ValueId> inputs;
  for (const Tensor& constant : constants) inputs.push_back(graph.add_constant(constant));
  return try_fold(graph, op, inputs);
}

TEST(Evaluate, GivesOutputsThatOutliveTheEngine) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {2}});
  graph.add_output("square", graph.add(Binary{Math::multiply}, {x, x}));
  EXPECT_TRUE(evaluate(graph, {Tensor::of<float>({2, -3})}) == std::vector{Tensor::of<float>({4, 9})});
}

TEST(Fold, ComputesEveryOutput) {
  const auto top = folded(TopK{}, {Tensor::of<float>({1, 5, 3}), Tensor::scalar<int64_t>(2)});
  EXPECT_TRUE(top == (std::vector{Tensor::of<float>({5, 3}), Tensor::of<int64_t>({1, 2})}));
}

TEST(Fold, SizesAnOutputByItsData) {
  const Tensor flags = Tensor::of<int8_t>({0, 1, 1}).cast(DType::bool_);
  EXPECT_TRUE(folded(NonZero{}, {flags}) == std::vector{Tensor::of<int64_t>({1, 2}, {1, 2})});
}

TEST(Fold, ReshapesWithoutCopying) {
  const Tensor weights = Tensor::zeros(DType::float16, {6});
  const Tensor reshaped = folded(Reshape{{-1, 2}}, {weights}).value().at(0);
  EXPECT_EQ(to_string(reshaped.shape()), "[3,2]");
  EXPECT_EQ(reshaped.bytes().data(), weights.bytes().data());
}

TEST(Fold, LeavesUnknownInputsAndHugeResultsForRunTime) {
  Graph graph;
  EXPECT_FALSE(try_fold(graph, Unary{}, {graph.add_input("x", {DType::float32, {2}})}));
  EXPECT_FALSE(folded(Expand{{1 << 30}}, {Tensor::scalar(1.0F)}));
}

TEST(Fold, ReportsWhatARunWould) {
  EXPECT_THAT([] { folded(Gather{}, {Tensor::of<float>({1, 2}), Tensor::scalar<int64_t>(-3)}); },
              fails_with("index-range", "the index -3 is outside an axis of size 2"));
}

}  // namespace
}  // namespace headrace::testing
