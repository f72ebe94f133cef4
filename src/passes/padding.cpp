// Lets a window do the padding that an exporter wrote as a node. That spares a copy, and keeps the lowest
// float, which is what a maximum is padded with, from setting the scale of a whole tensor.
#include "passes/rules.h"

namespace headrace {
namespace {

// No activation is this low, so it is never the maximum of a window that touches the image.
constexpr double kBelowAnyActivation = -1e9;

Sweeps padded_further(Sweeps sweeps, const Pad& pad) {
  for (int axis = 0; axis < 2; ++axis) {
    sweeps[axis].pad_before += pad.before[axis + 1];
    sweeps[axis].pad_after += pad.after[axis + 1];
  }
  return sweeps;
}

bool always_touches_image(const Pool& pool) {
  for (int axis = 0; axis < 2; ++axis) {
    const Sweep& sweep = pool.sweeps[axis];
    if (sweep.dilation > 1 || sweep.pad_before >= pool.kernel[axis] || sweep.pad_after >= pool.kernel[axis])
      return false;
  }
  return true;
}

// The op with the padding as its own, if that computes the same.
std::optional<Op> with_padding(Op op, const Pad& pad) {
  if (auto* conv = op.as<Conv>(); conv != nullptr && pad.value == 0) {
    conv->sweeps = padded_further(conv->sweeps, pad);
    return op;
  }
  if (auto* pool = op.as<Pool>();
      pool != nullptr && pool->pooling == Pooling::max && pad.value <= kBelowAnyActivation) {
    pool->sweeps = padded_further(pool->sweeps, pad);
    if (always_touches_image(*pool)) return op;
  }
  return std::nullopt;
}

}  // namespace

// Conv(Pad(x)) with zeros round the image, or MaxPool(Pad(x)) with a very low number  ->  one that pads more.
std::optional<Patch> absorb_padding(const Graph& graph, const Node& node) {
  const Node* padding = node.is<Conv, Pool>() ? producer_of<Pad>(graph, node.input()) : nullptr;
  if (padding == nullptr) return std::nullopt;
  const Pad& pad = *padding->as<Pad>();
  if (pad.before[0] + pad.after[0] + pad.before[3] + pad.after[3] > 0) return std::nullopt;
  const std::optional<Op> op = with_padding(node.op, pad);
  if (!op) return std::nullopt;
  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = padding->input();
  return Patch::replace(graph, node, *op, inputs);
}

}  // namespace headrace
