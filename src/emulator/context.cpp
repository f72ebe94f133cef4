#include "emulator/context.h"

#include <algorithm>
#include <utility>

namespace headrace {
namespace {

int64_t aligned_bytes(const Ring& ring) {
  return round_up(ring.depth * ring.row_bytes(), Buffer::kAlignment);
}

}  // namespace

EmulatedContext::EmulatedContext(const Program& program, const Demands& demands, const NpuContext& context,
                                 const std::vector<std::vector<Region>>& made_earlier)
    : function_(program.main()),
      tasks_(wire(demands, context)),
      schedule_(schedule_rows(function_, tasks_)),
      senders_(tasks_.size()) {
  for (int index = 0; index < std::ssize(tasks_); ++index) {
    const Task& task = tasks_[index];
    if (task.node != nullptr) {
      const auto& node = senders_[index].node =
          std::make_unique<EmulatedNode>(program, *task.demand, *task.node);
      rings_.push_back(&node->buffers.back());
      result_bytes_ = std::max(result_bytes_, aligned_bytes(node->result()));
      staging_bytes_ = std::max(staging_bytes_, node->staging_bytes());
    }
    for (const Inlet& inlet : task.inlets) connect(index, inlet, made_earlier);
  }
  for (const Ring* ring : rings_) buffer_bytes_ += aligned_bytes(*ring);
}

void EmulatedContext::connect(int reader, const Inlet& inlet,
                              const std::vector<std::vector<Region>>& made_earlier) {
  const Task& task = tasks_[reader];
  if (task.node == nullptr) {
    for (const int source : inlet.sources) senders_[source].sends_to_host = true;
    return;
  }
  EmulatedNode& node = *senders_[reader].node;
  if (task.joins(inlet)) {
    node.partial_sums.assign(inlet.sources.size(), {nullptr, task.node->buffers[kData].rows,
                                                    task.node->share.output, sizeof(double)});
    for (size_t at = 0; at < inlet.sources.size(); ++at) {
      rings_.push_back(&node.partial_sums[at]);
      senders_[inlet.sources[at]].deliveries.push_back(
          {rings_.back(), rings_.back()->region, reader, &inlet});
    }
    return;
  }
  Ring* ring = rings_.emplace_back(&node.buffers[inlet.buffer]);
  for (const int source : inlet.sources) {
    const Task& sender = tasks_[source];
    // Of a layer that is split between contexts, a stream brings only the parts that have been made.
    const std::vector<Region> regions = sender.node != nullptr ? std::vector{sender.node->share.output}
                                        : made_earlier[sender.value].empty() ? std::vector{ring->region}
                                                                             : made_earlier[sender.value];
    for (const Region& region : regions) {
      const Region part = region.overlap(ring->region);
      if (part.size() > 0) senders_[source].deliveries.push_back({ring, part, reader, &inlet});
    }
  }
}

Ring EmulatedContext::whole_tensor(int value, const View& view) const {
  const Grid grid = grid_of(function_.type(value).shape);
  return {view.data, grid.rows, grid.whole_row(), size_of(view.dtype)};
}

void EmulatedContext::fire(const Firing& firing, std::span<const View> host, Crew::Member& member) {
  const auto [index, row] = firing;
  const Task& task = tasks_[index];
  const Sender& sender = senders_[index];
  if (task.kind == Task::Kind::stream_out) return;
  Ring from = sender.node ? sender.node->result() : whole_tensor(task.value, host[task.value]);
  if (sender.node) {
    from.data = member.memory.data();
    sender.node->compute(row, from.data, from.data + result_bytes_, member.workers);
  }
  for (const Delivery& delivery : sender.deliveries) {
    // A row that its reader has passed by is dropped, since its place may hold another.
    if (row >= oldest_needed(tasks_[delivery.reader], *delivery.inlet, senders_[delivery.reader].rows_done))
      copy_part(from, *delivery.ring, row, delivery.part);
  }
  if (sender.sends_to_host) copy_part(from, whole_tensor(task.value, host[task.value]), row, from.region);
}

void EmulatedContext::run(std::byte* memory, std::span<const View> host, Crew& crew) {
  crew.reserve(result_bytes_ + staging_bytes_);
  for (Ring* ring : rings_) ring->data = std::exchange(memory, memory + aligned_bytes(*ring));
  for (Sender& sender : senders_) sender.rows_done = 0;
  for (const std::vector<Firing>& wave : schedule_.waves) {
    crew.for_each(std::ssize(wave), [&](int64_t at, Crew::Member& member) { fire(wave[at], host, member); });
    for (const Firing& firing : wave) ++senders_[firing.task].rows_done;
  }
}

}  // namespace headrace
