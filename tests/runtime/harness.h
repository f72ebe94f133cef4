// Running small graphs in every way that the engine can, and what naive references are written with.
#pragma once

#include <gmock/gmock.h>

#include <functional>

#include "lower/lower.h"
#include "runtime/session.h"
#include "support/errors.h"
#include "support/numbers.h"

namespace headrace::testing {

using ::testing::AssertionResult;
using ::testing::ElementsAre;

// A tensor with its type, which may be quantized.
struct Sample {
  Sample(const Tensor& plain) : type(Type::of(plain)), tensor(plain) {}
  Sample(Type type, const Tensor& values) : type(std::move(type)), tensor(values.cast(this->type.dtype)) {}

  std::vector<double> reals() const;

  Type type;
  Tensor tensor;
  bool is_constant = false;
};

Sample as_constant(Sample sample);

// How activations are stored: as floats, or with random scales that span a few units.
struct Precision {
  int bits = 32;
  Scaling scaling = Scaling::per_tensor;
};
inline constexpr std::array<Precision, 5> kPrecisions = {
    {{32}, {8}, {16}, {8, Scaling::per_channel}, {16, Scaling::per_channel}}};

Type activation_type(Numbers& numbers, const Shape& shape, Precision precision);
// A quantized sample often holds its lowest and highest codes.
Sample random_sample(Numbers& numbers, const Type& type);
Sample random_sample(Numbers& numbers, const Shape& shape, Precision precision = {});
// 0, 1, 2 and so on.
Tensor counting(const Shape& shape, DType dtype = DType::float32);

std::shared_ptr<const Executable> executable_of(const Graph& graph, const Kernels& kernels = best_kernels());
std::vector<Tensor> outputs_of(Session& session, const std::vector<Tensor>& inputs,
                               std::string_view entry = {});

// The graph's outputs. Throws unless every kernel table, on one thread and on two, gives the same bits.
std::vector<Tensor> run_everywhere(const Graph& graph, const std::vector<Tensor>& inputs);
// The same for one layer, which also runs with its inputs and output lying inside wider tensors.
Sample run_layer(const Op& op, const std::vector<Sample>& inputs, const Type& output);
Sample run_layer(const Op& op, const std::vector<Sample>& inputs);

using Index = std::array<int64_t, kMaxRank>;
// A float64 tensor with `element(index)` at each index.
Tensor tabulate(const Shape& shape, const std::function<double(const Index&)>& element);
// The flat position of an index, of `rank` axes, in a shape that broadcasts to it.
int64_t position_in(const Shape& shape, const Index& index, int rank);

// One rounding onto the type's grid, as docs/arithmetic.md defines it.
double stored_form(float real, const Type& type, int64_t channel);

// The same shape and stored values.
AssertionResult is_exactly(const Sample& actual, const Tensor& expected);
// Within `tolerance` of the real values, besides the rounding and saturation of a quantized type.
AssertionResult is_near(const Sample& actual, const Tensor& expected, double tolerance = 1e-5);

// Random problems, which shrink when they fail. `draw` includes both ends.
bool for_all(const std::function<AssertionResult()>& property);
int draw(int least, int most);
template <class Items>
auto draw_from(const Items& items) {
  return items[draw(0, static_cast<int>(items.size()) - 1)];
}

}  // namespace headrace::testing
