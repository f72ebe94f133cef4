// Shortens chains of ops that only move elements, and picks the cheapest op for each move.
#include <algorithm>

#include "passes/rules.h"

namespace headrace {
namespace {

// Positions [first, end) of one axis of `whole`.
struct Run {
  ValueId whole;
  int axis;
  int64_t first;
  int64_t end;
};

std::optional<Run> sliced_run(const Graph& graph, ValueId value) {
  const Node* node = producer_of<Slice>(graph, value);
  if (node == nullptr || !graph.shape(node->input()).is_fixed()) return std::nullopt;
  const std::vector<SliceRange>& ranges = node->as<Slice>()->ranges;
  if (ranges.size() != 1 || ranges[0].step != 1) return std::nullopt;
  const auto [first, count] = ranges[0].resolve(graph.shape(node->input())[ranges[0].axis]);
  return Run{node->input(), ranges[0].axis, first, first + count};
}

// The indices of a Gather that takes a constant list of positions.
const Tensor* listed_positions(const Graph& graph, const Node* node) {
  const Tensor* indices = node != nullptr && node->is<Gather>() ? graph.constant(node->input(1)) : nullptr;
  return indices != nullptr && indices->shape().rank() == 1 ? indices : nullptr;
}

}  // namespace

std::optional<Patch> merge_reshapes(const Graph& graph, const Node& node) {
  const Node* inner = node.is<Reshape>() ? producer_of<Reshape>(graph, node.input()) : nullptr;
  if (inner == nullptr || !graph.shape(inner->input()).is_fixed()) return std::nullopt;
  // The Reshape that ends a shuffle would take the whole shuffle across the cut with it.
  if (inner->device != node.device && producer_of<Transpose>(graph, inner->input()) != nullptr)
    return std::nullopt;
  Draft draft(graph);
  return draft.replacing(node, draft.reshape(inner->input(), graph.shape(node.output()).to_vector()));
}

std::optional<Patch> merge_transposes(const Graph& graph, const Node& node) {
  const Node* inner = node.is<Transpose>() ? producer_of<Transpose>(graph, node.input()) : nullptr;
  if (inner == nullptr) return std::nullopt;
  std::vector<int> order = node.as<Transpose>()->order;
  for (int& axis : order) axis = inner->as<Transpose>()->order[axis];
  Draft draft(graph);
  return draft.replacing(node, draft.transpose(inner->input(), order));
}

// A run of a slice, of a gather, or of one part of a concatenation  ->  the same, straight from the source.
std::optional<Patch> merge_slices(const Graph& graph, const Node& node) {
  const std::optional<Run> run = node.is<Slice>() ? sliced_run(graph, node.output()) : std::nullopt;
  const Node* inner = run ? graph.producer(run->whole) : nullptr;
  if (inner == nullptr || inner->device != node.device) return std::nullopt;
  Draft draft(graph);
  if (const std::optional<Run> outer = sliced_run(graph, run->whole); outer && outer->axis == run->axis) {
    return draft.replacing(
        node, draft.slice(outer->whole, run->axis, outer->first + run->first, outer->first + run->end));
  }
  if (const Tensor* positions = listed_positions(graph, inner);
      positions != nullptr && inner->as<Gather>()->axis == run->axis) {
    return draft.replacing(node,
                           take(draft, inner->input(), run->axis,
                                positions->slice(run->first, run->end - run->first).to_vector<int64_t>()));
  }
  if (!inner->is<Concat>() || inner->as<Concat>()->axis != run->axis) return std::nullopt;
  int64_t first = 0;
  for (const ValueId part : inner->inputs) {
    const int64_t end = first + graph.shape(part)[run->axis];
    if (first <= run->first && run->end <= end && graph.shape(part).is_fixed()) {
      return draft.replacing(node, draft.slice(part, run->axis, run->first - first, run->end - first));
    }
    first = end;
  }
  return std::nullopt;
}

// Concat(x[a:b], x[b:c], ...)  ->  Concat(x[a:c], ...), so that x can be written straight into the result.
std::optional<Patch> rejoin_slices(const Graph& graph, const Node& node) {
  for (size_t index = 0; node.is<Concat>() && index + 1 < node.inputs.size(); ++index) {
    const std::optional<Run> left = sliced_run(graph, node.input(index));
    const std::optional<Run> right = sliced_run(graph, node.input(index + 1));
    const int axis = node.as<Concat>()->axis;
    if (!left || !right || left->whole != right->whole || left->axis != axis || right->axis != axis ||
        left->end != right->first)
      continue;
    Draft draft(graph);
    std::vector<ValueId> parts = node.inputs;
    parts[index] = draft.slice(left->whole, axis, left->first, right->end);
    parts.erase(parts.begin() + static_cast<int>(index) + 1);
    return draft.replacing(node, draft.concat(parts, axis));
  }
  return std::nullopt;
}

// Moving only axes of size 1 moves no element.
std::optional<Patch> transpose_to_reshape(const Graph& graph, const Node& node) {
  const Shape& shape = graph.shape(node.input());
  if (!node.is<Transpose>() || !shape.is_fixed()) return std::nullopt;
  std::vector<int> order = node.as<Transpose>()->order;
  std::erase_if(order, [&](int axis) { return shape[axis] == 1; });
  if (!std::ranges::is_sorted(order)) return std::nullopt;
  return Patch::replace(graph, node, Reshape{graph.shape(node.output()).to_vector()}, node.inputs);
}

// Reshape(Transpose(Reshape(x))) that only reorders the channels  ->  Gather. Each channel keeps its own
// scale.
std::optional<Patch> shuffle_to_gather(const Graph& graph, const Node& node) {
  const Node* transpose = node.is<Reshape>() ? graph.private_producer<Transpose>(node.input()) : nullptr;
  const Node* split = transpose == nullptr ? nullptr : producer_of<Reshape>(graph, transpose->input());
  const Shape& shape = graph.shape(node.output());
  if (split == nullptr || graph.shape(split->input()) != shape || !shape.is_fixed() || shape.rank() == 0)
    return std::nullopt;
  const Shape& blocks = graph.shape(split->output());
  const std::vector<int>& order = transpose->as<Transpose>()->order;
  int outer = 0;
  while (outer < blocks.rank() && order[outer] == outer &&
         blocks.elements(outer, blocks.rank()) > shape.channels())
    ++outer;
  if (blocks.elements(outer, blocks.rank()) != shape.channels()) return std::nullopt;

  std::vector<int64_t> sizes = blocks.to_vector();
  std::fill_n(sizes.begin(), outer, 1);
  Draft draft(graph);
  const ValueId picks = draft.reshape(
      draft.transpose(draft.reshape(integers(draft, counting(shape.channels())), sizes), order), {-1});
  return draft.replacing(node, draft.add(Gather{shape.rank() - 1}, {split->input(), picks}));
}

// Evenly spaced positions are a slice, which is often a view.
std::optional<Patch> gather_to_slice(const Graph& graph, const Node& node) {
  const Tensor* listed = listed_positions(graph, &node);
  if (listed == nullptr || listed->size() == 0 || !graph.shape(node.input()).is_fixed()) return std::nullopt;
  const std::span<const int64_t> positions = listed->values<int64_t>();
  const int axis = node.as<Gather>()->axis;
  const int64_t step = positions.size() > 1 ? positions[1] - positions[0] : 1;
  if (step <= 0 || positions.front() < 0 || positions.back() >= graph.shape(node.input())[axis] ||
      std::ranges::adjacent_find(positions, [&](int64_t a, int64_t b) { return b - a != step; }) !=
          positions.end()) {
    return std::nullopt;
  }
  Draft draft(graph);
  return draft.replacing(node,
                         draft.slice(node.input(), axis, positions.front(), positions.back() + 1, step));
}

}  // namespace headrace
