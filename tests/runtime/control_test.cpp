// Layers that own subgraphs.
#include "runtime/harness.h"

namespace headrace::testing {
namespace {

Type any_vector() { return {DType::float32, Shape{1}.with(0, Dim::unbounded())}; }

std::shared_ptr<const Graph> branch_repeating(int times) {
  auto body = std::make_shared<Graph>();
  body->add_output("y", body->concat(std::vector(times, body->add_input("x", {DType::float32, {2}})), 0));
  return body;
}

Graph choice_between_repeats(const Type& result) {
  Graph graph;
  const ValueId condition = graph.add_input("condition", {DType::bool_, {}});
  const Node node = {.op = If{{result}},
                     .inputs = {condition, graph.add_input("x", {DType::float32, {2}})},
                     .bodies = {branch_repeating(1), branch_repeating(2)}};
  graph.add_output("y", graph.insert(node, {result}).output());
  return graph;
}

TEST(If, RunsOneBodyAndTakesItsShape) {
  Session session(executable_of(choice_between_repeats(any_vector())), 1);
  EXPECT_THAT(outputs_of(session, {Tensor::scalar(true), counting({2})})[0].to_vector<int>(),
              ElementsAre(0, 1));
  EXPECT_THAT(outputs_of(session, {Tensor::scalar(false), counting({2})})[0].to_vector<int>(),
              ElementsAre(0, 1, 0, 1));
}

TEST(If, RefusesAResultThatOutgrowsItsType) {
  Session session(executable_of(choice_between_repeats({DType::float32, {2}})), 1);
  EXPECT_THAT([&] { outputs_of(session, {Tensor::scalar(false), counting({2})}); },
              fails_with("shape", "an output of shape [4] does not fit its type, float32[2]"));
}

// (a, b) becomes (b, a + b) while that sum is below a limit. The loop also stacks each turn's number.
Graph fibonacci_loop() {
  const Type number = {DType::float32, {}};
  const Type count = {DType::int64, {}};
  const auto body = std::make_shared<Graph>();
  const ValueId turn = body->add_input("turn", count);
  body->add_input("condition", {DType::bool_, {}});
  const ValueId a = body->add_input("a", number);
  const ValueId b = body->add_input("b", number);
  const ValueId sum = body->add(Binary{}, {a, b});
  body->add_output("condition",
                   body->add(Compare{Comparison::less}, {sum, body->add_input("limit", number)}));
  body->add_output("a", b);
  body->add_output("b", sum);
  body->add_output("item", body->cast(turn, DType::float32));

  Graph graph;
  const ValueId one = graph.add_constant(Tensor::scalar(1.0F));
  const std::vector<Type> results = {number, number, any_vector()};
  const Node node = {.op = Loop{2, results},
                     .inputs = {graph.add_input("turns", count), graph.add_constant(Tensor::scalar(true)),
                                one, one, graph.add_input("limit", number)},
                     .bodies = {body}};
  for (const ValueId output : graph.insert(node, results).outputs) graph.add_output("y", output);
  return graph;
}

TEST(Loop, StopsAtItsCountOrItsCondition) {
  Session session(executable_of(fibonacci_loop()), 1);
  const auto results = [&](int64_t turns, float limit) {
    std::vector<std::string> texts;
    for (const Tensor& output : outputs_of(session, {Tensor::scalar(turns), Tensor::scalar(limit)})) {
      texts.push_back(join(output.to_vector<int>()));
    }
    return texts;
  };
  EXPECT_THAT(results(5, 100), ElementsAre("8", "13", "0, 1, 2, 3, 4"));
  EXPECT_THAT(results(100, 4), ElementsAre("3", "5", "0, 1, 2"));
  EXPECT_THAT(results(0, 100), ElementsAre("1", "1", ""));
}

}  // namespace
}  // namespace headrace::testing
