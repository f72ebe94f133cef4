#include "target/wiring.h"

#include <map>

#include "target/link.h"

namespace headrace {
namespace {

// What a task moves one way between the device and memory.
struct Transit {
  int task;
  double bytes;
  bool faces_host;
  double stream_bytes;  // of all that shares its stream
};

// Transfers share the link equally while they last, so a small one ends early and the largest ends last.
void charge_link(const Hardware& device, const std::vector<Transit>& transits, std::vector<Task>& tasks) {
  for (const Transit& transit : transits) {
    Traffic meanwhile;
    for (const Transit& other : transits)
      meanwhile.add(std::min(other.bytes, transit.bytes), other.faces_host);
    const double shared = transfer_cycles(device, meanwhile);
    Task& task = tasks[transit.task];
    task.bytes = static_cast<int64_t>(transit.bytes);
    task.cycles = std::max(task.cycles, stream_cycles(device, transit.stream_bytes, task.rows));
    task.waits_on_link = task.waits_on_link || shared > task.cycles;
    task.cycles = std::max(task.cycles, shared);
  }
}

class Wirer {
 public:
  Wirer(const Demands& demands, const NpuContext& context) : demands_(demands) {
    for (const HostStream& stream : context.inputs) add_stream_in(stream);
    for (const MappedNode& node : context.nodes) add_node(node);
    for (const HostStream& stream : context.outputs) add_stream_out(stream.values[0]);
    charge_link(demands.hardware(), inward_, tasks_);
    charge_link(demands.hardware(), outward_, tasks_);
  }

  std::vector<Task> take() { return std::move(tasks_); }

 private:
  int next() const { return static_cast<int>(tasks_.size()); }
  const Type& type(int value) const { return demands_.function().type(value); }
  double bytes(int value, int64_t elements) const {
    return static_cast<double>(bytes_on_device(type(value), elements));
  }

  void add_stream_in(const HostStream& stream) {
    double total = 0;
    for (const int value : stream.values) total += bytes(value, type(value).shape.elements());
    for (const int value : stream.values) {
      inward_.push_back(
          {next(), bytes(value, type(value).shape.elements()), demands_.faces_host(value), total});
      makers_[value].push_back(next());
      tasks_.push_back({Task::Kind::stream_in, value, grid_of(type(value).shape).rows, 1});
    }
  }

  void add_stream_out(int value) {
    Task task = {Task::Kind::stream_out, value, grid_of(type(value).shape).rows, 1, {Inlet{}}};
    double total = 0;
    for (const int maker : makers_[value]) {
      if (tasks_[maker].node == nullptr) continue;
      task.inlets[0].sources.push_back(maker);
      total += bytes(value, task.rows * tasks_[maker].node->share.output.size());
    }
    outward_.push_back({next(), total, demands_.faces_host(value), total});
    tasks_.push_back(std::move(task));
  }

  std::vector<int> sources(const std::vector<int>& makers, const Region& wanted) const {
    std::vector<int> found;
    std::ranges::copy_if(makers, std::back_inserter(found), [&](int maker) {
      return tasks_[maker].node == nullptr || tasks_[maker].node->share.output.overlap(wanted).size() > 0;
    });
    return found;
  }

  void add_node(const MappedNode& node) {
    const LayerDemand& demand = demands_[node.layer];
    const Layer& layer = demand.layer();
    const Duty duty = demand.duty(node.share);
    Task task = {Task::Kind::node,
                 layer.outputs[0],
                 demand.grid().rows,
                 demand.work(node.share).cycles(node.resources.subclusters),
                 {},
                 &node,
                 &demand};
    if (duty == Duty::join) task.inlets.push_back({kData, sources(partials_[node.layer], node.share.output)});
    const int64_t partials = duty == Duty::join ? std::ssize(task.inlets[0].sources) : 0;
    for (int index = 0; index < demand.input_count(); ++index) {
      if (demand.receives(index, node.share))
        task.inlets.push_back(
            {index, sources(makers_[layer.inputs[index]], demand.buffered(index, node.share))});
    }

    double spilled = 0;
    for (int buffer = 0; buffer < demand.buffer_count(); ++buffer) {
      if (node.buffers[buffer].spilled)
        spilled += static_cast<double>(demand.rows_through(buffer, node.share) *
                                       demand.row_bytes(buffer, node.share, partials));
    }
    if (spilled > 0) outward_.push_back({next(), spilled, false, spilled});
    if (node.spills_weights) spilled += static_cast<double>(demand.weight_bytes(node.share));
    if (spilled > 0) inward_.push_back({next(), spilled, false, spilled});

    (duty == Duty::partial ? partials_[node.layer] : makers_[task.value]).push_back(next());
    tasks_.push_back(std::move(task));
  }

  const Demands& demands_;
  std::vector<Task> tasks_;
  std::map<int, std::vector<int>> makers_;    // by value
  std::map<int, std::vector<int>> partials_;  // by layer
  std::vector<Transit> inward_;
  std::vector<Transit> outward_;
};

}  // namespace

std::vector<Task> wire(const Demands& demands, const NpuContext& context) {
  return Wirer(demands, context).take();
}

std::string describe(const Function& function, const Task& task) {
  if (task.node != nullptr) return describe(function.layers[task.node->layer]);
  const std::string_view way = task.kind == Task::Kind::stream_in ? "the stream in " : "the stream out ";
  for (const Port& port : function.inputs) {
    if (port.value == task.value) return cat(way, "of ", ticked(port.name));
  }
  const auto maker = std::ranges::find_if(
      function.layers, [&](const Layer& layer) { return std::ranges::count(layer.outputs, task.value) > 0; });
  return cat(way, "from ", describe(*maker));
}

}  // namespace headrace
