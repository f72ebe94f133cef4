// Fills the clusters in order, which keeps neighbours together, and then anneals away what overflows.
#include "allocate/place.h"

#include <map>

namespace headrace {
namespace {

constexpr int64_t kMovesPerNode = 160;

// A tensor, or a layer's partial sums. It takes a port at each end between a cluster that makes some of it
// and another that reads it.
struct Wire {
  std::vector<int> makers, readers;  // by cluster, how many nodes
};

struct Terminal {
  int wire;
  bool makes;
};

struct ClusterLoad {
  Resources resources;
  int64_t ports_in = 0, ports_out = 0;
};

class Placer {
 public:
  Placer(const Demands& demands, std::span<MappedNode> nodes)
      : device_(demands.hardware()),
        room_{device_.controllers_per_cluster, device_.subclusters_per_cluster, device_.banks_per_cluster},
        nodes_(nodes),
        loads_(std::min<size_t>(device_.clusters, nodes.size())),
        terminals_(nodes.size()),
        neighbours_(nodes.size()) {
    std::map<int, std::vector<std::pair<int, bool>>> ends;  // by value, or by the complement of a layer
    for (int index = 0; index < std::ssize(nodes); ++index) {
      const MappedNode& node = nodes[index];
      const LayerDemand& demand = demands[node.layer];
      const Duty duty = demand.duty(node.share);
      ends[duty == Duty::partial ? ~node.layer : demand.layer().outputs[0]].emplace_back(index, true);
      if (duty == Duty::join) ends[~node.layer].emplace_back(index, false);
      for (int input = 0; input < demand.input_count(); ++input) {
        if (demand.receives(input, node.share)) ends[demand.layer().inputs[input]].emplace_back(index, false);
      }
    }
    for (const auto& [key, own] : ends) add_wire(own);
  }

  bool place(Steps& steps) {
    fill_in_order();
    if (overflow() == 0 || anneal(steps)) return true;
    // The last resort is a cluster for each node.
    if (nodes_.size() > loads_.size()) return false;
    for (int node = 0; node < std::ssize(nodes_); ++node) move(node, node);
    return overflow() == 0;
  }

 private:
  int clusters() const { return static_cast<int>(loads_.size()); }

  void add_wire(const std::vector<std::pair<int, bool>>& ends) {
    // Makers come first. What only enters or leaves the context goes by stream, and takes no port.
    if (!ends.front().second || ends.back().second) return;
    for (const auto& [node, makes] : ends) {
      terminals_[node].push_back({static_cast<int>(wires_.size()), makes});
      for (const auto& [other, other_makes] : ends) {
        if (other != node) neighbours_[node].push_back(other);
      }
    }
    wires_.push_back({std::vector<int>(clusters()), std::vector<int>(clusters())});
  }

  // A cluster starts or stops making or reading a wire.
  void relink(const Wire& wire, int cluster, bool makes, int sign) {
    const std::vector<int>& far_ends = makes ? wire.readers : wire.makers;
    for (int other = 0; other < clusters(); ++other) {
      if (other == cluster || far_ends[other] == 0) continue;
      loads_[makes ? cluster : other].ports_out += sign;
      loads_[makes ? other : cluster].ports_in += sign;
      links_ += sign;
    }
  }

  void count(int node, int sign) {
    const int cluster = nodes_[node].cluster;
    loads_[cluster].resources.add(nodes_[node].resources, sign);
    for (const auto& [index, makes] : terminals_[node]) {
      int& present = (makes ? wires_[index].makers : wires_[index].readers)[cluster];
      present += sign;
      if (present == (sign > 0 ? 1 : 0)) relink(wires_[index], cluster, makes, sign);
    }
  }

  void move(int node, int cluster) {
    count(node, -1);
    nodes_[node].cluster = cluster;
    count(node, 1);
  }

  // In sixteenths of a cluster, or in ports. Any excess counts for something, so that a small one is not
  // left.
  double overflow(const ClusterLoad& load) const {
    const auto excess = [](int64_t used, int64_t room) {
      return used <= room ? 0 : 0.5 + 16 * static_cast<double>(used - room) / static_cast<double>(room);
    };
    const auto ports = [this](int64_t used) {
      return static_cast<double>(std::max<int64_t>(0, used - device_.ports_per_cluster));
    };
    return excess(load.resources.controllers, room_.controllers) +
           excess(load.resources.subclusters, room_.subclusters) + excess(load.resources.banks, room_.banks) +
           ports(load.ports_in) + ports(load.ports_out);
  }
  double overflow() const {
    double total = 0;
    for (const ClusterLoad& load : loads_) total += overflow(load);
    return total;
  }

  void fill_in_order() {
    int current = 0;
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      double least = 0;
      for (int offset = 0, from = current; offset < clusters() && (offset == 0 || least > 0); ++offset) {
        ClusterLoad trial = {loads_[(from + offset) % clusters()].resources};
        trial.resources.add(nodes_[node].resources);
        if (offset == 0 || overflow(trial) < least) {
          least = overflow(trial);
          current = (from + offset) % clusters();
        }
      }
      nodes_[node].cluster = current;
      count(node, 1);
    }
  }

  // Fewer links are rewarded even where ports are free, since that is what frees others.
  double energy() const { return overflow() + 0.15 * static_cast<double>(links_); }

  bool anneal(Steps& steps) {
    const int64_t count = std::ssize(nodes_);
    const int64_t moves = clusters() > 1 ? kMovesPerNode * count : 0;
    double present = energy();
    for (int64_t done = 0; done < moves; ++done, steps.take()) {
      const int node = static_cast<int>(dice_.below(count));
      const std::vector<int>& near = neighbours_[node];
      const int other = static_cast<int>(dice_.below(count));
      const int from = nodes_[node].cluster;
      const int64_t kind = dice_.below(4);
      const bool swaps = kind == 0;
      const int to = swaps                       ? nodes_[other].cluster
                     : kind == 1 || near.empty() ? static_cast<int>(dice_.below(clusters()))
                                                 : nodes_[near[dice_.below(std::ssize(near))]].cluster;
      if (to == from) continue;
      move(node, to);
      if (swaps) move(other, from);
      if (overflow() == 0) return true;
      const double heat = 2.5 * (1 - static_cast<double>(done) / static_cast<double>(moves));
      const double chance = dice_.fraction();
      if (energy() <= present + heat * chance * chance * chance) {
        present = energy();
        continue;
      }
      if (swaps) move(other, to);
      move(node, from);
    }
    return false;
  }

  const Hardware& device_;
  Resources room_;  // of a cluster
  std::span<MappedNode> nodes_;
  std::vector<ClusterLoad> loads_;
  std::vector<Wire> wires_;
  std::vector<std::vector<Terminal>> terminals_;  // by node
  std::vector<std::vector<int>> neighbours_;      // by node: those on its wires
  int64_t links_ = 0;
  Dice dice_;
};

}  // namespace

bool place_nodes(const Demands& demands, std::span<MappedNode> nodes, Steps& steps) {
  return Placer(demands, nodes).place(steps);
}

}  // namespace headrace
