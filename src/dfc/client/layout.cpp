#include "dfc/client/layout.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "dfc/surgery/attributes.h"

namespace headrace {
namespace {

std::string channel_axis_key(const std::string& tensor) { return cat("channel axis of ", tensor); }

// The axis that an op takes as the channels of a tensor of this rank, if it cares.
std::optional<int> axis_demanded_by(const SourceNode& node, int rank) {
  static const std::set<std::string_view> kFirst = {
      "Conv",         "ConvTranspose", "ConvInteger",       "QLinearConv",        "MaxPool",
      "AveragePool",  "GlobalMaxPool", "GlobalAveragePool", "BatchNormalization", "InstanceNormalization",
      "DepthToSpace", "SpaceToDepth"};
  if (kFirst.contains(node.op)) return 1;
  return node.op == "MatMul" || node.op == "LayerNormalization" ? std::optional(rank - 1) : std::nullopt;
}

std::optional<int> stated_channel_axis(const SourceModel& model, const std::string& tensor, int rank) {
  const auto stated = model.metadata.find(channel_axis_key(tensor));
  for (int axis = 1; stated != model.metadata.end() && axis < rank; ++axis) {
    if (stated->second == cat(axis)) return axis;
  }
  return std::nullopt;
}

// Follows an input through its first readers, up to one that cares.
int channels_of_input(const ParsedSource& source, const std::string& input, const Shape& shape) {
  const int rank = shape.rank();
  if (const std::optional<int> axis = stated_channel_axis(source.model, input, rank)) return *axis;
  std::vector<int> axes = axes_kept_by({}, rank);
  std::string tensor = input;
  for (const SourceNode& node : source.model.graph.nodes) {
    const Shape* result = node.outputs.empty() ? nullptr : source.data_shape(node.outputs[0]);
    if (result == nullptr || std::ranges::count(node.inputs, tensor) == 0) continue;
    if (const std::optional<int> axis = axis_demanded_by(node, rank)) return axes[*axis];
    if (result->rank() != rank || node.op == "Reshape") break;
    std::vector<int> kept = axes_kept_by(node, rank);
    for (int& axis : kept) axis = axes[axis];
    axes = std::move(kept);
    tensor = node.outputs[0];
  }
  return rank == 4 && shape[1] <= shape[3] ? 1 : rank - 1;
}

}  // namespace

std::vector<int> axes_kept_by(const SourceNode& node, int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (node.op != "Transpose") return axes;
  const std::vector<int64_t> order =
      attribute_or(node, "perm", std::vector<int64_t>(axes.rbegin(), axes.rend()));
  std::ranges::transform(order, axes.begin(), [rank](int64_t axis) { return (axis + rank) % rank; });
  return axes;
}

const Shape* ParsedSource::data_shape(const std::string& tensor) const {
  const auto facts = imported.tensors.find(tensor);
  return facts == imported.tensors.end() || facts->second.constant.has_value() ? nullptr
                                                                               : &facts->second.type.shape;
}

ChannelAxes::ChannelAxes(const ParsedSource& source) {
  const auto rank_of = [&](const std::string& tensor) {
    const Shape* shape = source.data_shape(tensor);
    return shape == nullptr ? 0 : shape->rank();
  };
  for (const GraphPort& port : source.imported.graph.inputs()) {
    if (const int rank = rank_of(port.name); rank > 2)
      axes_[port.name] = channels_of_input(source, port.name, *source.data_shape(port.name)) - rank;
  }
  for (const SourceNode& node : source.model.graph.nodes) {
    if (node.inputs.empty()) continue;
    const std::string& input = *std::ranges::max_element(node.inputs, {}, rank_of);
    for (const std::string& output : node.outputs) {
      const int rank = rank_of(output);
      if (rank <= 2) continue;
      // A change of rank leaves the channels on their side, and a vector becomes an image as ONNX has them.
      int axis = of(input) != -1 || (rank_of(input) <= 2 && rank == 4) ? 1 : rank - 1;
      if (rank_of(input) == rank) {
        const std::vector<int> kept = axes_kept_by(node, rank);
        axis = static_cast<int>(std::ranges::find(kept, rank + of(input)) - kept.begin());
      }
      axis = axis_demanded_by(node, rank).value_or(axis);
      axis = stated_channel_axis(source.model, output, rank).value_or(axis);
      axes_.emplace(output, axis == 0 ? -1 : axis - rank);
    }
  }
}

int ChannelAxes::of(const std::string& tensor) const {
  const auto found = axes_.find(tensor);
  return found == axes_.end() ? -1 : found->second;
}

void state_channel_axis(SourceModel& model, const std::string& tensor, int axis) {
  model.metadata[channel_axis_key(tensor)] = cat(axis);
}

std::vector<int64_t> nhwc_sizes(const Shape& shape, int channel_axis) {
  std::vector<int64_t> sizes;
  for (int axis = shape.rank() > 1 ? 1 : 0; axis < shape.rank(); ++axis)
    sizes.push_back(shape.dim(axis).fixed ? shape[axis] : -1);
  while (sizes.size() < 3) sizes.insert(sizes.begin(), 1);
  if (-channel_axis <= std::ssize(sizes))
    std::rotate(sizes.end() + channel_axis, sizes.end() + channel_axis + 1, sizes.end());
  sizes.insert(sizes.begin(), -1);
  return sizes;
}

}  // namespace headrace
