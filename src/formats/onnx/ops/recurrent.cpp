// RNN, GRU and LSTM.
#include "formats/onnx/operators.h"
#include "formats/onnx/ops/formulas.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

enum RecurrentInput : int {
  kSequence,
  kInputWeights,
  kStateWeights,
  kBiases,
  kLengths,
  kFirstHidden,
  kFirstMemory,
  kPeepholes
};

// Those activations that take an alpha or a beta use up the next one in its list.
class GateFunctions {
 public:
  explicit GateFunctions(const OnnxNode& n)
      : alphas_(list(n, "activation_alpha")), betas_(list(n, "activation_beta")) {}

  Activation next(const std::string& name) {
    if (name == "Sigmoid") return Activation::of(Math::sigmoid);
    if (name == "Tanh") return Activation::of(Math::tanh);
    if (name == "Relu") return Activation::relu();
    if (name == "Softsign") return softsign();
    if (name == "Softplus") return Activation::of(Math::softplus);
    if (name == "LeakyRelu") return Activation::of(Math::leaky_relu, pop(alphas_, 0.01F));
    if (name == "ThresholdedRelu") return Activation::of(Math::threshold, pop(alphas_, 1));
    if (name == "Elu") return Activation::of(Math::elu, pop(alphas_, 1));
    if (name == "Affine") return Activation::of(Math::affine, pop(alphas_, 1), pop(betas_, 0));
    if (name == "HardSigmoid") return hard_sigmoid(pop(alphas_, 0.2F), pop(betas_, 0.5));
    if (name == "ScaledTanh")
      return Activation::of(Math::affine, pop(betas_, 1))
          .then(Math::tanh)
          .then(Math::affine, pop(alphas_, 1));
    refuse("it has the activation ", ticked(name));
  }

 private:
  static std::vector<float> list(const OnnxNode& n, const std::string& name) {
    return n.has(name) ? n.attribute<std::vector<float>>(name) : std::vector<float>();
  }
  static float pop(std::vector<float>& values, float fallback) {
    if (values.empty()) return fallback;
    const float first = values.front();
    values.erase(values.begin());
    return first;
  }

  std::vector<float> alphas_;
  std::vector<float> betas_;
};

std::vector<Recurrent> read_directions(const OnnxNode& n) {
  const Cell cell = n.op() == "LSTM" ? Cell::lstm : n.op() == "GRU" ? Cell::gru : Cell::rnn;
  const std::string_view direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  const size_t count = static_cast<size_t>(cell) + 1;
  std::vector<std::string> names(count, "Tanh");
  if (cell != Cell::rnn) names[0] = "Sigmoid";
  if (n.has("activations")) names = n.attribute<std::vector<std::string>>("activations");
  expect(names.size() >= count, "it has ", names.size(), " activations");

  GateFunctions functions(n);
  const float limit = n.number("clip", 0);
  std::vector<Recurrent> directions(direction == "bidirectional" ? 2 : 1);
  for (size_t index = 0; index < directions.size(); ++index) {
    directions[index] = {cell,
                         index == 1 || direction == "reverse",
                         {},
                         n.flag("linear_before_reset"),
                         n.flag("input_forget")};
    for (size_t gate = 0; gate < count; ++gate) {
      // The third function of an LSTM reads the memory, which is not clipped.
      const Activation clip =
          limit > 0 && gate < 2 ? Activation::of(Math::clip, -limit, limit) : Activation();
      directions[index].activations.push_back(
          clip.then(functions.next(names[(index * count + gate) % names.size()])));
    }
  }
  return directions;
}

Results import_recurrent(OnnxNode& n) {
  const bool batch_first = n.flag("layout");
  const auto time_first = [&](ValueId value) { return batch_first ? n.move_axis(value, 1, 0) : value; };
  const ValueId sequence = time_first(n.input(kSequence));
  const std::vector<int64_t> sizes = fixed_sizes(n, sequence);
  expect(sizes.size() == 3 && n.rank(n.input(kStateWeights)) == 3, "its input has the shape ",
         n.shape(sequence));
  const int64_t batch = sizes[1];
  const int64_t hidden = fixed_sizes(n, n.input(kStateWeights))[2];
  const ValueId lengths = n.has_input(kLengths)
                              ? n.indices(kLengths)
                              : filled(n, {batch}, static_cast<double>(sizes[0]), DType::int64);

  std::vector<std::vector<ValueId>> results;  // by output, then by direction
  int64_t index = 0;
  for (const Recurrent& direction : read_directions(n)) {
    const int64_t width = direction.gates() * hidden;
    const auto own = [&](int input, const Shape& shape) {
      if (!n.has_input(input)) return filled(n, shape, 0);
      const ValueId all =
          input == kFirstHidden || input == kFirstMemory ? time_first(n.input(input)) : n.input(input);
      return n.reshape(n.slice(all, 0, index, index + 1), shape.to_vector());
    };
    const ValueId biases = own(kBiases, {2 * width});
    std::vector<ValueId> inputs = {
        n.add(Dense{}, {sequence, own(kInputWeights, {width, sizes[2]}), n.slice(biases, 0, 0, width)}),
        own(kStateWeights, {width, hidden}), n.slice(biases, 0, width, 2 * width), lengths,
        own(kFirstHidden, {batch, hidden})};
    if (direction.cell == Cell::lstm)
      inputs.insert(inputs.end(), {own(kFirstMemory, {batch, hidden}), own(kPeepholes, {3 * hidden})});
    const std::vector<ValueId> outputs = n.add_node(direction, inputs);
    results.resize(outputs.size());
    for (size_t output = 0; output < outputs.size(); ++output) results[output].push_back(outputs[output]);
    ++index;
  }
  const ValueId states = stacked(n, results[0], 1);
  std::vector<ValueId> outputs = {batch_first ? n.move_axis(states, 2, 0) : states};
  for (size_t output = 1; output < results.size(); ++output)
    outputs.push_back(stacked(n, results[output], batch_first ? 1 : 0));
  return outputs;
}

}  // namespace

std::vector<Operator> recurrent_operators() {
  constexpr std::string_view kSplit = "the product with its input runs on the NPU";
  return {
      {"GRU", import_recurrent, Device::host, kSplit},
      {"LSTM", import_recurrent, Device::host, kSplit},
      {"RNN", import_recurrent, Device::host, kSplit},
  };
}

}  // namespace headrace
