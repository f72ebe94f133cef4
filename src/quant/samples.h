// Calibration samples, and running a graph on them.
#pragma once

#include <functional>
#include <memory>

#include "base/reporter.h"
#include "ir/graph.h"
#include "runtime/session.h"

namespace headrace {

// Samples are loaded when they are needed and then dropped, so memory does not grow with their number.
struct Samples {
  int64_t count = 0;
  // The graph's inputs, in order. It is called from several threads at once.
  std::function<std::vector<Tensor>(int64_t index)> load;

  Samples subset(std::vector<int64_t> indices) const;
  // At most this many, evenly spaced.
  Samples spread(int64_t most) const;
  // The same samples, loaded once and kept.
  Samples in_memory(ThreadPool& pool) const;
};

// `count` of the indices below `total`, evenly spaced and ascending.
std::vector<int64_t> evenly_spaced(int64_t count, int64_t total);

// What long work needs: threads, and somewhere to report.
struct Workshop {
  ThreadPool& pool;
  Reporter& reporter;
};

// A graph made ready for each thread of a pool to run on a sample of its own. That scales better than
// sharing out each layer, and an observer's work is spread too.
class SampleRunner {
 public:
  SampleRunner(const Graph& graph, const ThreadPool& pool);

  // An observer's layer is an index into the graph's `nodes()`.
  Session& session(int thread);
  std::vector<Tensor> run(int thread, std::span<const Tensor> inputs, Observer observer = {});

 private:
  std::shared_ptr<const Executable> executable_;
  std::vector<std::unique_ptr<Session>> sessions_;
};

// Calls `merge(compute(index, thread))` for each index. Results are computed a few at a time and merged in
// order, so sums do not depend on the number of threads. An empty `task` reports no progress.
template <class Compute, class Merge>
void map_in_order(const Workshop& shop, std::string_view task, int64_t count, Compute compute, Merge merge) {
  const int64_t batch = shop.pool.threads();
  for (int64_t first = 0; first < count; first += batch) {
    if (!task.empty()) shop.reporter.progress(task, first, count);
    std::vector<decltype(compute(first, 0))> results(std::min(batch, count - first));
    shop.pool.for_each(std::ssize(results),
                       [&](int64_t index, int thread) { results[index] = compute(first + index, thread); });
    for (auto& result : results) merge(std::move(result));
  }
  if (!task.empty() && count > 0) shop.reporter.progress(task, count, count);
}

}  // namespace headrace
