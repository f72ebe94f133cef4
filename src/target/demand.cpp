#include "target/demand.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace headrace {
namespace {

// A node asks for enough subclusters to finish a frame in this many cycles, if it may have that many.
constexpr double kCycleBudget = 1 << 20;
// A layer that would need more nodes than this spills instead.
constexpr int64_t kMaxNodesPerLayer = 4096;
constexpr int64_t kBiasBits = 32;

int64_t element_bits(const Type& type) {
  if (type.is_quantized()) return type.quantization->bits;
  return is_float(type.dtype) ? 8 : 8 * size_of(type.dtype);
}

// The image rows that an op's window covers, and those that arrive for its next position.
std::optional<int64_t> window_rows(const Op& op, const Operands& in) {
  if (const auto* conv = std::get_if<Conv>(&op)) return conv->sweeps[0].span(in.shape(kWeights)[2], 2);
  if (const auto* pool = std::get_if<Pool>(&op)) return pool->sweeps[0].span(pool->kernel[0], 2);
  if (const auto* resize = std::get_if<Resize>(&op)) return resize->axes[0].taps + 1;
  return std::nullopt;
}

// The outermost axis along which the op reads an operand out of order, or more than once. All from there
// inwards must be held at once. It is the rank if the operand is read as it arrives.
int first_held_axis(const Op& op, const Shape& shape, int index, const Shape& output) {
  if (is_any<MatMul>(op) && index == 1) return shape.rank() - 2;
  if (is_any<GroupNorm>(op) && index == 0) return 1;
  if (is_any<Binary, Softmax, Expand>(op) && shape.elements() < output.elements()) return 0;
  if (const auto* gather = std::get_if<Gather>(&op); gather != nullptr && index == 0) return gather->axis;
  if (const auto* reduce = std::get_if<Reduce>(&op)) return reduce->last;
  int axis = shape.rank();
  if (const auto* transpose = std::get_if<Transpose>(&op)) {
    for (axis = 0; axis < shape.rank() && transpose->order[axis] == axis;) ++axis;
  } else if (const auto* slice = std::get_if<Slice>(&op)) {
    for (const SliceRange& range : slice->ranges) {
      if (range.step < 0) axis = std::min(axis, range.axis);
    }
  }
  return axis;
}

// How much of an operand waits in the node's line buffer.
int64_t buffered_elements(const Op& op, const Operands& in, int index, const Shape& output) {
  const Shape& shape = in.shape(index);
  if (const auto rows = window_rows(op, in); rows && index == kData) {
    return std::min(*rows, shape[1]) * shape.elements(2, 4);
  }
  // One row of channels is read while the next is written.
  const int64_t two_rows = std::min(2 * shape.channels(), shape.elements());
  return std::max(two_rows, shape.elements(first_held_axis(op, shape, index, output), shape.rank()));
}

// Whether a node that computes some of the output channels reads only the matching part of an operand.
bool follows_channels(const Op& op, int index) {
  if (const auto* conv = std::get_if<Conv>(&op)) return index != kData || conv->groups > 1;
  return is_any<Pool, Resize>(op) || (is_any<Dense, MatMul>(op) && index != kData);
}

}  // namespace

std::string obstacle(const Target& target, const Op& op, const Operands& in, const Type& output) {
  if (op_role(op) == Role::host) return cat(printable(target.name), " cannot run ", op_name(op));
  for (int index = 0; index <= in.count(); ++index) {
    const Shape& shape = index < in.count() ? in.shape(index) : output.shape;
    if (!shape.is_bounded()) return cat(printable(target.name), " needs a bound on every axis of ", shape);
  }
  return {};
}

LayerDemand::LayerDemand(const Target& target, const Op& op, const Operands& in, const Type& output)
    : target_(&target),
      channels_(output.shape.channels()),
      divisible_(is_any<Conv, Dense, MatMul, Pool, Resize>(op) && channels_ > 0),
      is_wire_(is_any<Reshape>(op)) {
  if (const auto* conv = std::get_if<Conv>(&op); conv != nullptr && conv->groups > 1) {
    buffers_.group_size = channels_ / conv->groups;
  }
  for (int index = 0; index < in.count(); ++index) hold_operand(op, in, index, output);
  if (const int64_t macs = count_macs(op, in, output); macs > 0) {
    const int64_t macs_per_channel = macs / channels_;
    const int64_t products_per_mac =
        ceil_div(element_bits(in.type(0)), 8) * ceil_div(element_bits(in.type(1)), 8);
    products_per_channel_ = static_cast<double>(macs_per_channel) * products_per_mac;
  }
  spill_what_cannot_fit();
}

void LayerDemand::hold_operand(const Op& op, const Operands& in, int index, const Type& output) {
  const Type& type = in.type(index);
  // A state stays in host memory while it is updated.
  if (type.shape.elements() == 0 || (is_any<UpdateState>(op) && index == 0)) return;

  const bool is_bias = is_any<Conv, Dense>(op) && index == kBias;
  const bool is_weight = in.is_known(index) || is_bias || (is_any<Conv, Dense>(op) && index == kWeights);
  const int64_t elements = is_weight ? type.shape.elements() : buffered_elements(op, in, index, output.shape);
  const int64_t bits = elements * (is_bias ? kBiasBits : element_bits(type));

  Footprint& footprint = is_weight ? weights_ : buffers_;
  if (divisible_ && follows_channels(op, index)) {
    footprint.bits_per_group += ceil_div(bits, channels_ / footprint.group_size);
  } else {
    footprint.shared_bits += bits;
  }
}

// Afterwards the weights and the buffers of the narrowest node each take at most half a cluster.
void LayerDemand::spill_what_cannot_fit() {
  if (fits(channels_)) return;
  const int64_t narrowest = divisible_ ? ceil_div(channels_, kMaxNodesPerLayer) : channels_;
  for (Footprint* footprint : {&weights_, &buffers_}) {
    footprint->spilled = banks(*footprint, narrowest) > target_->banks_per_cluster / 2;
  }
}

int64_t LayerDemand::banks(const Footprint& footprint, int64_t count) const {
  if (footprint.spilled) return 1;
  // The range may start at the last channel of a group.
  const int64_t groups =
      std::min(ceil_div(count - 1, footprint.group_size) + 1, channels_ / footprint.group_size);
  return ceil_div(footprint.shared_bits + groups * footprint.bits_per_group, 8 * target_->bank_bytes);
}

NodeResources LayerDemand::of(int64_t count) const {
  // A reshape passes its elements on in the order in which they came.
  if (is_wire_) return {};
  const double subclusters =
      std::ceil(products_per_channel_ * count / (kCycleBudget * target_->macs_per_subcluster));
  return {
      .controllers = 1,
      .subclusters = static_cast<int64_t>(std::clamp<double>(subclusters, 1, target_->subclusters_per_node)),
      .weight_banks = banks(weights_, count),
      .buffer_banks = banks(buffers_, count),
      .spills_weights = weights_.spilled,
      .spills_buffers = buffers_.spilled};
}

int64_t LayerDemand::widest_node() const {
  if (fits(channels_)) return channels_;
  int64_t fitting = 1;
  for (int64_t too_many = channels_; too_many - fitting > 1;) {
    const int64_t middle = std::midpoint(fitting, too_many);
    (fits(middle) ? fitting : too_many) = middle;
  }
  return fitting;
}

}  // namespace headrace
