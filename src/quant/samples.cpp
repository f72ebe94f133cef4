#include "quant/samples.h"

#include "lower/lower.h"

namespace headrace {

Samples Samples::subset(std::vector<int64_t> indices) const {
  const int64_t size = std::ssize(indices);
  return {size, [load = load, indices = std::move(indices)](int64_t index) { return load(indices[index]); }};
}

Samples Samples::spread(int64_t most) const { return subset(evenly_spaced(std::min(most, count), count)); }

Samples Samples::in_memory(ThreadPool& pool) const {
  std::vector<std::vector<Tensor>> loaded(count);
  pool.for_each(count, [&](int64_t index, int) { loaded[index] = load(index); });
  return {count, [loaded = std::move(loaded)](int64_t index) { return loaded[index]; }};
}

std::vector<int64_t> evenly_spaced(int64_t count, int64_t total) {
  std::vector<int64_t> indices(count);
  for (int64_t index = 0; index < count; ++index) indices[index] = (2 * index + 1) * total / (2 * count);
  return indices;
}

SampleRunner::SampleRunner(const Graph& graph, const ThreadPool& pool)
    : executable_(std::make_shared<const Executable>(lower(graph))), sessions_(pool.threads()) {}

Session& SampleRunner::session(int thread) {
  if (!sessions_[thread]) sessions_[thread] = std::make_unique<Session>(executable_, 1);
  return *sessions_[thread];
}

std::vector<Tensor> SampleRunner::run(int thread, std::span<const Tensor> inputs, Observer observer) {
  std::vector<Tensor> outputs;
  for (const View& view : session(thread).run(inputs, observer)) outputs.push_back(view.to_tensor());
  return outputs;
}

}  // namespace headrace
