// What the operations that rules are written with compute.
#include "ir/algebra.h"
#include "ir/outline.h"
#include "lower/evaluate.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
class AlgebraNumbers : public ::testing::Test {
 protected:
  // A constant that holds 0, 1, 2 and so on.
  ValueId ramp(const Shape& shape, DType dtype = DType::float32) {
    return b.add_constant(Tensor::of(shape, counting(shape.elements())).cast(dtype));
  }
  // "[2,2] 0 1 2 3".
  std::string computed(ValueId value) const {
    Graph graph = b;
    graph.add_output("y", value);
    graph.remove_unused();
    const Tensor result = evaluate(graph, {})[0];
    return cat(result.shape(), " ", join(result.to_vector<float>(), " "));
  }

  Graph b;
  ValueId matrix = ramp({2, 3});
};

TEST_F(AlgebraNumbers, MakesConstants) {
  EXPECT_THAT(counting(3, 5), ElementsAre(5, 6, 7));
  EXPECT_THAT([] { counting(int64_t{1} << 40); }, fails_with("shape", "a table of 1099511627776 positions"));
  EXPECT_EQ(computed(filled(b, {2}, -3, DType::int16)), "[2] -3 -3");
  EXPECT_EQ(b.dtype(number(b, 1, DType::uint8)), DType::uint8);
}

TEST_F(AlgebraNumbers, ArithmeticFollowsTheType) {
  EXPECT_EQ(computed(over(b, ramp({4}), number(b, 2))), "[4] 0 0.5 1 1.5");
  EXPECT_EQ(computed(over(b, ramp({4}, DType::int64), integers(b, {2}))), "[4] 0 0 1 1");
  EXPECT_EQ(computed(scaled(b, ramp({2}), 2, 1)), "[2] 1 3");
  EXPECT_EQ(scaled(b, matrix, 1), matrix);
}

TEST_F(AlgebraNumbers, ConditionsCombine) {
  const ValueId inside = both(b, less(b, number(b, 0), matrix), at_most(b, matrix, number(b, 2)));
  EXPECT_EQ(computed(where(b, negation(b, inside), matrix, number(b, -1))), "[2,3] 0 -1 -1 3 4 5");
}

TEST_F(AlgebraNumbers, RegroupsSeveralAxesThatVary) {
  const ValueId x = float_input(b, Shape{1, 2, 1}.with(0, Dim::unbounded()).with(2, Dim::up_to(9)));
  b.add_output("y", regrouped(b, x, {0, 2, 2, 3}));
  EXPECT_EQ(to_string(evaluate(b, {Tensor::zeros(DType::float32, {3, 2, 5})})[0].shape()), "[6,1,5]");
  EXPECT_THAT([&] { fixed_sizes(b, x); }, fails_with("shape", "[?,2,<=9] depends on the data"));
}

TEST_F(AlgebraNumbers, MovesElements) {
  EXPECT_EQ(computed(take(b, matrix, -1, {2, 0})), "[2,2] 2 0 5 3");
  EXPECT_EQ(computed(reversed(b, matrix, 1)), "[2,3] 2 1 0 5 4 3");
  EXPECT_EQ(computed(swapped_last_axes(b, matrix)), "[3,2] 0 3 1 4 2 5");
  EXPECT_EQ(computed(stacked(b, {ramp({2}), filled(b, {2}, 7)}, -1)), "[2,2] 0 7 1 7");
  EXPECT_EQ(computed(padded(b, ramp({2}), -1, 1, 2, 9)), "[5] 9 0 1 9 9");
  EXPECT_THAT([&] { stacked(b, {}, 0); }, fails_with("shape", "nothing to stack"));
}

TEST_F(AlgebraNumbers, ReducesNeighbouringAxesAtOnce) {
  EXPECT_EQ(computed(reduced(b, Reduction::sum, ramp({2, 1, 2, 2}), {0, 1, 3})), "[1,1,2,1] 10 18");
  EXPECT_THAT(outline_of(b), ElementsAre("reduce", "reduce"));
}

TEST_F(AlgebraNumbers, MultipliesAsNumPyDoes) {
  struct Case {
    Shape left;
    Shape right;
    std::string product;
  };
  for (const auto& [left, right, product] : std::vector<Case>{{{2, 3}, {3, 2}, "[2,2] 10 13 28 40"},
                                                              {{3}, {3}, "[] 5"},
                                                              {{2, 3}, {3}, "[2] 5 14"},
                                                              {{3}, {3, 2}, "[2] 10 13"},
                                                              {{3}, {1, 3, 2}, "[1,2] 10 13"},
                                                              {{3}, {2, 3, 1}, "[2,1] 5 14"},
                                                              {{1, 3}, {1, 1, 3, 1}, "[1,1,1,1] 5"},
                                                              {{2, 1, 3}, {2, 3, 1}, "[2,1,1] 5 50"}}) {
    for (const DType dtype : {DType::float32, DType::int32}) {
      EXPECT_EQ(computed(matrix_product(b, ramp(left, dtype), ramp(right, dtype))), product);
      const ValueId varying = b.add(Cast{dtype}, {ramp(right, dtype)});
      EXPECT_EQ(computed(matrix_product(b, ramp(left, dtype), varying)), product);
    }
  }
}

TEST_F(AlgebraNumbers, NormalizesAnyRunOfAxes) {
  EXPECT_EQ(computed(layer_normalized(b, ramp({2, 2}), 0, 1, {})), "[2,2] -1 -1 1 1");
  EXPECT_EQ(computed(layer_normalized(b, ramp({2, 1, 2, 2}), 1, 3, {})), "[2,1,2,2] -1 -1 1 1 -1 -1 1 1");
}

}  // namespace
}  // namespace headrace::testing
