// Ops that sample or scatter an image's windows one by one, on the host.
#include "formats/onnx/operators.h"
#include "formats/onnx/ops/window.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

// [taps, windows]: where along one axis each tap of each window falls, counted from the start of the padding.
ValueId tap_positions(Builder& b, const Sweep& sweep, int64_t kernel, int64_t windows) {
  const auto multiples = [&](int64_t count, int64_t step) {
    return times(b, integers(b, counting(count)), integers(b, {step}));
  };
  return plus(b, unsqueezed(b, multiples(kernel, sweep.dilation), {1}), multiples(windows, sweep.stride));
}

// From one axis's [taps, windows] to a shape that broadcasts against [taps of each axis, windows of each].
ValueId among_axes(Builder& b, ValueId positions, int axis, int axes) {
  std::vector<int64_t> sizes(2 * static_cast<size_t>(axes), 1);
  sizes[axis] = b.shape(positions)[0];
  sizes[axes + axis] = b.shape(positions)[1];
  return b.reshape(positions, sizes);
}

Results import_columns_to_image(OnnxNode& n) {
  const Shape columns(fixed_sizes(n, n.input()));
  const Shape space(n.known_integers(1));
  const Shape kernel(n.known_integers(2));
  expect(columns.rank() == 3 && kernel.elements() > 0, "it cannot take columns ", columns, " of blocks ",
         kernel);
  const std::vector<Sweep> sweeps =
      read_sweeps(n, Shape{1}.followed_by(space).followed_by({1}), kernel.to_vector());
  Shape canvas = {columns[0], columns[1] / kernel.elements()};
  ValueId targets = number(n, 0, DType::int64);
  for (int axis = 0; axis < space.rank(); ++axis) {
    const Sweep& sweep = sweeps[axis];
    canvas.push_back(sweep.pad_before + space[axis] + sweep.pad_after);
    const ValueId own = tap_positions(n, sweep, kernel[axis], sweep.output(space[axis], kernel[axis]).size);
    targets = plus(n, times(n, targets, integers(n, {canvas[-1]})), among_axes(n, own, axis, space.rank()));
  }
  const std::vector<int64_t> planes = {canvas.elements(0, 2), n.shape(targets).elements()};
  const ValueId zeros = filled(n, {planes[0], canvas.elements(2, canvas.rank())}, 0, n.dtype(n.input()));
  ValueId image =
      n.add(ScatterElements{1, Scattering::add},
            {zeros, n.add(Expand{planes}, {n.reshape(targets, {-1})}), n.reshape(n.input(), planes)});
  image = n.reshape(image, canvas.to_vector());
  for (int axis = 0; axis < space.rank(); ++axis)
    image = n.slice(image, axis + 2, sweeps[axis].pad_before, sweeps[axis].pad_before + space[axis]);
  return image;
}

// Without an `output_shape`, the result is the smallest image that pools to the input.
Results import_unpool(OnnxNode& n) {
  const Shape pooled(fixed_sizes(n, n.input()));
  expect(pooled.rank() > 2, "it needs an image, not ", pooled);
  const std::vector<int64_t> kernel = spatial_attribute(n, "kernel_shape", pooled.rank() - 2, 1);
  Shape shape = pooled.slice(0, 2);
  for (const Sweep& sweep : read_sweeps(n, pooled, kernel)) {
    const int axis = shape.rank();
    shape.push_back(sweep.span(kernel[axis - 2], pooled[axis]) - sweep.pad_before - sweep.pad_after);
  }
  if (n.has_input(2)) shape = Shape(n.known_integers(2));
  const ValueId flat = n.add(ScatterElements{0}, {filled(n, {shape.elements()}, 0),
                                                  n.reshape(n.indices(1), {-1}), n.reshape(n.input(), {-1})});
  return n.reshape(flat, shape.to_vector());
}

// Each window is sampled into one long pixel, which leaves a 1x1 convolution for the NPU.
Results import_deformable_conv(OnnxNode& n) {
  const Shape image(fixed_sizes(n, n.input(0)));
  const Shape weights(fixed_sizes(n, n.input(1)));
  const Shape offsets(fixed_sizes(n, n.input(2)));
  if (image.rank() != 4 || weights.rank() != 4 || offsets.rank() != 4) refuse("it is not two-dimensional");
  const std::vector<Sweep> sweeps =
      read_sweeps(n, n.shape(n.channels_last(n.input())), {weights[2], weights[3]});
  const Shape fields = {image[0], n.integer("offset_group", 1)};
  const int64_t taps = weights.elements(2, 4);
  const int64_t windows = offsets.elements(2, 4);

  const ValueId shifts =
      n.reshape(n.input(2), {fields.elements(), weights[2], weights[3], 2, offsets[2], offsets[3]});
  std::vector<ValueId> coordinates;
  for (const int axis : {1, 0}) {
    const ValueId regular =
        among_axes(n, tap_positions(n, sweeps[axis], weights[axis + 2], offsets[axis + 2]), axis, 2);
    const ValueId pixels =
        plus(n, squeezed(n, n.slice(shifts, 3, axis, axis + 1), {3}), n.cast(regular, DType::float32));
    const auto length = static_cast<float>(image[axis + 2]);
    coordinates.push_back(
        scaled(n, pixels, 2 / length, static_cast<float>(1 - 2 * sweeps[axis].pad_before) / length - 1));
  }
  const ValueId planes = n.channels_last(n.reshape(n.input(), {fields.elements(), -1, image[2], image[3]}));
  ValueId samples = n.add(
      GridSample{}, {planes, n.reshape(stacked(n, coordinates, -1), {fields.elements(), taps, windows, 2})});
  if (n.has_input(4))
    samples = times(n, samples, n.reshape(n.input(4), {fields.elements(), taps, windows, 1}));

  const ValueId by_window =
      n.transpose(n.reshape(samples, {fields[0], fields[1], taps, windows, -1}), {0, 3, 1, 4, 2});
  return n.channels_first(n.add(Conv{.groups = n.integer("group", 1)},
                                {n.reshape(by_window, {image[0], offsets[2], offsets[3], -1}),
                                 n.reshape(n.input(1), {weights[0], -1, 1, 1}),
                                 n.has_input(3) ? n.input(3) : filled(n, {weights[0]}, 0)}));
}

}  // namespace

std::vector<Operator> patch_operators() {
  using enum Device;
  return {
      {"Col2Im", import_columns_to_image, host},
      {"DeformConv", import_deformable_conv, host, "in two dimensions; its products run on the NPU"},
      {"MaxUnpool", import_unpool, host},
  };
}

}  // namespace headrace
