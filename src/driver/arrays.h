// Matching the user's arrays to a model's inputs.
#pragma once

#include "base/reporter.h"
#include "program/program.h"

namespace headrace {

struct PortType {
  std::string name;
  Type type;
};

std::vector<PortType> input_types(const Program& program);
std::vector<PortType> output_types(const Program& program);

// The arrays of an .npz file, or the one of an .npy file, which has no name. Throws Error `array-read`.
std::vector<NamedTensor> read_arrays(const std::string& path);

// The array for each input. A single array for a single input needs no name, and `np.savez`'s positional
// names count in order. Throws Error `input-name`.
std::vector<Tensor> by_input(std::span<const PortType> inputs, std::span<const NamedTensor> arrays);

// The array in the input's dtype, with a batch axis of 1 added if it lacks that. Throws Error `input-shape`.
Tensor fit_input(const PortType& input, const Tensor& array);

// Samples of one input, stacked along a new first axis or along an axis of size 1. Images may have their
// channels on the other side, where that is unambiguous.
class SampleStack {
 public:
  // Throws Error `calib-shape`.
  SampleStack(const PortType& input, Tensor array);

  int64_t count() const { return count_; }
  bool is_transposed() const { return !order_.empty(); }
  const Tensor& array() const { return array_; }
  // In the input's shape and the array's dtype.
  Tensor sample(int64_t index) const;

 private:
  bool stacks(const Shape& sample);

  Tensor array_;
  Shape shape_;   // of the input
  Shape stored_;  // of a sample, as the array holds it
  int axis_ = 0;
  int64_t count_ = 0;
  std::vector<int> order_;
};

}  // namespace headrace
