#include "allocate/place.h"

#include <algorithm>
#include <functional>

namespace headrace {
namespace {

// What is left of a cluster.
struct ClusterRoom {
  int64_t controllers;
  int64_t subclusters;
  int64_t banks;

  ClusterRoom without(const NodeResources& node) const {
    return {controllers - node.controllers, subclusters - node.subclusters, banks - node.banks()};
  }
  bool overdrawn() const { return std::min({controllers, subclusters, banks}) < 0; }
};

// The share of its scarcest resource that a cluster has left.
double headroom(const ClusterRoom& room, const ClusterRoom& empty) {
  const auto share = [](double part, double whole) { return part / whole; };
  return std::min({share(room.controllers, empty.controllers), share(room.subclusters, empty.subclusters),
                   share(room.banks, empty.banks)});
}

}  // namespace

// The largest node first, each where it leaves the most headroom. Packing tightly instead would fill one
// cluster's memory with a few nodes and another's controllers with many, and waste the rest of both.
std::optional<std::vector<MappedNode>> place_nodes(std::span<const MappedNode> nodes, const Target& target) {
  const ClusterRoom empty = {target.controllers_per_cluster, target.subclusters_per_cluster,
                             target.banks_per_cluster};
  std::vector<MappedNode> placed(nodes.begin(), nodes.end());
  std::vector<MappedNode*> by_size;
  for (MappedNode& node : placed) by_size.push_back(&node);
  std::ranges::sort(by_size, std::less(), [&](const MappedNode* node) {
    return std::pair(headroom(empty.without(node->resources), empty), node - placed.data());
  });

  std::vector<ClusterRoom> clusters(target.clusters, empty);
  for (MappedNode* node : by_size) {
    const auto best = std::ranges::max_element(clusters, std::less(), [&](const ClusterRoom& room) {
      return headroom(room.without(node->resources), empty);
    });
    *best = best->without(node->resources);
    if (best->overdrawn()) return std::nullopt;
    node->cluster = static_cast<int>(best - clusters.begin());
  }
  return placed;
}

}  // namespace headrace
