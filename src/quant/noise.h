// Measuring how far a quantized graph is from the float one.
#pragma once

#include "quant/plan.h"
#include "quant/samples.h"

namespace headrace {

// The powers of a float tensor and of an error in it.
struct Powers {
  double signal = 0;
  double noise = 0;
  int64_t left_out = 0;
  double peak = 0;  // the largest magnitudes, of a value and of an error
  double peak_error = 0;

  // Elements that are not finite in `wanted` are left out.
  void add(std::span<const float> wanted, std::span<const float> got);
  void add(const Powers& other);
  // Noise over signal, within what decibels can show.
  double ratio() const;
};

float decibels(double noise_ratio);

// The noise in each tensor at the cut.
struct CutNoise {
  static constexpr double kConfidentScore = 0.25;

  std::vector<Powers> tensors;
  std::vector<bool> holds_scores;  // for each, whether it comes from a sigmoid

  // Scores keep the range 0..1, so on samples that show nothing they round to 0, which is harmless but leaves
  // as much noise as signal. Scores that are all so faint are judged by their largest error instead.
  double judged_ratio(size_t tensor) const;
  size_t worst() const;
  float snr() const { return decibels(judged_ratio(worst())); }
  // What choices are compared by, since the worst tensor alone would hide harm to the others.
  double mean_ratio() const;
};

class NoiseMeter {
 public:
  // The graph must have an NPU layer. It and `shop` must outlive the meter, which keeps the samples in
  // memory.
  NoiseMeter(const Graph& graph, const Samples& samples, const Workshop& shop);
  // `graph` has been edited to suit a plan, and `reference` is how it was. Only `measure` allows for that.
  NoiseMeter(const Graph& graph, const Graph& reference, const Samples& samples, const Workshop& shop);

  std::span<const ValueId> cut() const { return cut_; }
  CutNoise measure(const Plan& plan) const;

  // For each node, the mean noise at the cut when that node alone is quantized and all the rest are in float.
  // It costs a run of the float graph for each node, so it uses few of the samples.
  std::vector<double> measure_alone(const Plan& plan, std::span<const Node* const> nodes,
                                    std::string_view task) const;

  // The same for each set of values, when only they are rounded to their grids, on two samples.
  std::vector<double> measure_rounding(const Grids& grids,
                                       const std::vector<std::vector<ValueId>>& sets) const;

  // For each node, the noise in its own output, with all that has built up before it.
  std::vector<double> measure_accumulated(const Plan& plan, std::span<const Node* const> nodes) const;

 private:
  void compare(CutNoise& total, int64_t sample, std::span<const Tensor> outputs) const;

  const Graph& graph_;
  const Workshop& shop_;
  Samples samples_;
  std::vector<ValueId> cut_;
  std::vector<bool> holds_scores_;           // as `cut_`
  std::vector<std::vector<Tensor>> wanted_;  // by sample, then as `cut_`
};

// The NPU nodes that round, in order.
std::vector<const Node*> rounding_layers(const Graph& graph);

}  // namespace headrace
