// Conv and Dense. In integers the reference sums in int64, and the results must be equal bit for bit.
#include <cmath>

#include "runtime/harness.h"

namespace headrace::testing {
namespace {

struct ConvProblem {
  Shape image;   // [batch, height, width, channels]
  Shape filter;  // [outputs, inputs of a group, height, width]
  Conv op;
  Precision in = {8};
  int weight_bits = 8;
  Precision out = {8};
  std::optional<Precision> addend;
  bool constant_weights = true;
};

// One for each fused activation, and some that take a pass for each term.
std::vector<Activation> every_kind_of_activation() {
  const Activation hard_sigmoid = Activation::of(Math::affine, 1.0F / 6, 0.5F).then(Math::clip, 0, 1);
  return {{},
          Activation::relu(),
          Activation::of(Math::clip, -0.5F, 0.75F),
          Activation::of(Math::leaky_relu, 0.1F),
          Activation::of(Math::silu),
          Activation::of(Math::tanh),
          Activation::combine(Math::multiply, {}, hard_sigmoid)};
}

// The functions themselves are checked in the kernels' tests.
float activated(const Activation& activation, float x) {
  static const Kernels& scalar = *available_kernels().front();
  std::array<float, Activation::kMaxTerms + 1> values = {x};
  for (int i = 0; i < activation.size(); ++i) {
    const Term& term = activation.terms[i];
    scalar.apply(term.function, &values[term.a], &values[term.b], &values[i + 1], 1, term.alpha, term.beta);
  }
  return values[activation.size()];
}

// Scaled so that sums are mostly within an output's range.
Sample random_filter(Numbers& numbers, const Shape& shape, int bits, const Type& input) {
  if (!input.is_quantized())
    return random_sample(numbers, {bits == 16 ? DType::float16 : DType::float32, shape});
  Quantization grid = {Scaling::per_weight_row, bits};
  const float scale = 2.0F / grid.highest() / input.quantization->highest() / std::sqrt(shape.elements(1, 4));
  grid.scales = numbers.reals(shape[0], scale, 2 * scale);
  return random_sample(numbers, Type::quantized(shape, grid));
}

Shape output_shape(const ConvProblem& problem) {
  Shape shape = problem.image.with(3, problem.filter[0]);
  for (int axis = 0; axis < 2; ++axis) {
    const Sweep& sweep = problem.op.sweeps[axis];
    const int64_t room = shape[axis + 1] + sweep.pad_before + sweep.pad_after;
    shape.set(axis + 1, (room - (problem.filter[axis + 2] - 1) * sweep.dilation - 1) / sweep.stride + 1);
  }
  return shape;
}

// `x` has had its zero points taken off, so padding adds nothing.
template <class T>
T window_sum(const ConvProblem& problem, const T* x, const T* w, const Index& at) {
  const auto [height, width, channels] = std::array{problem.image[1], problem.image[2], problem.image[3]};
  const auto [inputs, rows, columns] = std::array{problem.filter[1], problem.filter[2], problem.filter[3]};
  const auto& [down, across] = problem.op.sweeps;
  const int64_t group = at[3] / (problem.filter[0] / problem.op.groups);
  T sum = 0;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const int64_t row = at[1] * down.stride + i * down.dilation - down.pad_before;
      const int64_t column = at[2] * across.stride + j * across.dilation - across.pad_before;
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      const T* pixel = x + ((at[0] * height + row) * width + column) * channels + group * inputs;
      const T* taps = w + (at[3] * inputs * rows + i) * columns + j;
      for (int64_t c = 0; c < inputs; ++c) sum += pixel[c] * taps[c * rows * columns];
    }
  }
  return sum;
}

// Gives each output's sum plus its bias.
std::function<float(const Index&)> biased_sums(const ConvProblem& problem, const std::vector<Sample>& in) {
  const std::vector<float> bias = in[kBias].tensor.to_vector<float>();
  if (!in[kData].type.is_quantized()) {
    return [&problem, bias, x = in[kData].reals(), w = in[kWeights].reals()](const Index& at) {
      return static_cast<float>(window_sum(problem, x.data(), w.data(), at) + bias[at[3]]);
    };
  }
  std::vector<int64_t> x = in[kData].tensor.to_vector<int64_t>();
  for (int64_t i = 0; i < std::ssize(x); ++i)
    x[i] -= in[kData].type.quantization->zero_point(i % problem.image[3]);
  return [&problem, &in, bias, x, w = in[kWeights].tensor.to_vector<int64_t>()](const Index& at) {
    const auto sum = static_cast<float>(window_sum(problem, x.data(), w.data(), at));
    const float scale = in[kWeights].type.quantization->scales[at[3]];
    return std::fma(sum, scale, bias[at[3]]);
  };
}

AssertionResult conv_is_right(const ConvProblem& problem) {
  Numbers numbers;
  const Type output = activation_type(numbers, output_shape(problem), problem.out);
  std::vector<Sample> in = {random_sample(numbers, problem.image, problem.in)};
  in.push_back(random_filter(numbers, problem.filter, problem.weight_bits, in[kData].type));
  in.push_back(as_constant(random_sample(numbers, Shape{problem.filter[0]})));
  in[kWeights].is_constant = problem.constant_weights || problem.in.bits != 32;
  if (problem.addend) in.push_back(random_sample(numbers, output.shape, *problem.addend));

  const bool exact = problem.in.bits != 32;
  const auto sums = biased_sums(problem, in);
  const std::vector<double> addend = problem.addend ? in[kAddend].reals() : std::vector<double>();
  size_t position = 0;
  const Tensor expected = tabulate(output.shape, [&](const Index& at) {
    const Epilogue& epilogue = problem.op.epilogue;
    float real = activated(epilogue.activation, sums(at));
    if (problem.addend) real = activated(epilogue.after_add, real + static_cast<float>(addend[position++]));
    return exact ? stored_form(real, output, at[3]) : real;
  });
  const Sample actual = run_layer(problem.op, in, output);
  return (exact ? is_exactly(actual, expected) : is_near(actual, expected, 1e-4))
         << cat(" for ", in[kData].type, " by ", in[kWeights].type, " ", attribute_text(problem.op));
}

ConvProblem draw_conv(Precision in) {
  const bool depthwise = draw(0, 3) == 0;
  const bool pointwise = draw(0, 3) == 0;
  const int64_t groups = depthwise ? draw(2, 80) : draw(0, 1) == 0 ? 1 : draw(2, 3);
  ConvProblem problem = {.image = {draw(1, 2), 1, 1, 1}, .op = {.groups = groups}, .in = in};
  problem.filter = {groups * (depthwise ? 1 : draw(1, 80 / groups)), depthwise ? 1 : draw(1, 12), 1, 1};
  problem.image.set(3, groups * problem.filter[1]);
  for (int axis = 0; axis < 2; ++axis) {
    Sweep& sweep = problem.op.sweeps[axis];
    if (!pointwise) {
      sweep = {draw(1, 3), draw(1, 2), draw(0, 3), draw(0, 3)};
      problem.filter.set(axis + 2, draw(1, 3));
    }
    const int64_t least = sweep.span(problem.filter[axis + 2]) - sweep.pad_before - sweep.pad_after;
    problem.image.set(axis + 1, std::max<int64_t>(least, 1) + draw(0, 6));
  }
  problem.weight_bits = 4 << draw(0, 2);
  problem.constant_weights = draw(0, 3) < 3;
  problem.out = draw_from(kPrecisions);
  problem.op.epilogue.activation = draw_from(every_kind_of_activation());
  if (draw(0, 1) == 1) {
    problem.addend = draw(0, 1) == 0 ? problem.out : draw_from(kPrecisions);
    problem.op.epilogue.after_add = draw_from(every_kind_of_activation());
  }
  return problem;
}

Conv padded_conv(int64_t stride, int64_t groups = 1) {
  const Sweep sweep = {stride, 1, 1, 1};
  return {{sweep, sweep}, groups, {Activation::of(Math::silu)}};
}

TEST(IntegerConv, EqualsTheReferenceOnRandomProblems) {
  EXPECT_TRUE(for_all([] { return conv_is_right(draw_conv(kPrecisions[draw(1, 4)])); }));
}

TEST(FloatConv, IsNearTheReferenceOnRandomProblems) {
  EXPECT_TRUE(for_all([] { return conv_is_right(draw_conv({})); }));
}

TEST(IntegerConv, TakesEveryPathThroughTheEpilogue) {
  for (const Activation& activation : every_kind_of_activation()) {
    for (const Activation& after_add : {Activation{}, Activation::relu(), Activation::of(Math::sigmoid)}) {
      for (const Precision addend : {Precision{8, Scaling::per_channel}, Precision{16}}) {
        const Conv op = {.epilogue = {activation, after_add}};
        EXPECT_TRUE(
            conv_is_right({.image = {1, 2, 3, 8}, .filter = {19, 8, 1, 1}, .op = op, .addend = addend}));
      }
    }
  }
}

// These are large enough for several bands, tasks and panels, and for a second thread.
TEST(Conv, CutsLargeImagesIntoBands) {
  for (const Precision in : {Precision{8, Scaling::per_channel}, Precision{16}, Precision{32}}) {
    EXPECT_TRUE(conv_is_right({{2, 67, 75, 3}, {7, 3, 3, 3}, padded_conv(2), in}));
    EXPECT_TRUE(conv_is_right({{1, 2, 2100, 2}, {4, 1, 3, 3}, padded_conv(1, 2), in}));
    EXPECT_TRUE(conv_is_right({{1, 17, 16, 70}, {70, 1, 3, 3}, padded_conv(1, 70), in}));
    EXPECT_TRUE(conv_is_right({{1, 47, 47, 4}, {9, 4, 1, 1}, {}, in}));
    EXPECT_TRUE(conv_is_right({{1, 5, 5, 40}, {150, 40, 3, 3}, padded_conv(1), in}));
  }
}

// A pixel's bytes times both strides is 2^64.
TEST(FloatConv, TakesTheLongestStridesOverVeryWidePixels) {
  const Shape pixel = {1, 1, 1, 1 << 22};
  const Tensor ones = Tensor::of(pixel, std::vector(pixel.elements(), 1.0F));
  Graph graph;
  const Sweep longest = {.stride = 1 << 20};
  graph.add_output("y",
                   graph.add(Conv{{longest, longest}},
                             {graph.add_constant(ones), graph.add_constant(ones.reshaped({1, 1 << 22, 1, 1})),
                              graph.add_constant(counting({1}))}));
  Session session(executable_of(graph, *available_kernels().front()), 1);
  EXPECT_THAT(outputs_of(session, {})[0].to_vector<int>(), ElementsAre(1 << 22));
}

// These are wide and large enough for Winograd's transform, on the back ends that have it.
TEST(IntegerConv, IsExactThroughWinogradTiles) {
  const Precision bytes = {8, Scaling::per_channel};
  const Conv uneven = {{Sweep{1, 1, 0, 2}, Sweep{1, 1, 3, 0}}, 1, {Activation::of(Math::tanh)}};
  EXPECT_TRUE(conv_is_right({.image = {1, 28, 28, 64},
                             .filter = {16, 64, 3, 3},
                             .op = padded_conv(1),
                             .in = bytes,
                             .addend = bytes}));
  EXPECT_TRUE(conv_is_right(
      {.image = {2, 15, 22, 67}, .filter = {70, 67, 3, 3}, .op = uneven, .in = bytes, .out = Precision{32}}));
}

TEST(IntegerConv, KeepsToItsInputWhenItsOutputsTypeIsWider) {
  Numbers numbers;
  const Sample image = random_sample(numbers, Shape{1, 28, 28, 64}, {8});
  const Sample filter = random_filter(numbers, {16, 64, 3, 3}, 8, image.type);
  const auto result_as = [&](const Shape& shape) {
    Graph graph;
    const Node conv = {.op = padded_conv(1),
                       .inputs = {graph.add_input("x", image.type),
                                  graph.add_value({filter.type, Storage::constant, "", filter.tensor}),
                                  graph.add_constant(counting({16}))}};
    graph.add_output("y", graph.insert(conv, {{DType::float32, shape}}).output());
    Session session(executable_of(graph), 1);
    return outputs_of(session, {image.tensor});
  };
  const Shape exact = {1, 28, 28, 16};
  const std::vector<Tensor> expected = result_as(exact);
  for (int axis = 0; axis < 4; ++axis) {
    for (const Dim wider : {Dim::up_to(64), Dim::unbounded()})
      EXPECT_TRUE(result_as(exact.with(axis, wider)) == expected) << axis;
  }
}

// Each row's weights have one sign and the inputs are at their ends, so the sums reach the bound that the
// faster paths are proven to, or with one more channel pass it.
TEST(IntegerConv, SumsExtremesExactlyEitherSideOfTheFastPathsBounds) {
  for (const auto& [bits, channels] : {std::pair(8, 229), {8, 230}, {8, 228}, {8, 232}, {16, 28}, {16, 29}}) {
    const int32_t highest = (1 << bits) - 1;
    for (const int32_t code : {0, highest}) {
      const Shape image = {1, 30, 30, channels};
      const Shape filter = {32, channels, 3, 3};
      const Type input = Type::quantized(image, {Scaling::per_tensor, bits, 0, {1}, {highest - code}});
      const Type weights = Type::quantized(filter, {Scaling::per_weight_row, 8, 0, std::vector(32, 1.0F)});
      std::vector<int8_t> rows(filter.elements(), 127);
      std::fill(rows.begin(), rows.begin() + std::ssize(rows) / 2, -127);
      const std::vector<Sample> in = {
          {input, Tensor::of(image, std::vector(image.elements(), code)).cast(input.dtype)},
          as_constant({weights, Tensor::of(filter, rows)}),
          as_constant({{DType::float32, {32}}, Tensor::zeros(DType::float32, {32})})};
      const Type output = {DType::float32, {1, 28, 28, 32}};
      const int64_t sum = int64_t{9} * channels * 127 * (2 * code - highest);
      const Tensor expected = tabulate(
          output.shape, [&](const Index& at) { return static_cast<float>(at[3] < 16 ? -sum : sum); });
      EXPECT_TRUE(is_exactly(run_layer(Conv{}, in, output), expected))
          << bits << " bits, " << channels << " channels";
    }
  }
}

// Outputs are floats, so that no saturation can hide a wrong sum.
TEST(IntegerDense, SumsExtremesExactlyAtTheGreatestDepth) {
  for (const int bits : {8, 16}) {
    for (const int weight_bits : {8, 16}) {
      const Quantization filter = {Scaling::per_weight_row, weight_bits, 0, {1, 1}};
      const int64_t code = (1 << bits) - 1;
      const int64_t weight = filter.highest();
      std::vector<int64_t> codes(kMaxIntegerDepth, code);
      codes.resize(2 * kMaxIntegerDepth, 0);
      std::vector<int64_t> weights(kMaxIntegerDepth, -weight);
      weights.resize(2 * kMaxIntegerDepth, weight);
      const Shape shape = {2, kMaxIntegerDepth};
      const auto most = static_cast<float>(kMaxIntegerDepth * code * weight);

      for (const int32_t zero : {int32_t{0}, static_cast<int32_t>(code)}) {
        const Sample x = {Type::quantized(shape, {Scaling::per_tensor, bits, 0, {1}, {zero}}),
                          Tensor::of(shape, codes)};
        const Sample w = {Type::quantized(shape, filter), Tensor::of(shape, weights)};
        const Sample y =
            run_layer(Dense{}, {x, as_constant(w), as_constant(Tensor::zeros(DType::float32, {2}))});
        const std::vector<float> sums =
            zero == 0 ? std::vector<float>{-most, most, 0, 0} : std::vector<float>{0, 0, most, -most};
        EXPECT_TRUE(is_exactly(y, Tensor::of({2, 2}, sums))) << bits << " by " << weight_bits;
      }
    }
  }
}

TEST(Dense, IsAPointwiseConvOnAnyRank) {
  Numbers numbers;
  for (const Precision precision : kPrecisions) {
    for (const Shape& shape : {Shape{21}, Shape{5, 21}, Shape{2, 1, 3, 2, 21}}) {
      const Sample x = random_sample(numbers, Shape{1, 1, shape.rows(), 21}, precision);
      const Sample w = as_constant(random_filter(numbers, {35, 21, 1, 1}, 8, x.type));
      const Sample bias = random_sample(numbers, Shape{35});
      const auto reshaped = [](Sample sample, const Shape& to) {
        sample.tensor = sample.tensor.reshaped(sample.type.shape = to);
        return sample;
      };
      EXPECT_TRUE(is_exactly(run_layer(Dense{}, {reshaped(x, shape), reshaped(w, {35, 21}), bias}),
                             run_layer(Conv{}, {x, w, bias}).tensor.reshaped(shape.with(-1, 35))));
    }
  }
}

}  // namespace
}  // namespace headrace::testing
