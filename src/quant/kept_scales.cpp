#include "quant/kept_scales.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "quant/classes.h"
#include "quant/weights.h"

namespace headrace {
namespace {

using SharedGrid = std::shared_ptr<const Quantization>;

// The grid whose codes, counted from its zero point, are what `limits` lets through.
SharedGrid grid_within(const Term& limits, double scale) {
  const float steps = limits.beta - limits.alpha;
  if (!(scale > 0) || (steps != 255 && steps != 65535) || limits.alpha > 0 || limits.beta < 0 ||
      limits.alpha != std::floor(limits.alpha))
    return nullptr;
  return std::make_shared<const Quantization>(Quantization{Scaling::per_tensor,
                                                           steps == 255 ? 8 : 16,
                                                           0,
                                                           {usable_scale(scale)},
                                                           {static_cast<int32_t>(-limits.alpha)}});
}

// A scale that was worked out from its reciprocal may be off in its last bit.
bool is_same_grid(const SharedGrid& a, const SharedGrid& b) {
  const auto is_close = [](float x, float y) { return std::fabs(x / y - 1) < 1e-6F; };
  return a != nullptr && b != nullptr && a->bits == b->bits && a->zero_points == b->zero_points &&
         std::ranges::equal(a->scales, b->scales, is_close);
}

// A formula that ends as a QuantizeLinear and a DequantizeLinear do: scale * clip(round(x / scale)).
struct FinalRounding {
  SharedGrid grid;    // null if it does not
  Activation before;  // what gives x
};

FinalRounding final_rounding(const Activation& formula) {
  const std::vector<Term>& terms = formula.terms;
  int at = formula.size();
  const auto is_next = [&](Math function) {
    return at > 0 && terms[at - 1].function == function && terms[at - 1].a == at - 1;
  };
  double scale = 1;
  double shift = 0;
  for (; is_next(Math::affine); --at) {
    shift += scale * terms[at - 1].beta;
    scale *= terms[at - 1].alpha;
  }
  if (!is_next(Math::clip)) return {};
  FinalRounding found = {grid_within(terms[--at], scale)};
  if (found.grid == nullptr || !is_next(Math::round) || std::fabs(shift) > scale / 1000) return {};
  --at;

  const bool undoes_scale =
      is_next(Math::affine) && terms[at - 1].beta == 0 && std::fabs(terms[at - 1].alpha * scale - 1) < 1e-6;
  found.before.terms.assign(terms.begin(), terms.begin() + at - (undoes_scale ? 1 : 0));
  if (!undoes_scale) found.before = found.before.then(Math::affine, static_cast<float>(scale));
  // Models round again after each move, and the passes bring those roundings together.
  const FinalRounding earlier = final_rounding(found.before);
  return is_same_grid(earlier.grid, found.grid) ? earlier : found;
}

FinalRounding final_rounding(const Node& node) {
  const Activation* activation = final_activation(node.op, node.inputs.size());
  return activation == nullptr ? FinalRounding() : final_rounding(*activation);
}

// The grid that a formula rounds its input to before it does anything else, or null.
SharedGrid first_rounding(const Activation& formula) {
  constexpr std::array kSteps = {Math::affine, Math::round, Math::clip};
  if (const FinalRounding whole = final_rounding(formula); whole.grid != nullptr && whole.before.empty())
    return whole.grid;
  if (formula.size() < std::ssize(kSteps) || formula.terms[0].beta != 0) return nullptr;
  for (int at = 0; at < formula.size(); ++at) {
    const Term& term = formula.terms[at];
    const int earliest = takes_two(term.function) ? std::min(term.a, term.b) : term.a;
    if (at < std::ssize(kSteps) ? term.function != kSteps[at] || earliest != at
                                : earliest < std::ssize(kSteps))
      return nullptr;
  }
  return grid_within(formula.terms[2], 1.0 / formula.terms[0].alpha);
}

// The values that every reader rounds to one grid, at once or after moves. Rounding them early changes
// nothing.
Grids awaited_grids(const Graph& graph) {
  Grids awaited;
  const std::vector<const Node*> nodes = graph.nodes();
  const auto wanted_by = [&](NodeId id) -> SharedGrid {
    const Node& user = graph.node(id);
    if (user.is<Unary>()) return first_rounding(user.as<Unary>()->activation);
    const auto later = awaited.find(user.output());
    return op_role(user.op) == Role::movement && later != awaited.end() ? later->second : nullptr;
  };
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const ValueId value = (*node)->output();
    const std::vector<NodeId>& users = graph.value(value).users;
    if (users.empty() || graph.is_output(value) || graph.dtype(value) != DType::float32) continue;
    const SharedGrid grid = wanted_by(users[0]);
    if (std::ranges::all_of(users, [&](NodeId user) { return is_same_grid(wanted_by(user), grid); }))
      awaited[value] = grid;
  }
  return awaited;
}

bool has_code_for(const Quantization& grid, double value) {
  for (int64_t c = 0; c < std::ssize(grid.scales); ++c) {
    const double code = value / grid.scale(c) + grid.zero_point(c);
    if (!(std::fabs(code - std::clamp<double>(std::round(code), 0, grid.highest())) < 1e-3)) return false;
  }
  return true;
}

// The grid of a copy, or null unless each of its channels has only one.
SharedGrid moved_grid(const Graph& graph, const Node& node, const Grids& grids) {
  const Quantization& first = *grids.at(node.input());
  if (node.is<Pad>() && !has_code_for(first, node.as<Pad>()->value)) return nullptr;
  std::vector<std::optional<std::pair<float, int32_t>>> channels(graph.shape(node.output()).channels());
  for (size_t index = 0; index < node.inputs.size() && reads_integers(graph, node, index); ++index) {
    const Quantization& grid = *grids.at(node.input(index));
    const auto sources = channel_sources(graph, node, index);
    if (grid.bits != first.bits || (!sources && grid.scaling != Scaling::per_tensor)) return nullptr;
    for (size_t c = 0; c < channels.size(); ++c) {
      const int64_t source = sources ? (*sources)[c] : 0;
      if (source < 0) continue;
      const std::pair wanted(grid.scale(source), grid.zero_point(source));
      if (channels[c].value_or(wanted) != wanted) return nullptr;
      channels[c] = wanted;
    }
  }
  Quantization moved = {Scaling::per_channel, first.bits};
  for (const auto& channel : channels) {
    moved.scales.push_back(channel ? channel->first : first.scale(0));
    moved.zero_points.push_back(channel ? channel->second : first.zero_point(0));
  }
  const auto is_uniform = [](const auto& items) {
    return std::ranges::count(items, items[0]) == std::ssize(items);
  };
  if (is_uniform(moved.scales) && is_uniform(moved.zero_points))
    moved = {Scaling::per_tensor, first.bits, 0, {moved.scales[0]}, {moved.zero_points[0]}};
  return std::make_shared<const Quantization>(std::move(moved));
}

// The grids that the graph gives its values, and the nodes that can work on them as integers.
struct FoundGrids {
  Grids grids;
  std::set<NodeId> integer_nodes;

  explicit FoundGrids(const Graph& graph) {
    const Grids awaited = awaited_grids(graph);
    for (const Node* node : graph.nodes()) {
      const Shape& shape = graph.shape(node->output());
      if (!shape.is_fixed() || shape.elements() == 0) continue;
      const bool moves = op_role(node->op) == Role::movement;
      const bool reads_grids = has_input_grids(graph, *node);
      // A change of layout next to the host is done there.
      const bool follows_host = node->is<Reshape, Transpose>() && !is_integer(graph.producer(node->input()));
      const bool is_on_npu = reads_grids && node->device == Device::npu && !follows_host;
      SharedGrid grid = moves && reads_grids ? moved_grid(graph, *node, grids) : final_rounding(*node).grid;
      if (grid == nullptr && is_on_npu && !moves && awaited.contains(node->output()))
        grid = awaited.at(node->output());
      if (grid != nullptr) grids[node->output()] = grid;
      // A sum that the model leaves unrounded is still made of integers.
      if (is_on_npu && (grid != nullptr || node->is<Conv, Dense>())) integer_nodes.insert(node->id);
    }
  }

  bool is_integer(const Node* node) const { return node != nullptr && integer_nodes.contains(node->id); }

  // Whether nothing reads the value until it has been quantized for the NPU.
  bool goes_only_to_npu(const Graph& graph, ValueId value) const {
    return !graph.is_output(value) && std::ranges::all_of(graph.value(value).users, [&](NodeId id) {
      const Node& user = graph.node(id);
      if (user.is<Reshape, Transpose>() && !is_integer(&user))
        return grids.contains(user.output()) && goes_only_to_npu(graph, user.output());
      return is_integer(&user) && user.is<Conv, Dense>();
    });
  }

  bool has_input_grids(const Graph& graph, const Node& node) const {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (!reads_integers(graph, node, index)) continue;
      const auto found = grids.find(node.input(index));
      if (found == grids.end() || (node.is<MatMul>() && found->second->scaling != Scaling::per_tensor))
        return false;
    }
    return true;
  }
};

// Weights with a zero point of their own, or with the code -128, need more than our symmetric 8 bits.
int bits_to_keep(const Graph& graph, const Node& node, const Quantization& input) {
  const LayerWeights weights(graph, node);
  for (int64_t output = 0; output < weights.outputs(); ++output) {
    if (!lattice_step(weights.folded_row(output, input), 127)) return 16;
  }
  return 8;
}

// Drops a rounding that is done elsewhere, and leaves its ONNX nodes to `heir`.
void bypass(Graph& graph, const Node& node, const Node* heir) {
  if (heir != nullptr) merge_origins(graph.annotate(heir->id).origins, node.origins);
  graph.replace_uses(node.output(), node.input());
}

}  // namespace

bool is_already_quantized(const Graph& graph) {
  const FoundGrids found(graph);
  int64_t balance = 0;
  for (const Node* node : graph.nodes()) {
    if (node->device == Device::npu)
      balance += (macs_of(graph, *node) + 1) * (found.integer_nodes.contains(node->id) ? 1 : -1);
  }
  return balance > 0;
}

Plan keep_own_scales(Graph& graph) {
  const FoundGrids found(graph);
  Plan plan = {found.grids};
  for (const Node* node : graph.nodes()) {
    Node& edited = graph.annotate(node->id);
    const FinalRounding rounding = final_rounding(*node);
    if (!found.is_integer(node)) {
      edited.device = Device::host;
      const bool only_rounds = node->is<Unary>() && rounding.grid != nullptr && rounding.before.empty();
      const Node* layout = only_rounds ? graph.sole_user(node->output()) : nullptr;
      if (layout != nullptr && layout->is<Transpose>() && found.goes_only_to_npu(graph, node->output()))
        bypass(graph, *node, layout);
      continue;
    }
    if (rounding.grid != nullptr) *final_activation(edited.op, node->inputs.size()) = rounding.before;
    if (node->is<Conv, Dense>()) {
      const Quantization& input = *plan.grids.at(node->input());
      plan.weights[node->id] = round_weights(graph, *node, input, bits_to_keep(graph, *node, input), {});
    } else if (node->is<Unary>() && node->as<Unary>()->activation.empty() &&
               *plan.grids.at(node->input()) == *plan.grids.at(node->output())) {
      bypass(graph, *node, graph.producer(node->input()));
    }
  }
  graph.remove_unused();
  return plan;
}

}  // namespace headrace
