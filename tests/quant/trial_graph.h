// Small NPU graphs, with random samples to calibrate them on.
#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "lower/evaluate.h"
#include "quant/planner.h"
#include "support/numbers.h"

namespace headrace::testing {

inline double snr_between(const Tensor& wanted, const Tensor& got) {
  const std::vector<double> exact = wanted.to_vector<double>();
  const std::vector<double> near = got.to_vector<double>();
  double signal = 0;
  double noise = 0;
  for (size_t at = 0; at < exact.size(); ++at) {
    signal += exact[at] * exact[at];
    noise += std::pow(near.at(at) - exact[at], 2);
  }
  return 10 * std::log10(signal / noise);
}

struct TrialGraph {
  explicit TrialGraph(uint64_t seed = 1, int threads = 1) : numbers(seed), pool(threads) {}

  ValueId input(const Shape& shape) { return graph.add_input("x", {DType::float32, shape}); }

  // Each row is scaled by its gain; the gains repeat.
  ValueId weights(const Shape& shape, const std::vector<float>& gains = {1}) {
    std::vector<float> values = numbers.reals(shape.elements());
    const int64_t depth = shape.elements() / shape[0];
    for (size_t at = 0; at < values.size(); ++at)
      values[at] *= gains[at / depth % gains.size()] / std::sqrt(static_cast<float>(depth));
    return graph.add_constant(Tensor::of(shape, std::move(values)));
  }

  ValueId dense(ValueId x, int64_t outputs, const std::vector<float>& gains = {1}) {
    return graph.add(Dense{},
                     {x, weights({outputs, graph.shape(x).channels()}, gains), weights({outputs}, gains)});
  }

  // Names the output, and puts every node on the NPU.
  void finish(ValueId output) {
    graph.add_output("y", output);
    for (const Node* node : graph.nodes()) {
      graph.annotate(node->id).device = Device::npu;
      graph.annotate(node->id).name = cat("layer", node->position);
    }
  }

  Samples samples(int64_t count, float least = -1, float most = 1) const {
    return {
        count, [=, shape = graph.shape(graph.inputs()[0].value)](int64_t index) {
          return std::vector{Tensor::of(shape, Numbers(100 + index).reals(shape.elements(), least, most))};
        }};
  }

  Numbers numbers;
  Graph graph;
  ThreadPool pool;
  Reporter reporter;
  Workshop shop = {pool, reporter};
};

}  // namespace headrace::testing
