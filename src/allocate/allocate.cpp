#include "allocate/allocate.h"

#include <numeric>

#include "allocate/boundary.h"
#include "allocate/checker.h"
#include "allocate/place.h"
#include "allocate/split.h"

namespace headrace {
namespace {

// How many nodes past a context's last possible end to look for another. It bounds the work that is thrown
// away.
constexpr int kLookahead = 256;

// Cuts the sequence of nodes into contexts, each as long as can be.
class Partitioner {
 public:
  Partitioner(const Program& program, const Target& target)
      : function_(program.main()),
        target_(target),
        nodes_(split_layers(program, target)),
        traces_(trace_values(function_, nodes_)) {}

  std::vector<NpuContext> contexts() const {
    std::vector<NpuContext> contexts;
    for (int first = 0; first < std::ssize(nodes_); first += std::ssize(contexts.back().nodes)) {
      contexts.push_back(context_from(first));
    }
    return contexts;
  }

 private:
  NpuContext context_from(int first) const {
    std::vector<MappedNode> nodes = longest_placement(first, possible_lengths(first));
    ContextBoundary boundary(function_, traces_, target_, first);
    for (const MappedNode& node : nodes) boundary.add(node);
    return {std::move(nodes), boundary.input_streams(), boundary.output_streams()};
  }

  // The lengths, ascending from 1, at which a context has enough streams and the device enough resources in
  // all.
  std::vector<int> possible_lengths(int first) const {
    int64_t controllers = target_.clusters * target_.controllers_per_cluster;
    int64_t subclusters = target_.clusters * target_.subclusters_per_cluster;
    int64_t banks = target_.clusters * target_.banks_per_cluster;
    ContextBoundary boundary(function_, traces_, target_, first);
    std::vector<int> lengths;
    for (int length = 1; first + length <= std::ssize(nodes_); ++length) {
      const MappedNode& node = nodes_[first + length - 1];
      controllers -= node.resources.controllers;
      subclusters -= node.resources.subclusters;
      banks -= node.resources.banks();
      boundary.add(node);
      if (controllers < 0 || subclusters < 0 || banks < 0 || !boundary.can_be_fed()) break;
      if (boundary.can_be_drained()) lengths.push_back(length);
      if (lengths.empty() || length - lengths.back() >= kLookahead) break;
    }
    return lengths;
  }

  // Bisects, starting with the longest. A shorter run is nearly always easier to place, and where it is not,
  // the context is only shorter than it might have been.
  std::vector<MappedNode> longest_placement(int first, const std::vector<int>& lengths) const {
    std::vector<MappedNode> longest;
    size_t low = 0;
    size_t high = lengths.size();
    for (size_t trial = high - 1; low < high; trial = std::midpoint(low, high)) {
      if (auto placed = place_nodes(std::span(nodes_).subspan(first, lengths[trial]), target_)) {
        longest = std::move(*placed);
        low = trial + 1;
      } else {
        high = trial;
      }
    }
    ensure(!longest.empty(), describe(function_.layers[nodes_[first].layer]),
           " does not fit an empty context");
    return longest;
  }

  const Function& function_;
  const Target& target_;
  std::vector<MappedNode> nodes_;
  std::vector<ValueTrace> traces_;
};

}  // namespace

Mapping allocate(const Program& program, const Target& target) {
  Mapping mapping = {target.name, Partitioner(program, target).contexts()};
  const std::vector<std::string> faults = check_mapping(program, target, mapping);
  ensure(faults.empty(), "the allocator's mapping is wrong: ", join(faults, "; "));
  return mapping;
}

}  // namespace headrace
