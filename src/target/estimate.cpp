#include "target/estimate.h"

#include "target/link.h"

namespace headrace {
namespace {

// A barrier has room for one frame, so it cannot take in the next while it works.
double filling_cycles(const Task& task, const std::vector<std::vector<double>>& finished) {
  double longest = 0;
  if (task.demand == nullptr || !task.demand->is_barrier()) return longest;
  for (const Inlet& inlet : task.inlets) {
    for (const int source : inlet.sources)
      longest = std::max(longest, finished[source].back() - finished[source].front());
  }
  return longest;
}

}  // namespace

ContextEstimate estimate_context(const Hardware& device, std::span<const Task> tasks) {
  ContextEstimate result;
  std::vector<std::vector<double>> finished;  // by task and row
  for (const Task& task : tasks) {
    std::vector<double> own(task.rows);
    double now = 0;
    for (int64_t row = 0; row < task.rows; ++row) {
      for (const Inlet& inlet : task.inlets) {
        const int64_t end = task.needs(inlet, row).end();
        for (const int source : inlet.sources) now = std::max(now, end > 0 ? finished[source][end - 1] : 0);
      }
      own[row] = now += task.row_cycles();
    }
    finished.push_back(std::move(own));
    result.latency = std::max(result.latency, now);
    if (const double pace = task.cycles + filling_cycles(task, finished); pace > result.interval) {
      result.interval = pace;
      result.slowest = static_cast<int>(finished.size()) - 1;
    }
    if (task.node != nullptr && !task.node->spills_weights)
      result.weight_bytes += task.demand->weight_bytes(task.node->share);
  }
  result.load = load_cycles(device, static_cast<double>(result.weight_bytes));
  return result;
}

Estimate estimate(std::vector<ContextEstimate> contexts, int64_t batch) {
  Estimate total = {std::move(contexts)};
  const bool stays = total.contexts.size() == 1;
  if (stays) total.contexts[0].load = 0;
  for (const ContextEstimate& context : total.contexts) total.latency_cycles += context.turn(batch);
  total.frame_cycles = stays ? total.contexts[0].interval : total.latency_cycles / static_cast<double>(batch);
  return total;
}

Estimate estimate(const Demands& demands, const Mapping& mapping, int64_t batch) {
  std::vector<ContextEstimate> contexts;
  for (const NpuContext& context : mapping.contexts)
    contexts.push_back(estimate_context(demands.hardware(), wire(demands, context)));
  return estimate(std::move(contexts), batch);
}

}  // namespace headrace
