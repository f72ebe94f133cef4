// RNN, GRU and LSTM cells, as ONNX defines them.
#include <algorithm>

#include "runtime/codec.h"

namespace headrace {
namespace {

// Runs one sequence of the batch.
class CellRun {
 public:
  static int64_t scratch_floats(int64_t hidden) { return (6 + Activation::kMaxTerms) * hidden; }

  CellRun(const Kernels& kernels, const Recurrent& op, const Frame& frame, int64_t sequence, float* scratch)
      : kernels_(kernels),
        op_(op),
        frame_(frame),
        size_(frame.input(Recurrent::kWeights).shape[1]),
        sequence_(sequence),
        hidden_(frame.output(1).as<float>() + sequence * size_),
        memory_(op.cell == Cell::lstm ? frame.output(2).as<float>() + sequence * size_ : nullptr),
        gates_(scratch),
        temporary_(scratch + 4 * size_),
        spare_(scratch + 6 * size_) {}

  void run() {
    const View& projected = frame_.input(Recurrent::kProjected);
    const int64_t time = projected.shape[0];
    const int64_t batch = projected.shape[1];
    const int64_t length =
        std::clamp<int64_t>(frame_.input(Recurrent::kLengths).as<int64_t>()[sequence_], 0, time);
    const auto out = [&](int64_t t) {
      return frame_.output(0).as<float>() + (t * batch + sequence_) * size_;
    };
    std::copy_n(floats(Recurrent::kHidden) + sequence_ * size_, size_, hidden_);
    if (memory_ != nullptr) std::copy_n(floats(Recurrent::kMemory) + sequence_ * size_, size_, memory_);
    for (int64_t i = 0; i < length; ++i) {
      const int64_t t = op_.reverse ? length - 1 - i : i;
      std::copy_n(reinterpret_cast<const float*>(projected.row(t * batch + sequence_)), op_.gates() * size_,
                  gates_);
      if (op_.cell == Cell::lstm) {
        step_lstm();
      } else if (op_.cell == Cell::gru) {
        step_gru();
      } else {
        step_rnn();
      }
      std::copy_n(hidden_, size_, out(t));
    }
    for (int64_t t = length; t < time; ++t) std::fill_n(out(t), size_, 0.0F);
  }

 private:
  const float* floats(int input) const { return frame_.input(input).as<float>(); }
  float* gate(int index) const { return gates_ + index * size_; }
  void apply(int function, float* values) const {
    activate(kernels_, op_.activations[function], values, size_, spare_);
  }

  // Adds a gate's weights times `state`, and its bias.
  void add_recurrence(int index, const float* state, float* sums) const {
    constexpr int64_t kPartials = 16;  // independent sums, which the compiler can keep in vectors
    for (int64_t unit = 0; unit < size_; ++unit) {
      const float* weights = floats(Recurrent::kWeights) + (index * size_ + unit) * size_;
      std::array<float, kPartials> partials{};
      int64_t i = 0;
      for (; i + kPartials <= size_; i += kPartials) {
        for (int64_t j = 0; j < kPartials; ++j) partials[j] += weights[i + j] * state[i + j];
      }
      float sum = floats(Recurrent::kBias)[index * size_ + unit];
      for (; i < size_; ++i) sum += weights[i] * state[i];
      for (const float partial : partials) sum += partial;
      sums[unit] += sum;
    }
  }

  void step_rnn() {
    add_recurrence(0, hidden_, gates_);
    apply(0, gates_);
    std::copy_n(gates_, size_, hidden_);
  }

  void step_gru() {
    float* const update = gate(0);
    float* const reset = gate(1);
    float* const candidate = gate(2);
    for (const int index : {0, 1}) {
      add_recurrence(index, hidden_, gate(index));
      apply(0, gate(index));
    }
    if (op_.linear_before_reset) {
      std::fill_n(temporary_, size_, 0.0F);
      add_recurrence(2, hidden_, temporary_);
      for (int64_t i = 0; i < size_; ++i) candidate[i] += reset[i] * temporary_[i];
    } else {
      for (int64_t i = 0; i < size_; ++i) temporary_[i] = reset[i] * hidden_[i];
      add_recurrence(2, temporary_, candidate);
    }
    apply(1, candidate);
    for (int64_t i = 0; i < size_; ++i) hidden_[i] = (1 - update[i]) * candidate[i] + update[i] * hidden_[i];
  }

  void step_lstm() {
    enum : int { kInput, kOutput, kForget, kCandidate };
    const auto open = [&](int index) {
      const float* peepholes = floats(Recurrent::kPeepholes) + index * size_;
      for (int64_t i = 0; i < size_; ++i) gate(index)[i] += peepholes[i] * memory_[i];
      apply(0, gate(index));
    };
    for (int index = 0; index < 4; ++index) add_recurrence(index, hidden_, gate(index));
    open(kInput);
    open(kForget);
    apply(1, gate(kCandidate));
    for (int64_t i = 0; i < size_; ++i) {
      const float kept = op_.couple_input_and_forget ? 1 - gate(kInput)[i] : gate(kForget)[i];
      memory_[i] = kept * memory_[i] + gate(kInput)[i] * gate(kCandidate)[i];
    }
    open(kOutput);
    std::copy_n(memory_, size_, hidden_);
    apply(2, hidden_);
    for (int64_t i = 0; i < size_; ++i) hidden_[i] *= gate(kOutput)[i];
  }

  const Kernels& kernels_;
  const Recurrent& op_;
  const Frame& frame_;
  int64_t size_;
  int64_t sequence_;
  float* hidden_;
  float* memory_;
  float* gates_;
  float* temporary_;
  float* spare_;
};

}  // namespace

template <>
Step make_step(const Recurrent& op, const Setup& setup) {
  return [&op, &kernels = setup.kernels](Frame& frame) {
    const Shape& shape = frame.output(0).shape;
    frame.workers().for_each(shape[1], shape.elements() * shape[2], CellRun::scratch_floats(shape[2]) * 4,
                             [&](int64_t sequence, std::byte* scratch) {
                               CellRun(kernels, op, frame, sequence, reinterpret_cast<float*>(scratch)).run();
                             });
  };
}

}  // namespace headrace
