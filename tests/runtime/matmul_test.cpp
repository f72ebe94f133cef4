#include "runtime/harness.h"

namespace headrace::testing {
namespace {

// Calls `element(sum, channel)` for each output, with the sum in T.
template <class T, class Element>
Tensor naive_product(const MatMul& op, const Shape& a_shape, const std::vector<T>& a, const Shape& b_shape,
                     const std::vector<T>& b, const Shape& shape, Element element) {
  const int rank = shape.rank();
  const int64_t depth = a_shape[-1];
  const int64_t b_step = op.transpose_b ? 1 : shape[-1];
  return tabulate(shape, [&](const Index& at) {
    Index row = at;
    Index column = at;
    row[rank - 1] = 0;
    column[rank - 2] = op.transpose_b ? at[rank - 1] : 0;
    column[rank - 1] = op.transpose_b ? 0 : at[rank - 1];
    const T* left = a.data() + position_in(a_shape, row, rank);
    const T* right = b.data() + position_in(b_shape, column, rank);
    T sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += left[k] * right[k * b_step];
    return element(sum, at[rank - 1]);
  });
}

std::vector<int64_t> centred_codes(const Sample& sample) {
  std::vector<int64_t> codes = sample.tensor.to_vector<int64_t>();
  for (int64_t& code : codes) code -= sample.type.quantization->zero_point(0);
  return codes;
}

AssertionResult matmul_is_right(const MatMul& op, const Sample& a, const Sample& b, const Type& output) {
  const Sample actual = run_layer(op, {a, b}, output);
  if (!a.type.is_quantized()) {
    const auto same = [](double sum, int64_t) { return sum; };
    return is_near(actual,
                   naive_product(op, a.type.shape, a.reals(), b.type.shape, b.reals(), output.shape, same),
                   1e-4);
  }
  const float scale = a.type.quantization->scale(0) * b.type.quantization->scale(0);
  const auto rounded = [&](int64_t sum, int64_t channel) {
    return stored_form(static_cast<float>(sum) * scale, output, channel);
  };
  return is_exactly(actual, naive_product(op, a.type.shape, centred_codes(a), b.type.shape, centred_codes(b),
                                          output.shape, rounded));
}

TEST(MatMul, AgreesWithTheReferenceOnRandomProblems) {
  EXPECT_TRUE(for_all([] {
    Numbers numbers(draw(0, 1000));
    const MatMul op = {draw(0, 1) == 1};
    const int64_t rows = draw(1, 24);
    const int64_t depth = draw(1, 21);
    const int64_t columns = draw(1, 70);
    const std::vector<Shape> batches = {{}, {1}, {3}, {2, 1}};
    const Shape a_batch = draw_from(batches);
    const Shape b_batch = draw_from(batches);
    const int a_bits = 8 << draw(0, 2);
    const int b_bits = a_bits == 32 ? 32 : 8 << draw(0, 1);
    const Shape right = op.transpose_b ? Shape{columns, depth} : Shape{depth, columns};
    const Sample a = random_sample(numbers, a_batch.followed_by({rows, depth}), {a_bits});
    const Sample b = random_sample(numbers, b_batch.followed_by(right), {b_bits});
    const Shape shape = broadcast(a_batch, b_batch).followed_by({rows, columns});
    return matmul_is_right(op, a, b, activation_type(numbers, shape, draw_from(kPrecisions)));
  }));
}

TEST(MatMul, SharesRowsOutAmongThreads) {
  Numbers numbers;
  for (const int bits : {8, 16, 32}) {
    const Sample a = random_sample(numbers, Shape{530, 10}, {bits});
    const Sample b = random_sample(numbers, Shape{10, 33}, {bits});
    EXPECT_TRUE(matmul_is_right({}, a, b, {DType::float32, {530, 33}}));
  }
}

TEST(IntegerMatMul, SumsExtremesExactlyAtTheGreatestDepth) {
  // A row of the lowest code and a row of the highest, with the zero point at either end.
  const auto extremes = [](int bits, bool zero_at_top) {
    const int32_t top = (1 << bits) - 1;
    std::vector<int32_t> codes(kMaxIntegerDepth, 0);
    codes.resize(2 * kMaxIntegerDepth, top);
    const Shape shape = {2, kMaxIntegerDepth};
    return Sample(Type::quantized(shape, {Scaling::per_tensor, bits, 0, {1}, {zero_at_top ? top : 0}}),
                  Tensor::of(shape, codes));
  };
  for (const int bits : {8, 16}) {
    for (const int ends : {0, 1, 2, 3}) {
      EXPECT_TRUE(matmul_is_right({true}, extremes(bits, ends % 2 == 1), extremes(bits, ends / 2 == 1),
                                  {DType::float32, {2, 2}}));
    }
  }
}

TEST(MatMul, OfNoDepthIsZero) {
  const Sample product =
      run_layer(MatMul{}, {Tensor::zeros(DType::float32, {2, 0}), Tensor::zeros(DType::float32, {0, 3})});
  EXPECT_TRUE(is_exactly(product, Tensor::zeros(DType::float32, {2, 3})));
}

}  // namespace
}  // namespace headrace::testing
