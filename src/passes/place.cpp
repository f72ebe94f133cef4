#include "passes/place.h"

#include <algorithm>
#include <cmath>

namespace headrace {
namespace {

// An integer average sums 16-bit values in 32 bits.
constexpr int64_t kMostAveragedTaps = 32768;

bool has_reproducible_math(const Node& node) {
  const Activation* activation = final_activation(node.op, node.inputs.size());
  return (activation == nullptr || activation->is_reproducible()) &&
         (!node.is<Binary>() || is_reproducible(node.as<Binary>()->function));
}

// Models mark what is invalid with infinity or the largest float, beside which no scale keeps any other
// value.
bool holds_sentinel(const Tensor* constant) {
  constexpr float kSentinel = 1e30F;
  return constant != nullptr && std::ranges::any_of(constant->to_vector<float>(), [](float value) {
           return !(std::fabs(value) < kSentinel);
         });
}

bool can_run_in_integers(const Graph& graph, const Node& node) {
  const auto is_constant = [&](ValueId value) { return graph.constant(value) != nullptr; };
  const auto is_sized = [&](ValueId value) {
    return graph.shape(value).is_fixed() && graph.shape(value).elements() > 0;
  };
  if (op_role(node.op) == Role::host || graph.dtype(node.output()) != DType::float32 ||
      !has_reproducible_math(node) || !is_sized(node.output()) ||
      !std::ranges::all_of(node.inputs, is_sized) || std::ranges::all_of(node.inputs, is_constant)) {
    return false;
  }
  if (node.is<Conv, Dense, LayerNorm, GroupNorm>()) {
    const Shape& weights = graph.shape(node.input(kWeights));
    return is_constant(node.input(kWeights)) && is_constant(node.input(kBias)) &&
           weights.elements(1, weights.rank()) <= kMaxIntegerDepth;
  }
  if (node.is<Binary, Concat>())
    return std::ranges::none_of(node.inputs,
                                [&](ValueId input) { return holds_sentinel(graph.constant(input)); });
  if (const auto* pool = node.as<Pool>())
    return pool->pooling == Pooling::max || pool->kernel[0] * pool->kernel[1] <= kMostAveragedTaps;
  if (const auto* pad = node.as<Pad>()) return std::isfinite(pad->value);
  if (node.is<MatMul>()) return graph.shape(node.input())[-1] <= kMaxIntegerDepth;
  return !node.is<Gather>() || is_constant(node.input(1));
}

class HostPlacement {
 public:
  explicit HostPlacement(Graph& graph) : graph_(graph), nodes_(graph.nodes()) {}

  void run() {
    for (const Node* node : nodes_) {
      if (!can_run_in_integers(graph_, *node)) demote(*node);
    }
    demote_masks_and_coordinates();
    demote_light_islands();
    // A change of layout next to the host is done there.
    for (const Node* node : nodes_) {
      if (node->is<Reshape, Transpose>() && !is_on_npu(graph_.producer(node->input()))) demote(*node);
    }
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      if ((*node)->is<Reshape, Transpose>() && !has_npu_user(**node) && !is_part_of_shuffle(**node))
        demote(**node);
    }
  }

 private:
  static bool is_on_npu(const Node* node) { return node != nullptr && node->device == Device::npu; }
  void demote(const Node& node) { graph_.annotate(node.id).device = Device::host; }

  bool has_npu_user(const Node& node) const {
    return std::ranges::any_of(graph_.value(node.output()).users,
                               [this](NodeId user) { return is_on_npu(&graph_.node(user)); });
  }

  bool is_part_of_shuffle(const Node& node) const {
    const Node* before = graph_.producer(node.input());
    return node.is<Reshape>() && graph_.rank(node.output()) == 4 && before != nullptr &&
           before->is<Transpose>() && graph_.rank(node.input()) > 4;
  }

  bool only_tests(const Node& node) const {
    const Node* user = node.is<Reduce>() ? graph_.sole_user(node.output()) : nullptr;
    return user != nullptr && user->is<Compare>();
  }

  // A mask holds numbers like -10³⁸, and a place to sample at needs more than 256 steps. Their readers take
  // both in float.
  void demote_masks_and_coordinates() {
    IdMap<NodeId, bool> is_for_float(graph_);
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      const ValueId output = (*node)->output();
      const auto wants_float = [&](NodeId id) {
        return is_for_float[id] ||
               (graph_.node(id).is<Softmax, GridSample, RoiAlign>() && graph_.node(id).input(0) != output);
      };
      std::vector<NodeId> users = graph_.value(output).users;
      std::erase_if(users, [this](NodeId id) { return only_tests(graph_.node(id)); });
      is_for_float[(*node)->id] =
          !(*node)->is<Conv, Dense, MatMul>() && !users.empty() && std::ranges::all_of(users, wants_float);
      if (is_for_float[(*node)->id]) demote(**node);
    }
  }

  // A few element-wise nodes between host layers are not worth the roundings at both ends.
  void demote_light_islands() {
    IdMap<NodeId, bool> joined(graph_);
    std::vector<const Node*> pending;
    std::ranges::copy_if(nodes_, std::back_inserter(pending),
                         [](const Node* node) { return is_on_npu(node) && node->is<Conv, Dense, MatMul>(); });
    if (pending.empty()) return;
    while (!pending.empty()) {
      const Node* node = pending.back();
      pending.pop_back();
      if (!is_on_npu(node) || joined[node->id]) continue;
      joined[node->id] = true;
      for (const ValueId input : node->inputs) pending.push_back(graph_.producer(input));
      for (const NodeId user : graph_.value(node->output()).users) pending.push_back(&graph_.node(user));
    }
    for (const Node* node : nodes_) {
      if (!joined[node->id] && !node->is<Softmax, LayerNorm, GroupNorm>()) demote(*node);
    }
  }

  Graph& graph_;
  std::vector<const Node*> nodes_;
};

}  // namespace

void place_on_host(Graph& graph) { HostPlacement(graph).run(); }

}  // namespace headrace
