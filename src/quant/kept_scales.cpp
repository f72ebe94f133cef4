#include "quant/kept_scales.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "quant/classes.h"
#include "quant/weights.h"

namespace headrace {
namespace {

// A formula that ends as a QuantizeLinear and a DequantizeLinear do: scale * clip(round(x / scale)).
struct OwnGrid {
  Quantization grid;
  Activation before;  // what gives x
};

std::optional<OwnGrid> own_grid(const Node& node) {
  const Activation* activation = final_activation(node.op, node.inputs.size());
  if (activation == nullptr) return std::nullopt;
  const std::vector<Term>& terms = activation->terms;
  int at = activation->size();
  const auto is_next = [&](Math function) {
    return at > 0 && terms[at - 1].function == function && terms[at - 1].a == at - 1;
  };
  double scale = 1;
  double shift = 0;
  for (; is_next(Math::affine); --at) {
    shift += scale * terms[at - 1].beta;
    scale *= terms[at - 1].alpha;
  }
  if (!is_next(Math::clip)) return std::nullopt;
  const Term& limits = terms[--at];
  const float steps = limits.beta - limits.alpha;
  if (!is_next(Math::round) || !(scale > 0) || std::fabs(shift) > scale / 1000 ||
      (steps != 255 && steps != 65535) || limits.alpha > 0 || limits.beta < 0)
    return std::nullopt;
  --at;

  OwnGrid own = {{Scaling::per_tensor,
                  steps == 255 ? 8 : 16,
                  0,
                  {usable_scale(scale)},
                  {static_cast<int32_t>(-limits.alpha)}}};
  const bool undoes_scale =
      is_next(Math::affine) && terms[at - 1].beta == 0 && std::fabs(terms[at - 1].alpha * scale - 1) < 1e-6;
  own.before.terms.assign(terms.begin(), terms.begin() + at - (undoes_scale ? 1 : 0));
  if (!undoes_scale) own.before = own.before.then(Math::affine, static_cast<float>(scale));
  return own;
}

// The grid of a copy, if each of its channels has only one.
std::optional<Quantization> moved_grid(const Graph& graph, const Node& node, const Grids& grids) {
  const Quantization& first = *grids.at(node.input());
  std::vector<std::optional<std::pair<float, int32_t>>> channels(graph.shape(node.output()).channels());
  for (size_t index = 0; index < node.inputs.size() && reads_integers(graph, node, index); ++index) {
    const Quantization& grid = *grids.at(node.input(index));
    const auto sources = channel_sources(graph, node, index);
    if (grid.bits != first.bits || (!sources && grid.scaling != Scaling::per_tensor)) return std::nullopt;
    for (size_t c = 0; c < channels.size(); ++c) {
      const int64_t source = sources ? (*sources)[c] : 0;
      if (source < 0) continue;
      const std::pair wanted(grid.scale(source), grid.zero_point(source));
      if (channels[c].value_or(wanted) != wanted) return std::nullopt;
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
  if (!is_uniform(moved.scales) || !is_uniform(moved.zero_points)) return moved;
  return Quantization{Scaling::per_tensor, first.bits, 0, {moved.scales[0]}, {moved.zero_points[0]}};
}

// The grids that the graph gives its values, and the nodes that can work on them as integers.
struct FoundGrids {
  Grids grids;
  std::set<NodeId> integer_nodes;

  explicit FoundGrids(const Graph& graph) {
    for (const Node* node : graph.nodes()) {
      std::optional<Quantization> grid;
      const bool reads_grids = node->device == Device::npu && has_input_grids(graph, *node);
      if (const std::optional<OwnGrid> own = own_grid(*node); own && graph.shape(node->output()).is_fixed())
        grid = own->grid;
      if (reads_grids && op_role(node->op) == Role::movement) grid = moved_grid(graph, *node, grids);
      // The host may change the layout between the model's rounding and the NPU.
      if (node->is<Reshape, Transpose>() && grids.contains(node->input()))
        grid = moved_grid(graph, *node, grids);
      if (!grid) continue;
      grids[node->output()] = std::make_shared<const Quantization>(*grid);
      if (reads_grids) integer_nodes.insert(node->id);
    }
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
    if (!found.integer_nodes.contains(node->id)) {
      edited.device = Device::host;
      continue;
    }
    if (const std::optional<OwnGrid> own = own_grid(*node))
      *final_activation(edited.op, node->inputs.size()) = own->before;
    if (node->is<Conv, Dense>()) {
      const Quantization& input = *plan.grids.at(node->input());
      plan.weights[node->id] = round_weights(graph, *node, input, bits_to_keep(graph, *node, input), {});
    } else if (node->is<Unary>() && node->as<Unary>()->activation.empty() &&
               *plan.grids.at(node->input()) == *plan.grids.at(node->output())) {
      graph.replace_uses(node->output(), node->input());
    }
  }
  graph.remove_unused();
  return plan;
}

}  // namespace headrace
