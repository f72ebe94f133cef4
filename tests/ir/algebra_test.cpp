// Types and refusals. The numbers need the engine, and are in tests/passes/algebra_numbers_test.cpp.
#include "ir/algebra.h"
#include "ir/outline.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
class Algebra : public ::testing::Test {
 protected:
  // A constant that holds 0, 1, 2 and so on.
  ValueId ramp(const Shape& shape, DType dtype = DType::float32) {
    return b.add_constant(Tensor::of(shape, counting(shape.elements())).cast(dtype));
  }

  Graph b;
  ValueId matrix = ramp({2, 3});
};

TEST_F(Algebra, AxesMayCountFromTheEnd) {
  EXPECT_THAT(axes_from_front({-1, 0}, 3), ElementsAre(0, 2));
  EXPECT_THAT([] { axis_from_front(-4, 3); }, fails_with("shape", "rank 3 has no axis -4"));
  EXPECT_THAT([] { axis_from_front(3, 3); }, fails_with("shape", "rank 3 has no axis 3"));
  EXPECT_THAT(([] { axes_from_front({2, -1}, 3); }), fails_with("shape", "an axis twice"));
}

TEST_F(Algebra, AddsAndDropsAxes) {
  const ValueId wide = unsqueezed(b, matrix, {0, 2, 4});
  EXPECT_EQ(to_string(b.shape(wide)), "[1,2,1,3,1]");
  EXPECT_EQ(to_string(b.shape(squeezed(b, wide, {0, 4}))), "[2,1,3]");
  EXPECT_EQ(b.rank(squeezed(b, ramp({1, 1}), {0, 1})), 0);
  EXPECT_EQ(to_string(b.shape(with_rank(b, matrix, 4))), "[1,1,2,3]");
  EXPECT_EQ(with_rank(b, matrix, 1), matrix);
  EXPECT_EQ(to_string(b.shape(along_axis(b, ramp({5}), 1, 4))), "[5,1,1]");
  EXPECT_THAT([&] { squeezed(b, matrix, {1}); }, fails_with("shape", "cannot drop axis 1 of [2,3]"));
}

TEST_F(Algebra, AConstantRightOperandMakesADense) {
  EXPECT_TRUE(b.producer(matrix_product(b, float_input(b, {4, 2}), matrix))->is<Dense>());
}

TEST_F(Algebra, RefusesProductsThatNumPyDoes) {
  EXPECT_THAT([&] { matrix_product(b, number(b, 1), matrix); },
              fails_with("shape", "cannot multiply scalars"));
  for (const DType dtype : {DType::float32, DType::int32}) {
    EXPECT_THAT(([&] { matrix_product(b, ramp({2, 1}, dtype), ramp({3, 2}, dtype)); }),
                fails_with("shape", "3"));
  }
}

}  // namespace
}  // namespace headrace::testing
