#include "allocate/checker.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "target/target.h"

namespace headrace {
namespace {

bool lies_within(Span part, int64_t extent) {
  return part.first >= 0 && part.count >= 0 && part.count <= extent && part.first <= extent - part.count;
}

// A node, and where it is: its context, and then its position there.
struct Located {
  const MappedNode* node;
  std::pair<int, int> at;
};

class MappingChecker {
 public:
  MappingChecker(const Function& function, const Mapping& mapping)
      : function_(function),
        mapping_(mapping),
        device_(mapping.hardware),
        demands_(device_, function),
        nodes_of_(function.layers.size()),
        makers_(function.values.size(), -1) {
    for (int layer = 0; layer < std::ssize(function.layers); ++layer) {
      for (const int value : function.layers[layer].outputs) makers_[value] = layer;
    }
  }

  std::vector<std::string> faults() {
    for (int context = 0; context < std::ssize(mapping_.contexts); ++context) {
      const std::vector<MappedNode>& nodes = mapping_.contexts[context].nodes;
      if (nodes.empty()) fault("context ", context, " is empty");
      for (int at = 0; at < std::ssize(nodes); ++at) {
        if (is_well_formed(nodes[at])) nodes_of_[nodes[at].layer].push_back({&nodes[at], {context, at}});
      }
    }
    // Each further check counts on those before it.
    for (int layer = 0; layer < std::ssize(function_.layers) && faults_.empty(); ++layer)
      check_coverage(layer);
    if (!faults_.empty()) return faults_;
    check_order();
    const std::vector<int> last_reader = last_readers();
    for (int context = 0; context < std::ssize(mapping_.contexts); ++context) {
      for (const MappedNode& node : mapping_.contexts[context].nodes) check_needs(node);
      check_clusters(context);
      check_streams(context, last_reader);
    }
    return faults_;
  }

 private:
  template <class... Parts>
  bool fault(const Parts&... parts) {
    faults_.push_back(cat(parts...));
    return false;
  }
  std::string name(int layer) const { return describe(function_.layers[layer]); }
  bool on_npu(int layer) const { return layer >= 0 && function_.layers[layer].device == Device::npu; }

  bool is_well_formed(const MappedNode& node) {
    if (node.layer < 0 || node.layer >= std::ssize(function_.layers))
      return fault("there is no layer ", node.layer);
    if (!on_npu(node.layer)) return fault(name(node.layer), " is mapped, but runs on the host");
    if (node.cluster < 0 || node.cluster >= device_.clusters)
      return fault(name(node.layer), " is on cluster ", node.cluster, ", which does not exist");
    const LayerDemand& demand = demands_[node.layer];
    const auto& [columns, channels] = node.share.output;
    const Region all = demand.grid().whole_row();
    if (!lies_within(columns, all.columns.count) || !lies_within(channels, all.channels.count) ||
        node.share.output.size() == 0 || !lies_within(node.share.inputs, demand.summed_inputs()))
      return fault("a node of ", name(node.layer), " lies outside the layer");
    const int64_t unit = demand.channel_unit() > 0 ? demand.channel_unit() : all.channels.count;
    if ((columns != all.columns && !demand.splits_columns()) || channels.first % unit != 0 ||
        channels.count % unit != 0)
      return fault(name(node.layer), " is split where it cannot be");
    if (std::ssize(node.buffers) != demand.buffer_count())
      return fault("a node of ", name(node.layer), " has ", count_of(std::ssize(node.buffers), "buffer"));
    for (int buffer = 0; buffer < demand.buffer_count(); ++buffer) {
      const int64_t through = demand.rows_through(buffer, node.share);
      const bool holds_all = buffer == demand.input_count() || (demand.access(buffer) != Access::rows);
      const int64_t rows = node.buffers[buffer].rows;
      if (rows > through || rows < (holds_all ? through : std::min<int64_t>(through, 1)))
        return fault("a buffer of ", name(node.layer), " has ", count_of(rows, "row"), ", for a tensor of ",
                     through);
    }
    const auto& [controllers, subclusters, banks] = node.resources;
    if (controllers > device_.controllers_per_cluster || banks > device_.banks_per_cluster)
      return fault("a node of ", name(node.layer), " is larger than a cluster");
    if (subclusters < 1 || subclusters > device_.subclusters_per_node)
      return fault("a node of ", name(node.layer), " has ", count_of(subclusters, "subcluster"),
                   ", and may have 1 to ", device_.subclusters_per_node);
    return (controllers >= 0 && banks >= 0) ||
           fault("a node of ", name(node.layer), " has negative resources");
  }

  std::vector<Located> partials_for(const MappedNode& join) const {
    std::vector<Located> found;
    std::ranges::copy_if(nodes_of_[join.layer], std::back_inserter(found), [&](const Located& other) {
      return demands_[join.layer].duty(other.node->share) == Duty::partial &&
             other.node->share.output == join.share.output;
    });
    return found;
  }

  // Gives the number of partial sums that it joins.
  int64_t check_join(const Located& join) {
    const int layer = join.node->layer;
    std::vector<Located> partials = partials_for(*join.node);
    std::ranges::sort(partials, {}, [](const Located& partial) { return partial.node->share.inputs.first; });
    int64_t next = 0;
    for (const auto& [node, at] : partials) {
      if (at.first != join.at.first || at > join.at)
        fault("partial sums of ", name(layer), " do not reach their join");
      next = node->share.inputs.first == next ? node->share.inputs.end() : -1;
    }
    if (next != demands_[layer].summed_inputs())
      fault("the partial sums of ", name(layer), " do not take each input channel once");
    return std::ssize(partials);
  }

  void check_coverage(int layer) {
    if (!on_npu(layer)) return;
    const LayerDemand& demand = demands_[layer];
    std::vector<Region> regions;
    int64_t unjoined = 0;
    for (const Located& located : nodes_of_[layer]) {
      const Duty duty = demand.duty(located.node->share);
      if (duty == Duty::partial) {
        ++unjoined;
        continue;
      }
      if (duty == Duty::join) unjoined -= check_join(located);
      regions.push_back(located.node->share.output);
    }
    int64_t covered = 0;
    for (size_t index = 0; index < regions.size(); ++index) {
      covered += regions[index].size();
      for (size_t other = 0; other < index; ++other) {
        if (regions[index].overlap(regions[other]).size() == 0) continue;
        fault("part of ", name(layer), " is computed twice");
        return;
      }
    }
    if (covered != demand.grid().whole_row().size())
      fault(covered == 0 ? "" : "part of ", name(layer), " is not mapped");
    if (unjoined != 0) fault("partial sums of ", name(layer), " have no join");
  }

  // A node follows all that it reads. If the host is in between, it follows in a later context.
  void check_order() {
    std::vector<std::pair<int, int>> ready(function_.layers.size(), {-1, 0});
    for (int layer = 0; layer < std::ssize(function_.layers); ++layer) {
      for (const int value : function_.layers[layer].inputs) {
        const int maker = makers_[value];
        if (maker < 0) continue;
        if (!on_npu(layer))
          ready[layer] = std::max(ready[layer], {ready[maker].first, std::numeric_limits<int>::max()});
        const auto is_early = [&](const Located& located) { return located.at < ready[maker]; };
        if (std::ranges::any_of(nodes_of_[layer], is_early))
          fault(name(layer), " comes before ", name(maker), ", which it reads");
      }
      for (const Located& located : nodes_of_[layer]) ready[layer] = std::max(ready[layer], located.at);
    }
  }

  void check_needs(const MappedNode& node) {
    const LayerDemand& demand = demands_[node.layer];
    const int64_t partials = demand.duty(node.share) == Duty::join ? std::ssize(partials_for(node)) : 0;
    int64_t held = 0;
    for (int buffer = 0; buffer < demand.buffer_count(); ++buffer) {
      const auto& [rows, spilled] = node.buffers[buffer];
      if (rows > 0 && !spilled) held += rows * demand.row_bytes(buffer, node.share, partials);
    }
    const int64_t banks = weight_banks(device_, demand.weight_bytes(node.share), node.resources.subclusters,
                                       node.spills_weights) +
                          buffer_banks(device_, held);
    if (node.resources.banks < banks)
      fault("a node of ", name(node.layer), " has ", count_of(node.resources.banks, "bank"), ", and needs ",
            banks);
    if (node.resources.controllers < demand.controllers(node.share))
      fault("a node of ", name(node.layer), " has ", count_of(node.resources.controllers, "controller"),
            ", and needs ", demand.controllers(node.share));
  }

  void check_clusters(int context) {
    const std::vector<ClusterUse> uses = cluster_use(demands_, mapping_.contexts[context]);
    for (size_t cluster = 0; cluster < uses.size(); ++cluster) {
      const auto limit = [&](int64_t used, int64_t room, std::string_view what) {
        if (used > room)
          fault("cluster ", cluster, " of context ", context, " uses ", used, " of its ", room, " ", what);
      };
      const ClusterUse& use = uses[cluster];
      limit(use.resources.controllers, device_.controllers_per_cluster, "controllers");
      limit(use.resources.subclusters, device_.subclusters_per_cluster, "subclusters");
      limit(use.resources.banks, device_.banks_per_cluster, "banks");
      limit(use.ports_in, device_.ports_per_cluster, "ports in");
      limit(use.ports_out, device_.ports_per_cluster, "ports out");
    }
  }

  // For each value, the last context that reads it.
  std::vector<int> last_readers() const {
    std::vector<int> last(function_.values.size(), -1);
    for (int layer = 0; layer < std::ssize(function_.layers); ++layer) {
      for (const int value : function_.layers[layer].inputs) {
        for (const Located& located : nodes_of_[layer]) last[value] = std::max(last[value], located.at.first);
      }
    }
    return last;
  }

  void check_streams(int index, const std::vector<int>& last_reader) {
    const NpuContext& context = mapping_.contexts[index];
    std::set<int> entering, leaving, layers;
    int64_t spills_in = 0, spills_out = 0;
    for (const MappedNode& node : context.nodes) {
      const Layer& layer = function_.layers[node.layer];
      for (int input = 0; input < std::ssize(layer.inputs); ++input) {
        if (!demands_[node.layer].receives(input, node.share)) continue;
        const int maker = makers_[layer.inputs[input]];
        if (!on_npu(maker) || nodes_of_[maker].front().at.first != index)
          entering.insert(layer.inputs[input]);
      }
      if (demands_.faces_host(layer.outputs[0]) || last_reader[layer.outputs[0]] > index)
        leaving.insert(layer.outputs[0]);
      layers.insert(node.layer);
      spills_in += node.spill_streams_in();
      spills_out += node.spill_streams_out();
    }
    const auto compare = [&](const std::vector<HostStream>& streams, const std::set<int>& needed,
                             int64_t spills, int64_t room, bool may_interleave, std::string_view way) {
      std::multiset<int> carried;
      for (const HostStream& stream : streams) {
        if (stream.values.empty() || (stream.values.size() > 1 && !may_interleave))
          fault("a stream ", way, " of context ", index, " carries ",
                count_of(std::ssize(stream.values), "value"));
        carried.insert(stream.values.begin(), stream.values.end());
      }
      if (!std::ranges::equal(carried, needed))
        fault("the streams ", way, " of context ", index, " carry values [", join(carried),
              "], and should carry [", join(needed), "]");
      if (std::ssize(streams) + spills > room)
        fault("context ", index, " uses ", std::ssize(streams) + spills, " of its ", room, " streams ", way);
    };
    compare(context.inputs, entering, spills_in, device_.streams_in, layers.size() == 1, "in");
    compare(context.outputs, leaving, spills_out, device_.streams_out, false, "out");
  }

  const Function& function_;
  const Mapping& mapping_;
  const Hardware& device_;
  Demands demands_;
  std::vector<std::vector<Located>> nodes_of_;  // by layer, in the order in which they run
  std::vector<int> makers_;                     // by value
  std::vector<std::string> faults_;
};

}  // namespace

std::vector<ClusterUse> cluster_use(const Demands& demands, const NpuContext& context) {
  std::vector<ClusterUse> uses(demands.hardware().clusters);
  // By value, and by whether it is still partial sums: the clusters that make it, and those that read it.
  std::map<std::pair<int, bool>, std::pair<std::set<int>, std::set<int>>> ends;
  for (const MappedNode& node : context.nodes) {
    uses[node.cluster].resources.add(node.resources);
    const LayerDemand& demand = demands[node.layer];
    const int result = demand.layer().outputs[0];
    ends[{result, demand.duty(node.share) == Duty::partial}].first.insert(node.cluster);
    if (demand.duty(node.share) == Duty::join) ends[{result, true}].second.insert(node.cluster);
    for (int input = 0; input < demand.input_count(); ++input) {
      if (demand.receives(input, node.share))
        ends[{demand.layer().inputs[input], false}].second.insert(node.cluster);
    }
  }
  for (const auto& [value, clusters] : ends) {
    for (const int from : clusters.first) {
      for (const int to : clusters.second) {
        if (from == to) continue;
        ++uses[from].ports_out;
        ++uses[to].ports_in;
      }
    }
  }
  return uses;
}

std::vector<std::string> check_mapping(const Program& program, const Mapping& mapping) {
  if (const std::string fault = hardware_fault(mapping.hardware); !fault.empty())
    return {cat("the target's ", fault)};
  if (mapping.batch < 1) return {cat("the batch is ", mapping.batch)};
  for (const Layer& layer : program.main().layers) {
    const std::string reason = layer.device == Device::npu ? obstacle(program.main(), layer) : "";
    if (!reason.empty()) return {cat(describe(layer), " is for the NPU, but ", reason)};
  }
  return MappingChecker(program.main(), mapping).faults();
}

}  // namespace headrace
