// Every convolution becomes the IR's one kind: two-dimensional and channels-last.
#include "formats/onnx/ops/convolution.h"

#include <algorithm>

#include "formats/onnx/operators.h"
#include "formats/onnx/ops/window.h"
#include "ir/algebra.h"
#include "ops/tables.h"

namespace headrace {
namespace {

// `image` is channels-last, and `weights` are [outputs, inputs of a group, kernel...].
ValueId convolve(Builder& b, ValueId image, ValueId weights, ValueId bias, std::span<const Sweep> sweeps,
                 int64_t groups) {
  if (sweeps.size() == 1) {
    const Conv conv = {{Sweep{}, sweeps[0]}, groups};
    return squeezed(b, b.add(conv, {unsqueezed(b, image, {1}), unsqueezed(b, weights, {2}), bias}), {1});
  }
  if (sweeps.size() == 2) return b.add(Conv{{sweeps[0], sweeps[1]}, groups}, {image, weights, bias});

  // A sum over the taps of the outermost axis, with that axis in the batch.
  const Sweep& outer = sweeps[0];
  const int64_t taps = b.shape(weights)[2];
  std::vector<int64_t> sizes = fixed_sizes(b, image);
  const Shape front = {sizes[0], outer.output(sizes[1], taps).size};
  sizes.erase(sizes.begin());
  sizes[0] = front.elements();
  image = padded(b, image, 1, outer.pad_before, outer.pad_after);
  std::optional<ValueId> sum;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t first = tap * outer.dilation;
    const ValueId planes =
        b.reshape(b.slice(image, 1, first, first + outer.span(1, front[1]), outer.stride), sizes);
    const ValueId kernel = squeezed(b, b.slice(weights, 2, tap, tap + 1), {2});
    const ValueId part =
        convolve(b, planes, kernel, sum ? filled(b, b.shape(bias), 0) : bias, sweeps.subspan(1), groups);
    sum = sum ? plus(b, part, *sum) : part;
  }
  return b.reshape(*sum, front.followed_by(b.shape(*sum).slice(1, b.rank(*sum))).to_vector());
}

std::vector<int64_t> kernel_of(const OnnxNode& n, ValueId weights) {
  const std::vector<int64_t> sizes = fixed_sizes(n, weights);
  expect(sizes.size() > 2 && n.shape(weights).elements() > 0, "its weights have the shape ",
         n.shape(weights));
  return {sizes.begin() + 2, sizes.end()};
}

Results import_conv(OnnxNode& n) {
  const ValueId weights =
      size_of(n.dtype(n.stored(1))) == 2 && n.constant(n.stored(1)) != nullptr ? n.stored(1) : n.input(1);
  return onnx_convolution(n, n.input(), weights, n.has_input(2) ? std::optional(n.input(2)) : std::nullopt);
}

// One axis of a transposed convolution, seen as `stride` ordinary ones whose outputs interleave.
// Input i and weight j add to position i * stride + j * dilation, and the output is a range of those
// positions.
struct Interleaving {
  int64_t stride;
  int64_t taps;                // of each ordinary convolution
  std::vector<int64_t> picks;  // [phase][tap]: a weight, or one past the last for none
  Sweep sweep;
  int64_t first = 0;  // of the interleaved positions
  int64_t length;

  Interleaving(int64_t input, int64_t kernel, const Sweep& given, int64_t start, int64_t outputs)
      : stride(given.stride),
        taps((kernel - 1) * given.dilation / stride + 1),
        picks(table_length(Shape{stride, taps}.elements()), kernel),
        length(outputs) {
    for (int64_t j = 0; j < kernel; ++j)
      picks[j * given.dilation % stride * taps + taps - 1 - j * given.dilation / stride] = j;
    const int64_t skipped = start >= 0 ? std::min(start / stride, taps - 1) : -ceil_div(-start, stride);
    first = start - skipped * stride;
    sweep.pad_before = taps - 1 - skipped;
    sweep.pad_after = std::max<int64_t>(ceil_div(first + length, stride) + skipped - input, 0);
  }
};

std::vector<Interleaving> read_interleavings(const OnnxNode& n, ValueId input,
                                             const std::vector<int64_t>& kernel) {
  const std::vector<int64_t> image = image_sizes(n, input);
  const std::vector<Sweep> sweeps = read_sweeps(n, n.shape(input), kernel);
  const std::vector<int64_t> extra = spatial_attribute(n, "output_padding", kernel.size(), 0);
  const std::vector<int64_t> wanted = n.integers("output_shape");
  const std::string_view padding = automatic_padding(n);
  expect(wanted.empty() || wanted.size() >= kernel.size(), "its output_shape is too short");
  std::vector<Interleaving> axes;
  for (int axis = 0; axis < std::ssize(kernel); ++axis) {
    const Sweep& sweep = sweeps[axis];
    const int64_t full = sweep.span(kernel[axis], image[axis + 1]) + extra[axis];
    int64_t start = sweep.pad_before;
    int64_t length = full - sweep.pad_before - sweep.pad_after;
    if (!wanted.empty() || padding.starts_with("SAME")) {
      length = wanted.empty() ? image[axis + 1] * sweep.stride : wanted[wanted.size() - kernel.size() + axis];
      const int64_t total = std::max<int64_t>(full - Shape{length}[0], 0);
      start = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    expect(length > 0, "its output would be empty");
    axes.emplace_back(image[axis + 1], kernel[axis], sweep, start, length);
  }
  return axes;
}

// From [inputs, outputs of a group, kernel...] to [(group, phases..., output), inputs of a group, taps...].
ValueId interleaved_weights(Builder& b, ValueId weights, const std::vector<Interleaving>& axes,
                            int64_t groups) {
  const Shape given = b.shape(weights);
  std::vector<int64_t> split = {groups, given[0] / groups, given[1]};
  std::vector<int64_t> merged = {-1, given[0] / groups};
  std::vector<int> order = {0};
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    weights = take(b, padded(b, weights, axis + 2, 0, 1), axis + 2, axes[axis].picks);
    split.insert(split.end(), {axes[axis].stride, axes[axis].taps});
    merged.push_back(axes[axis].taps);
    order.push_back(3 + 2 * axis);
  }
  order.insert(order.end(), {2, 1});
  for (int axis = 0; axis < std::ssize(axes); ++axis) order.push_back(4 + 2 * axis);
  return b.reshape(b.transpose(b.reshape(weights, split), order), merged);
}

// From [batch, positions..., (group, phases..., output)] to the image that they make together.
ValueId interleaved_image(Builder& b, ValueId sums, const std::vector<Interleaving>& axes, int64_t groups,
                          int64_t channels) {
  const int rank = b.rank(sums);
  std::vector<int64_t> merged = image_sizes(b, sums);
  std::vector<int64_t> split = merged;
  split.back() = groups;
  merged.back() = channels;
  std::vector<int> order = {0};
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    split.push_back(axes[axis].stride);
    merged[axis + 1] *= axes[axis].stride;
    order.insert(order.end(), {axis + 1, rank + axis});
  }
  split.push_back(channels / groups);
  order.insert(order.end(), {rank - 1, static_cast<int>(split.size()) - 1});
  ValueId image = b.reshape(b.transpose(b.reshape(sums, split), order), merged);
  for (int axis = 0; axis < std::ssize(axes); ++axis)
    image = b.slice(image, axis + 1, axes[axis].first, axes[axis].first + axes[axis].length);
  return image;
}

// No product with an inserted zero is computed, beyond rounding the kernel up to a multiple of the stride.
Results import_transposed_conv(OnnxNode& n) {
  const ValueId image = n.channels_last(n.input());
  const ValueId weights = n.input(1);
  const std::vector<Interleaving> axes = read_interleavings(n, image, kernel_of(n, weights));
  const int64_t groups = n.integer("group", 1);
  expect(groups >= 1 && n.shape(weights)[0] % groups == 0, n.shape(weights)[0],
         " input channels do not make ", groups, " groups");
  const int64_t channels = n.shape(weights)[1] * groups;
  std::vector<Sweep> sweeps;
  Shape phases;
  for (const Interleaving& axis : axes) {
    sweeps.push_back(axis.sweep);
    phases.push_back(axis.stride);
  }
  const ValueId bias =
      n.reshape(n.has_input(2) ? n.input(2) : filled(n, {channels}, 0), {groups, 1, channels / groups});
  const ValueId biases = n.reshape(n.add(Expand{{1, phases.elements(), 1}}, {bias}), {-1});
  const ValueId sums =
      convolve(n, image, interleaved_weights(n, weights, axes, groups), biases, sweeps, groups);
  return n.channels_first(interleaved_image(n, sums, axes, groups, channels));
}

}  // namespace

ValueId onnx_convolution(OnnxNode& n, ValueId image, ValueId weights, std::optional<ValueId> bias) {
  image = n.channels_last(image);
  const std::vector<Sweep> sweeps = read_sweeps(n, n.shape(image), kernel_of(n, weights));
  if (!bias) bias = filled(n, {n.shape(weights)[0]}, 0);
  return n.channels_first(convolve(n, image, weights, *bias, sweeps, n.integer("group", 1)));
}

std::vector<Operator> convolution_operators() {
  return {
      {"Conv", import_conv, Device::npu, "on the host if the weights depend on the data"},
      {"ConvTranspose", import_transposed_conv, Device::npu},
  };
}

}  // namespace headrace
