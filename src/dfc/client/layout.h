// Where a model's tensors have their channels. The vendor's tools show every tensor with them last, and ONNX
// does not say where they are, so it is read from the ops that make and use a tensor.
#pragma once

#include "formats/onnx/layer_names.h"

namespace headrace {

// A source model, with what parsing has found out about it.
struct ParsedSource {
  const SourceModel& model;
  const ImportedModel& imported;
  std::span<const SourceLayer> layers;

  // Null for a constant, or a tensor that is not computed.
  const Shape* data_shape(const std::string& tensor) const;
};

class ChannelAxes {
 public:
  explicit ChannelAxes(const ParsedSource& source);

  // Counted from the end, so -1 for a tensor with its channels last, or with none.
  int of(const std::string& tensor) const;

 private:
  std::map<std::string, int> axes_;
};

// Overrides what the ops suggest for a tensor. It is kept in the model's metadata, and so in an archive.
void state_channel_axis(SourceModel& model, const std::string& tensor, int axis);

// The axis of its input that each axis of a node's output stands for, if the two have one rank.
std::vector<int> axes_kept_by(const SourceNode& node, int rank);

// [-1, H, W, C], where the first axis of `shape` is the batch, and missing sizes are 1.
std::vector<int64_t> nhwc_sizes(const Shape& shape, int channel_axis);

}  // namespace headrace
