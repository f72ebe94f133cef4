#include "formats/onnx/ops/window.h"

#include <algorithm>

namespace headrace {

std::vector<int64_t> spatial_attribute(const OnnxNode& n, const std::string& name, size_t axes,
                                       int64_t fallback, size_t per_axis) {
  constexpr int64_t kLargest = 1 << 20;
  std::vector<int64_t> values = n.integers(name);
  if (values.empty()) values.assign(axes * per_axis, fallback);
  const bool sound = std::ranges::all_of(
      values, [&](int64_t value) { return value >= std::min<int64_t>(fallback, 1) && value <= kLargest; });
  expect(values.size() == axes * per_axis && sound, "it has the ", name, " [", join(values, ","), "] for ",
         axes, " spatial axes");
  return values;
}

std::string_view automatic_padding(const OnnxNode& n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

std::vector<Sweep> read_sweeps(const OnnxNode& n, const Shape& image, const std::vector<int64_t>& kernel) {
  const size_t axes = kernel.size();
  expect(axes > 0 && image.rank() == axes + 2, "a window of ", axes, " axes does not suit an input of rank ",
         image.rank());
  const std::vector<int64_t> strides = spatial_attribute(n, "strides", axes, 1);
  const std::vector<int64_t> dilations = spatial_attribute(n, "dilations", axes, 1);
  const std::vector<int64_t> pads = spatial_attribute(n, "pads", axes, 0, 2);
  const std::string_view padding = automatic_padding(n);
  std::vector<Sweep> sweeps;
  for (int axis = 0; axis < axes; ++axis) {
    Sweep& sweep = sweeps.emplace_back(Sweep{strides[axis], dilations[axis]});
    if (padding == "NOTSET") {
      sweep.pad_before = pads[axis];
      sweep.pad_after = pads[axes + axis];
    } else if (padding != "VALID") {
      expect(image.dim(axis + 1).fixed || sweep.stride == 1, "its padding depends on the data");
      const int64_t length = image.dim(axis + 1).fixed ? image[axis + 1] : 1;
      const int64_t total =
          std::max<int64_t>(sweep.span(kernel[axis], ceil_div(length, sweep.stride)) - length, 0);
      sweep.pad_before = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
      sweep.pad_after = total - sweep.pad_before;
    }
  }
  return sweeps;
}

std::vector<int64_t> image_sizes(const Builder& b, ValueId image) {
  const Shape& shape = b.shape(image);
  if (shape.is_fixed()) return shape.to_vector();
  const Shape item = shape.slice(1, shape.rank());
  expect(item.is_fixed(), "only its batch may depend on the data, and its input is ", shape);
  std::vector<int64_t> sizes = item.to_vector();
  sizes.insert(sizes.begin(), -1);
  return sizes;
}

}  // namespace headrace
