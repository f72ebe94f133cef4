#include "passes/layout.h"

#include <algorithm>
#include <numeric>

#include "passes/rules.h"

namespace headrace {
namespace {

using Order = std::vector<int>;

const Order* order_behind(const Graph& graph, ValueId value) {
  const Node* node = producer_of<Transpose>(graph, value);
  return node == nullptr ? nullptr : &node->as<Transpose>()->order;
}

// Whether a Transpose by `order`, placed after `value`, could sink to one that undoes it.
bool would_cancel(const Graph& graph, ValueId value, const Order& order) {
  constexpr size_t kReach = 64;
  const Op inverse = Transpose{inverse_order(order)};
  std::vector<ValueId> reached = {value};
  for (size_t next = 0; next < std::min(reached.size(), kReach); ++next) {
    for (const NodeId id : graph.value(reached[next]).users) {
      const Node& user = graph.node(id);
      if (user.op == inverse) return true;
      const bool passes = user.is<Unary, Binary, Concat, Slice, Pad, Gather, Reduce>() &&
                          graph.rank(user.output()) == std::ssize(order);
      if (passes) reached.push_back(user.output());
    }
  }
  return false;
}

// The op that does the same work before a Transpose by `order`, for the ops that keep the rank.
std::optional<Op> op_before(const Graph& graph, const Node& node, const Order& order) {
  const auto permuted = [&](const std::vector<int64_t>& values) {
    std::vector<int64_t> moved(values.size());
    for (size_t axis = 0; axis < values.size(); ++axis) moved[order[axis]] = values[axis];
    return moved;
  };
  if (node.is<Unary, Binary>()) return node.op;
  if (const auto* concat = node.as<Concat>()) return Concat{order[concat->axis]};
  if (const auto* pad = node.as<Pad>()) return Pad{permuted(pad->before), permuted(pad->after), pad->value};
  if (node.is<Expand>() && graph.shape(node.output()).is_fixed())
    return Expand{permuted(graph.shape(node.output()).to_vector())};
  if (node.is<Gather>() && graph.rank(node.input(1)) == 1) return Gather{order[node.as<Gather>()->axis]};
  if (!node.is<Slice>()) return std::nullopt;
  Slice slice = *node.as<Slice>();
  for (SliceRange& range : slice.ranges) range.axis = order[range.axis];
  return slice;
}

ValueId untransposed(Draft& draft, const Graph& graph, ValueId value, const Order& order) {
  Order inverse = inverse_order(order);
  const Order* own = graph.rank(value) == std::ssize(order) ? order_behind(graph, value) : nullptr;
  if (own == nullptr)
    return draft.transpose(with_rank(draft, value, static_cast<int>(order.size())), inverse);
  for (int& axis : inverse) axis = (*own)[axis];
  return draft.transpose(graph.producer(value)->input(), inverse);
}

bool is_model_input(const Graph& graph, ValueId value) {
  const Node* cast = producer_of<Cast>(graph, value);
  return cast != nullptr ? is_model_input(graph, cast->input())
                         : graph.value(value).storage == Storage::input;
}

// The order of the Transpose that the value has been through. A model's input counts as having been through
// one if the node leads to a channels-last layer, so that its layout changes at the edge and not further in.
std::optional<Order> order_to_sink(const Graph& graph, const Node& node, ValueId value) {
  if (const Order* order = order_behind(graph, value)) return *order;
  if (graph.rank(value) < 3 || !is_model_input(graph, value)) return std::nullopt;
  const Order channels_first = order_moving_axis(graph.rank(value), graph.rank(value) - 1, 1);
  return would_cancel(graph, node.output(), channels_first) ? std::optional(channels_first) : std::nullopt;
}

std::optional<Patch> sink_through_elementwise(const Graph& graph, const Node& node) {
  const Shape& shape = graph.shape(node.output());
  const std::span<const ValueId> data =
      std::span(node.inputs).first(node.is<Binary, Concat>() ? node.inputs.size() : 1);
  const auto size = [&](ValueId value) {
    return graph.shape(value).is_bounded() ? graph.shape(value).elements() : kMaxElements;
  };
  std::optional<ValueId> lead;
  Order order;
  for (const ValueId input : data) {
    if (graph.rank(input) != shape.rank() || (lead && size(input) <= size(*lead))) continue;
    if (const std::optional<Order> own = order_to_sink(graph, node, input)) {
      lead = input;
      order = *own;
    }
  }
  if (!lead) return std::nullopt;
  const std::optional<Op> op = op_before(graph, node, order);
  const auto follows_cheaply = [&](ValueId input) {
    const Order* own = order_behind(graph, input);
    return graph.constant(input) != nullptr || (own != nullptr && *own == order) ||
           2 * size(input) <= size(*lead);
  };
  if (!op || !(std::ranges::all_of(data, follows_cheaply) || would_cancel(graph, node.output(), order)))
    return std::nullopt;
  Draft draft(graph);
  std::vector<ValueId> inputs = node.inputs;
  for (size_t index = 0; index < data.size(); ++index)
    inputs[index] = untransposed(draft, graph, inputs[index], order);
  return draft.replacing(node, draft.transpose(draft.add(*op, inputs), order));
}

std::optional<Patch> sink_through_reduce(const Graph& graph, const Node& node) {
  const Order* order = node.is<Reduce>() ? order_behind(graph, node.input()) : nullptr;
  if (order == nullptr) return std::nullopt;
  const Reduce& reduce = *node.as<Reduce>();
  Order axes(order->begin() + reduce.first, order->begin() + reduce.last);
  std::ranges::sort(axes);
  Draft draft(graph);
  return draft.replacing(
      node,
      draft.transpose(reduced(draft, reduce.reduction, graph.producer(node.input())->input(), axes), *order));
}

// A 1x1 convolution does not mind where its pixels are. It goes first if that leaves less to move.
std::optional<Patch> sink_through_pointwise(const Graph& graph, const Node& node) {
  const Order* order =
      node.is<Conv>() && node.inputs.size() == kAddend ? order_behind(graph, node.input()) : nullptr;
  if (order == nullptr || order->back() != 3 || node.as<Conv>()->sweeps != Sweeps{}) return std::nullopt;
  const Shape& filter = graph.shape(node.input(kWeights));
  if (filter.elements(2, 4) != 1 || filter[0] >= filter[1]) return std::nullopt;
  Draft draft(graph);
  const ValueId source = graph.producer(node.input())->input();
  return draft.replacing(
      node, draft.transpose(draft.add(node.op, {source, node.input(kWeights), node.input(kBias)}), *order));
}

// A piece of an axis that a reshape neither splits nor joins to anything.
struct Factor {
  int64_t size;
  int from_axis;
  int to_axis;
};

// Nothing if the reshape mixes axes in a way that has no such pieces, as [2,3] to [3,2] does.
std::optional<std::vector<Factor>> common_factors(const Shape& from, const Shape& to) {
  std::vector<Factor> factors;
  int64_t wanted = 1;
  int to_axis = -1;
  for (int from_axis = 0; from_axis < from.rank(); ++from_axis) {
    for (int64_t left = from[from_axis]; left > 1;) {
      while (wanted == 1) wanted = to[++to_axis];
      const int64_t size = std::min(left, wanted);
      if (std::max(left, wanted) % size != 0) return std::nullopt;
      factors.push_back({size, from_axis, to_axis});
      left /= size;
      wanted /= size;
    }
  }
  return factors;
}

// The factors' indices, in the order that they have where each axis on one side is moved to `place[axis]`.
Order factors_by(const std::vector<Factor>& factors, int Factor::* side, const Order& place) {
  Order indices(factors.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::sort(indices, {}, [&](int index) { return std::pair(place[factors[index].*side], index); });
  return indices;
}

// The result's axes in the order that their factors have in memory. One of size 1 stays beside its neighbour.
Order axes_in_memory(const Shape& shape, const std::vector<Factor>& stored) {
  Order axes;
  for (const Factor& factor : stored) {
    if (std::ranges::count(axes, factor.to_axis) == 0) axes.push_back(factor.to_axis);
  }
  const int first = axes.empty() ? shape.rank() : std::ranges::min(axes);
  const int last = axes.empty() ? shape.rank() : std::ranges::max(axes);
  for (int axis = last + 1; axis < shape.rank(); ++axis)
    axes.insert(std::ranges::find(axes, axis - 1) + 1, axis);
  for (int axis = last - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) axes.insert(axis < first ? axes.begin() : std::ranges::find(axes, axis + 1), axis);
  }
  return axes;
}

// Reshape(Transpose(x))  ->  Transpose(Reshape(x)), if the axes that it joins are neighbours in x too.
// If not, as in a channel shuffle, they are first brought together, which pays where the rest then cancels.
std::optional<Patch> sink_through_reshape(const Graph& graph, const Node& node) {
  const Order* order = node.is<Reshape>() ? order_behind(graph, node.input()) : nullptr;
  const Shape& shape = graph.shape(node.output());
  if (order == nullptr || !graph.shape(node.input()).is_fixed() || shape.elements() == 0) return std::nullopt;
  auto factors = common_factors(graph.shape(node.input()), shape);
  if (!factors || factors->size() >= kMaxRank) return std::nullopt;

  const Order stored = factors_by(*factors, &Factor::from_axis, *order);  // in memory's order
  std::vector<Factor> in_memory;
  std::vector<int64_t> factor_sizes;
  for (const int index : stored) factor_sizes.push_back(in_memory.emplace_back((*factors)[index]).size);

  const Order axes = axes_in_memory(shape, in_memory);
  const Order place = inverse_order(stored);
  Order regrouping;
  std::vector<int64_t> sizes;
  for (const int axis : axes) {
    sizes.push_back(shape[axis]);
    for (size_t index = 0; index < factors->size(); ++index) {
      if ((*factors)[index].to_axis == axis) regrouping.push_back(place[index]);
    }
  }
  Draft draft(graph);
  ValueId source = graph.producer(node.input())->input();
  if (!std::ranges::is_sorted(regrouping)) {
    if (!would_cancel(graph, node.output(), inverse_order(axes))) return std::nullopt;
    source = draft.transpose(draft.reshape(source, factor_sizes), regrouping);
  }
  return draft.replacing(node, draft.transpose(draft.reshape(source, sizes), inverse_order(axes)));
}

// The same Transpose in as few axes as it can have: those that stay neighbours are joined.
ValueId transposed_in_runs(Builder& b, ValueId value, const std::vector<int64_t>& sizes, const Order& order) {
  const Order place = inverse_order(order);
  std::vector<int64_t> run_sizes;
  Order run_starting_at(sizes.size(), -1);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (axis == 0 || place[axis] != place[axis - 1] + 1) {
      run_starting_at[axis] = static_cast<int>(run_sizes.size());
      run_sizes.push_back(1);
    }
    run_sizes.back() *= sizes[axis];
  }
  Order runs;
  for (const int axis : order) {
    if (run_starting_at[axis] >= 0) runs.push_back(run_starting_at[axis]);
  }
  return b.transpose(b.reshape(value, run_sizes), runs);
}

}  // namespace

// Transpose(Reshape(Transpose(x)))  ->  one Transpose of the pieces that the Reshape leaves whole.
std::optional<Patch> merge_transposes_across_reshape(const Graph& graph, const Node& node) {
  const Node* reshape = node.is<Transpose>() ? fusible_producer(graph, node) : nullptr;
  const Node* first =
      reshape != nullptr && reshape->is<Reshape>() ? fusible_producer(graph, *reshape) : nullptr;
  const Shape& shape = graph.shape(node.output());
  if (first == nullptr || !first->is<Transpose>() || !graph.shape(first->output()).is_fixed() ||
      shape.elements() < 2)
    return std::nullopt;
  const auto factors = common_factors(graph.shape(first->output()), graph.shape(reshape->output()));
  if (!factors || factors->size() >= kMaxRank) return std::nullopt;

  const Order stored = factors_by(*factors, &Factor::from_axis, first->as<Transpose>()->order);
  const Order place = inverse_order(stored);
  std::vector<int64_t> sizes = {1};  // with a batch in front
  Order order = {0};
  for (const int index : stored) sizes.push_back((*factors)[index].size);
  for (const int index : factors_by(*factors, &Factor::to_axis, inverse_order(node.as<Transpose>()->order)))
    order.push_back(place[index] + 1);
  Draft draft(graph);
  return draft.replacing(
      node, draft.reshape(transposed_in_runs(draft, first->input(), sizes, order), shape.to_vector()));
}

void sink_transposes(Graph& graph) {
  for (const Node* node : graph.nodes()) {
    for (const Rewrite rule : {merge_transposes, sink_through_elementwise, sink_through_reduce,
                               sink_through_pointwise, sink_through_reshape, absorb_operand_transpose}) {
      if (node->removed) break;
      if (const std::optional<Patch> patch = rule(graph, *node)) patch->apply_to(graph);
    }
  }
}

}  // namespace headrace
