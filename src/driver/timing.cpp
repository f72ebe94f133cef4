#include "driver/timing.h"

#include <algorithm>
#include <chrono>
#include <numeric>

namespace headrace {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * static_cast<double>(values.size()))];
}

Tensor stand_in(const Type& type) {
  std::vector<float> values(type.shape.elements(), 1);
  for (size_t at = 0; at < values.size() && is_float(type.dtype); ++at)
    values[at] = static_cast<float>(at * 2654435761U % 251) / 251;
  return Tensor::of(type.shape, std::move(values)).cast(type.dtype);
}

}  // namespace

Timing measure_speed(const Model& model, std::span<const NamedTensor> inputs, const TimingOptions& options) {
  constexpr int kWarmUpRuns = 3;
  constexpr double kDefaultMilliseconds = 2000;
  if (options.runs && *options.runs < 1)
    throw Error("usage", cat("--runs is ", *options.runs, ", but must be at least 1"));
  const std::vector<PortType> ports = input_types(model.program());
  std::vector<Tensor> tensors = inputs.empty() ? std::vector<Tensor>(ports.size()) : by_input(ports, inputs);
  for (size_t index = 0; index < ports.size(); ++index)
    tensors[index] = inputs.empty() ? stand_in(ports[index].type) : fit_input(ports[index], tensors[index]);

  Session session(model.executable(), options.threads);
  for (int run = 0; run < kWarmUpRuns; ++run) session.run(tensors);
  std::vector<double> totals;
  std::vector<std::vector<double>> by_layer(options.by_layer ? model.program().main().layers.size() : 0);
  Clock::time_point layer_start;
  const auto time_layer = [&](int layer, const Frame&) {
    by_layer[layer].push_back(milliseconds_since(layer_start));
    layer_start = Clock::now();
  };
  const Clock::time_point begun = Clock::now();
  while (options.runs ? std::ssize(totals) < *options.runs
                      : totals.size() < 5 || milliseconds_since(begun) < kDefaultMilliseconds) {
    const Clock::time_point start = layer_start = Clock::now();
    session.run(tensors, options.by_layer ? Observer(time_layer) : Observer());
    totals.push_back(milliseconds_since(start));
  }
  Timing timing = {session.threads(),
                   std::ssize(totals),
                   quantile(totals, 0.5),
                   quantile(totals, 0),
                   quantile(totals, 0.9),
                   std::accumulate(totals.begin(), totals.end(), 0.0) / static_cast<double>(totals.size())};
  for (const std::vector<double>& times : by_layer) timing.layers.push_back(quantile(times, 0.5));
  return timing;
}

}  // namespace headrace
