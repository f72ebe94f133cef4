#include "base/grouped.h"
#include "ops/operands.h"

namespace headrace::testing {
namespace {

std::string typed(const Op& op, const std::vector<Given>& inputs) {
  return join(infer(op, Operands(operands_from(inputs))));
}

void expect_refused(const Op& op, const std::vector<Given>& inputs, const std::string& message) {
  EXPECT_THAT([&] { typed(op, inputs); }, fails_with("shape", message));
}

Type up_to(int64_t bound, const Shape& inner = {}) {
  return floats(Shape{1}.with(0, Dim::up_to(bound)).followed_by(inner));
}
Type unbounded(const Shape& inner = {}) { return up_to(Dim::kNoBound, inner); }
Tensor known(std::vector<int64_t> values) { return Tensor::of(std::move(values)); }

TEST(Typing, BroadcastsAsNumpyDoes) {
  EXPECT_EQ(typed(Binary{}, {floats({2, 1, 3}), floats({4, 1})}), "float32[2,4,3]");
  EXPECT_EQ(typed(Binary{}, {codes({0, 3}), floats({})}), "float32[0,3]");
  EXPECT_EQ(typed(Compare{}, {indices({3}), indices({1})}), "bool[3]");
  expect_refused(Binary{}, {floats({2}), floats({3})}, "the shapes [2] and [3] do not broadcast");
  expect_refused(Binary{}, {floats({2}), indices({2})}, "input 1 is int64, not float32");
  expect_refused(Binary{Math::exp}, {floats({2}), floats({2})}, "exp takes one operand");
  expect_refused(Unary{}, {}, "it has 0 inputs");
}

TEST(Typing, CarriesBoundsThrough) {
  EXPECT_EQ(typed(Binary{}, {up_to(4), up_to(9)}), "float32[<=9]");
  EXPECT_EQ(typed(Binary{}, {up_to(4), unbounded()}), "float32[?]");
  EXPECT_EQ(typed(Binary{}, {up_to(4), floats({3})}), "float32[3]");
  EXPECT_EQ(typed(Concat{}, {up_to(4), floats({3})}), "float32[<=7]");
  EXPECT_EQ(typed(Concat{}, {unbounded(), floats({3})}), "float32[?]");
  EXPECT_EQ(typed(Reshape{{-1, 2}}, {up_to(4, {6})}), "float32[<=12,2]");
  EXPECT_EQ(typed(Pad{{1}, {2}}, {up_to(4)}), "float32[<=7]");
  EXPECT_EQ(typed(Dense{}, {up_to(4, {6}), floats({5, 6}), floats({5})}), "float32[<=4,5]");
  EXPECT_EQ(typed(NonZero{}, {Type{DType::bool_, {2, 3}}}), "int64[2,<=6]");
}

TEST(Typing, SweepsAConvsWindow) {
  const Conv op = {{Sweep{2, 1, 1, 1}, Sweep{1, 2, 0, 1}}, 2};
  const Type image = floats({1, 9, 9, 4});
  EXPECT_EQ(typed(op, {image, floats({6, 2, 3, 3}), floats({6})}), "float32[1,5,6,6]");
  expect_refused(op, {image, floats({6, 4, 3, 3}), floats({6})},
                 "its input has 4 channels, but its weights take 8");
  expect_refused(op, {image, floats({5, 2, 3, 3}), floats({5})}, "5 output channels do not make 2 groups");
  expect_refused(op, {image, floats({6, 2, 3, 6}), floats({6})},
                 "a window of 11 does not fit in 10 positions");
  expect_refused(op, {image, floats({6, 2, 3, 3}), floats({5})}, "input 2 has the shape [5], not [6]");
  expect_refused(op, {image, floats({6, 2, 3, 3}), floats({6}), image},
                 "input 3 has the shape [1,9,9,4], not [1,5,6,6]");
  expect_refused(Pool{.sweeps = {Sweep{0}, Sweep{}}}, {image}, "with stride 0");
}

TEST(Typing, ProvesThatIntegerSumsFit) {
  const auto dense_inputs = [](int64_t depth) -> std::vector<Given> {
    return {codes({depth}), codes({1, depth}, Scaling::per_weight_row), floats({1})};
  };
  EXPECT_EQ(typed(Dense{}, dense_inputs(kMaxIntegerDepth)), "float32[1]");
  expect_refused(Dense{}, dense_inputs(kMaxIntegerDepth + 1), "its sums could overflow");
  expect_refused(MatMul{true}, {codes({1, 65537}), codes({1, 65537})}, "its sums could overflow");
}

TEST(Typing, RefusesProductsThatNoKernelHas) {
  expect_refused(Dense{}, {floats({4}), codes({1, 4}, Scaling::per_weight_row), floats({1})},
                 "it multiplies float32[4] by int8[1,4]");
  expect_refused(Dense{}, {codes({32}), grouped_type(16, 32, 4), floats({16})},
                 "it multiplies uint8[32] per_tensor by uint8[16,18] per_weight_group");
  expect_refused(MatMul{}, {codes({2, 2}), codes({2, 2}, Scaling::per_channel)},
                 "it multiplies uint8[2,2] per_channel");
}

TEST(Typing, BroadcastsAMatMulsBatches) {
  EXPECT_EQ(typed(MatMul{}, {floats({2, 1, 3, 4}), floats({5, 4, 6})}), "float32[2,5,3,6]");
  EXPECT_EQ(typed(MatMul{true}, {floats({3, 4}), floats({6, 4})}), "float32[3,6]");
  expect_refused(MatMul{}, {floats({3, 4}), floats({6, 4})}, "it cannot multiply [3,4] by [6,4]");
}

TEST(Typing, FollowsMovements) {
  const Type x = floats({2, 3, 4});
  EXPECT_EQ(typed(Reshape{{4, -1}}, {x}), "float32[4,6]");
  EXPECT_EQ(typed(Transpose{{2, 0, 1}}, {x}), "float32[4,2,3]");
  EXPECT_EQ(typed(Gather{1}, {x, indices({7, 8})}), "float32[2,7,8,4]");
  EXPECT_EQ(typed(Expand{{5, 1, 1, 1}}, {x}), "float32[5,2,3,4]");
  expect_refused(Reshape{{5, -1}}, {x}, "it cannot reshape [2,3,4] to [5,-1]");
  expect_refused(Transpose{{0, 1, 1}}, {x}, "it names axis 1 twice");
  expect_refused(Concat{0}, {x, floats({2, 3, 5})}, "input 1 has the shape [2,3,5]");
  expect_refused(Slice{{{3, 0, 1}}}, {x}, "the shape [2,3,4] has no axis 3");
  expect_refused(Pad{{0, 0, -1}, {0, 0, 0}}, {x}, "it pads by -1 and 0");
  expect_refused(Resize{{{{1, {3}}, {1, {0}}}}}, {floats({1, 3, 3, 1})}, "it reads outside an image");
}

TEST(Typing, ClampsASliceToItsAxis) {
  const auto resolved = [](int64_t start, int64_t end, int64_t step) {
    const auto [first, count] = SliceRange{0, start, end, step}.resolve(10);
    return cat(count, " from ", first);
  };
  EXPECT_EQ(resolved(-3, INT64_MAX, 1), "3 from 7");
  EXPECT_EQ(resolved(1, -1, 3), "3 from 1");
  EXPECT_EQ(resolved(INT64_MAX, INT64_MIN, -1), "10 from 9");
  EXPECT_EQ(resolved(5, 2, 1), "0 from 5");
  EXPECT_EQ(resolved(0, 10, INT64_MAX), "1 from 0");
  EXPECT_EQ(resolved(9, 0, INT64_MIN), "1 from 9");
}

TEST(Typing, ChecksStatistics) {
  const Type x = floats({2, 3, 4});
  EXPECT_EQ(typed(Reduce{Reduction::mean, 0, 2}, {x}), "float32[1,1,4]");
  expect_refused(Reduce{Reduction::mean, 2, 4}, {x}, "has no axes 2 to 4");
  expect_refused(Softmax{}, {floats({4}), x}, "input 0 has the shape [4], not [2,3,4]");
  expect_refused(LayerNorm{}, {x, codes({4}), floats({4})}, "its gain and bias must be float");
  expect_refused(GroupNorm{3}, {x, floats({4}), floats({4})}, "do not make 3 groups");
}

TEST(Typing, FixesAShapeOnceItsOperandsAreKnown) {
  const Type x = floats({2, 6});
  EXPECT_EQ(typed(DynamicReshape{}, {x, indices({3})}), "float32[?,?,?]");
  EXPECT_EQ(typed(DynamicReshape{}, {x, known({0, -1, 2})}), "float32[2,3,2]");
  EXPECT_EQ(typed(DynamicSlice{{1}}, {x, indices({1}), known({5}), known({2})}), "float32[2,<=6]");
  EXPECT_EQ(typed(DynamicSlice{{1}}, {x, known({1}), known({5}), known({2})}), "float32[2,2]");
  EXPECT_EQ(typed(TopK{1}, {x, indices({})}), "float32[2,<=6], int64[2,<=6]");
  EXPECT_EQ(typed(TopK{1}, {x, Tensor::scalar<int64_t>(4)}), "float32[2,4], int64[2,4]");
  EXPECT_EQ(typed(Range{}, {Tensor::scalar(1.0F), Tensor::scalar(6.0F), Tensor::scalar(2.0F)}), "float32[3]");
  expect_refused(TopK{1}, {x, Tensor::scalar<int64_t>(7)}, "it takes the top 7 of 6");
}

TEST(Typing, KnowsAnEmptyOperand) {
  EXPECT_EQ(typed(DynamicReshape{}, {floats({1, 1}), indices({0})}), "float32[]");
  expect_refused(DynamicReshape{}, {floats({0}), indices({0})}, "it cannot reshape [0] to []");
}

TEST(Typing, RefusesAResultTooLargeToCount) {
  EXPECT_THAT([] { typed(Expand{{1 << 30, 1 << 30}}, {floats({})}); }, fails_with("limit", "is too large"));
}

}  // namespace
}  // namespace headrace::testing
