// What convolutions and pools share: a window that moves over any number of spatial axes.
#pragma once

#include "formats/onnx/onnx_node.h"

namespace headrace {

// An attribute with `per_axis` entries for each of `axes` spatial axes.
std::vector<int64_t> spatial_attribute(const OnnxNode& n, const std::string& name, size_t axes,
                                       int64_t fallback, size_t per_axis = 1);

// The attribute `auto_pad`.
std::string_view automatic_padding(const OnnxNode& n);

// Reads `strides`, `dilations`, `pads` and `auto_pad`. `image` is channels-last.
std::vector<Sweep> read_sweeps(const OnnxNode& n, const Shape& image, const std::vector<int64_t>& kernel);

// An image's extents, for a Reshape. Only the batch may depend on the data, and is then -1.
std::vector<int64_t> image_sizes(const Builder& b, ValueId image);

}  // namespace headrace
