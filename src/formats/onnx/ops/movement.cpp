// Ops that move elements to places known from the shapes.
#include <algorithm>
#include <numeric>

#include "formats/onnx/operators.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

Results import_identity(OnnxNode& n) {
  Binding binding = n.binding(0);
  binding.has_nibbles = n.scope().has_nibbles(n.source().inputs[0]);
  return binding;
}

Results import_dropout(OnnxNode& n) {
  const bool trains = n.has_input(2) && n.known_integer(2) != 0;
  if (trains && (!n.has_input(1) || n.known(1).to_vector<float>() != std::vector{0.0F}))
    refuse("it is in training mode; export the model in evaluation mode");
  const ValueId x = n.input();
  if (!n.has_output(1)) return x;
  const ValueId kept = number(n, 1, n.opset() < 10 ? n.dtype(x) : DType::bool_);
  return {x, n.add(DynamicExpand{}, {kept, n.add(ShapeOf{}, {x})})};
}

Results import_reshape(OnnxNode& n) {
  const ValueId x = n.input();
  const Shape shape = n.shape(x);
  const ValueId wanted = n.constant_if_known(1);
  const bool allow_zero = n.flag("allowzero");
  expect(n.rank(wanted) == 1 && n.shape(wanted).is_fixed() && n.shape(wanted)[0] <= kMaxRank,
         "its sizes have the shape ", n.shape(wanted));
  // One size that is not known is as good as -1.
  std::vector<int64_t> sizes;
  for (const std::optional<int64_t> size : n.importer().known_elements(wanted)) {
    const int axis = static_cast<int>(sizes.size());
    const bool copies = size == 0 && !allow_zero && axis < shape.rank();
    sizes.push_back(!copies ? size.value_or(-1) : shape.dim(axis).fixed ? shape[axis] : -1);
  }
  if (std::ranges::count(sizes, -1) <= 1) return n.reshape(x, sizes);
  return n.add(DynamicReshape{allow_zero}, {x, wanted});
}

Results import_flatten(OnnxNode& n) {
  const ValueId x = n.input();
  const int axis = n.integer("axis", 1) == n.rank(x) ? n.rank(x) : n.axis(x, 1);
  return regrouped(n, x, {0, axis, n.rank(x)});
}

Results import_squeeze(OnnxNode& n) {
  const ValueId x = n.input();
  if (const auto axes = n.listed("axes", 1); axes && !axes->empty())
    return squeezed(n, x, axes_from_front(*axes, n.rank(x)));
  std::vector<int> axes;
  for (int axis = 0; axis < n.rank(x); ++axis) {
    if (n.shape(x).dim(axis) == Dim(1)) axes.push_back(axis);
  }
  return squeezed(n, x, axes);
}

Results import_unsqueeze(OnnxNode& n) {
  const ValueId x = n.input();
  const std::vector<int64_t> axes = n.has("axes") ? n.integers("axes") : n.known_integers(1);
  return unsqueezed(n, x, axes_from_front(axes, n.rank(x) + static_cast<int>(axes.size())));
}

Results import_transpose(OnnxNode& n) {
  const ValueId x = n.input();
  std::vector<int64_t> backwards = counting(n.rank(x));
  std::reverse(backwards.begin(), backwards.end());
  std::vector<int> order;
  for (const int64_t axis : n.integers("perm", backwards)) order.push_back(axis_from_front(axis, n.rank(x)));
  return n.transpose(x, order);
}

Results import_concat(OnnxNode& n) {
  const int axis = n.axis(n.input(), 0);
  std::vector<ValueId> parts = n.inputs();
  std::erase_if(parts,
                [&](ValueId part) { return n.rank(part) > axis && n.shape(part).dim(axis) == Dim(0); });
  return parts.empty() ? n.input() : n.concat(parts, axis);
}

std::vector<ValueId> split_into(OnnxNode& n, ValueId x, int axis, const std::vector<int64_t>& lengths) {
  n.importer().budget().foresee_steps(std::ssize(lengths));
  std::vector<ValueId> parts;
  int64_t first = 0;
  for (const int64_t length : lengths) {
    expect(length >= 0 && length <= kMaxElements, "it has a part of length ", length);
    parts.push_back(n.slice(x, axis, first, first + length));
    first += length;
  }
  expect(n.shape(x).dim(axis).admits(first), "parts of ", join(lengths), " do not make axis ", axis, " of ",
         n.shape(x));
  return parts;
}

// As many of `length` as fit, and then what is left.
std::vector<int64_t> even_lengths(int64_t total, int64_t length, int64_t count) {
  std::vector<int64_t> lengths;
  for (const int64_t index : counting(count))
    lengths.push_back(std::clamp<int64_t>(total - index * length, 0, length));
  return lengths;
}

int64_t fixed_extent(const OnnxNode& n, ValueId x, int axis) {
  expect(n.shape(x).dim(axis).fixed, "axis ", axis, " of ", n.shape(x), " depends on the data");
  return n.shape(x)[axis];
}

Results import_split(OnnxNode& n) {
  const ValueId x = n.input();
  const int axis = n.axis(x, 0);
  if (const auto lengths = n.listed("split", 1); lengths && !lengths->empty())
    return split_into(n, x, axis, *lengths);
  const int64_t total = fixed_extent(n, x, axis);
  const int64_t count = n.integer("num_outputs", n.output_count());
  expect(count == n.output_count(), "its num_outputs is ", count, ", but it has ",
         count_of(n.output_count(), "output"));
  return split_into(n, x, axis, even_lengths(total, ceil_div(total, count), count));
}

Results import_split_to_sequence(OnnxNode& n) {
  const ValueId x = n.input();
  const int axis = n.axis(x, 0);
  if (n.has_input(1) && n.rank(n.input(1)) > 0)
    return Binding{split_into(n, x, axis, n.known_integers(1)), true};
  const int64_t length = n.has_input(1) ? n.known_integer(1) : 1;
  expect(length > 0 && length <= kMaxElements, "it has parts of length ", length);
  const int64_t total = fixed_extent(n, x, axis);
  std::vector<ValueId> parts = split_into(n, x, axis, even_lengths(total, length, ceil_div(total, length)));
  if (!n.has_input(1) && !n.flag("keepdims", true)) {
    for (ValueId& part : parts) part = squeezed(n, part, {axis});
  }
  return Binding{parts, true};
}

Results import_slice(OnnxNode& n) {
  const ValueId x = n.input();
  const bool old = n.has("starts");
  const int64_t count = old ? std::ssize(n.integers("starts")) : Shape(fixed_sizes(n, n.input(1))).elements();
  std::vector<int> axes;
  for (const int64_t axis : n.listed("axes", 3).value_or(counting(count)))
    axes.push_back(axis_from_front(axis, n.rank(x)));
  const auto operand = [&](const std::string& attribute, int index) {
    if (old && n.has(attribute)) return integers(n, n.integers(attribute));
    return n.reshape(n.cast(n.constant_if_known(index), DType::int64), {count});
  };
  const std::vector<ValueId> inputs = {
      x, operand("starts", 1), operand("ends", 2),
      n.has_input(4) ? operand("steps", 4) : filled(n, {count}, 1, DType::int64)};
  const DynamicSlice slice = {axes};
  if (!std::all_of(inputs.begin() + 1, inputs.end(),
                   [&](ValueId bound) { return n.constant(bound) != nullptr; }))
    return n.add(slice, inputs);
  expect(std::ssize(axes) == count, "it has ", axes.size(), " axes for ", count, " starts");
  return n.add(slice.resolve(Operands(n.operands(inputs))), {x});
}

Results import_expand(OnnxNode& n) {
  const ValueId x = n.input();
  const std::optional<Tensor> sizes = n.if_known(1);
  if (!sizes) return n.add(DynamicExpand{}, {x, n.input(1)});
  const Expand expand = {sizes->to_vector<int64_t>()};
  return n.shape(x).is_fixed() && broadcast(n.shape(x), Shape(expand.sizes)) == n.shape(x)
             ? x
             : n.add(expand, {x});
}

Results import_tile(OnnxNode& n) {
  ValueId x = n.input();
  const std::vector<int64_t> repeats = n.known_integers(1);
  expect(std::ssize(repeats) == n.rank(x), "it has ", repeats.size(), " repeats for the shape ", n.shape(x));
  for (int axis = 0; axis < n.rank(x); ++axis) {
    if (repeats[axis] == 1) continue;
    std::vector<int64_t> sizes(n.rank(x) + 1, 1);
    sizes[axis] = repeats[axis];
    std::vector<int> bounds(n.rank(x) + 2);
    std::iota(bounds.begin(), bounds.end(), 0);
    bounds.erase(bounds.begin() + axis + 1);
    x = regrouped(n, n.add(Expand{sizes}, {unsqueezed(n, x, {axis})}), bounds);
  }
  return x;
}

// The position that padding copies, for one outside [0, length).
int64_t padding_source(std::string_view mode, int64_t position, int64_t length) {
  if (mode == "edge" || length == 1) return std::clamp<int64_t>(position, 0, length - 1);
  const int64_t period = mode == "wrap" ? length : 2 * (length - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < length ? phase : period - phase;
}

// Padding by int64 [1] amounts that only the data decides, as where detections are filled up to a count.
ValueId padded_at_run_time(Builder& b, ValueId x, int axis, ValueId before, ValueId after, double fill) {
  const ValueId sizes = b.add(ShapeOf{}, {x});
  const auto not_negative = [&](ValueId amount) {
    return arithmetic(b, Math::maximum, amount, integers(b, {0}));
  };
  const auto margin = [&](ValueId amount) {
    const ValueId extents = b.add(ScatterElements{}, {sizes, integers(b, {axis}), not_negative(amount)});
    return b.add(DynamicExpand{}, {number(b, fill, b.dtype(x)), extents});
  };
  const ValueId first = not_negative(minus(b, integers(b, {0}), before));
  const ValueId end = plus(b, plus(b, not_negative(before), b.slice(sizes, 0, axis, axis + 1)), after);
  return b.add(DynamicSlice{{axis}},
               {b.concat({margin(before), x, margin(after)}, axis), first, end, integers(b, {1})});
}

Results import_pad(OnnxNode& n) {
  ValueId x = n.input();
  const int rank = n.rank(x);
  const std::string_view mode = n.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const std::vector<int64_t> axes = n.has_input(3) ? n.known_integers(3) : counting(rank);
  Pad pad = {std::vector<int64_t>(rank), std::vector<int64_t>(rank), n.number("value", 0)};
  if (n.has_input(2) && n.known(2).size() == 1) pad.value = n.known(2).to_vector<double>()[0];
  if (mode == "constant" && !n.has("pads") && !n.if_known(1)) {
    const int64_t count = std::ssize(axes);
    const ValueId amounts = n.reshape(n.indices(1), {2 * count});
    for (int64_t i = 0; i < count; ++i) {
      x = padded_at_run_time(n, x, axis_from_front(axes[i], rank), n.slice(amounts, 0, i, i + 1),
                             n.slice(amounts, 0, count + i, count + i + 1), pad.value);
    }
    return x;
  }
  const std::vector<int64_t> pads = n.has("pads") ? n.integers("pads") : n.known_integers(1);
  expect(pads.size() == 2 * axes.size(), "it has ", pads.size(), " pads for ", axes.size(), " axes");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axis_from_front(axes[i], rank);
    const int64_t before = pads[i];
    const int64_t after = pads[i + axes.size()];
    expect(std::max(before, after) <= kMaxElements && std::min(before, after) >= -kMaxElements, "it pads by ",
           before, " and ", after);
    // A crop of more than the whole axis goes on into the padding at the other end.
    const int64_t length = n.shape(x).dim(axis).fixed ? n.shape(x)[axis] : kMaxElements;
    pad.before[axis] = std::max<int64_t>(before + std::min<int64_t>(length + after, 0), 0);
    pad.after[axis] = std::max<int64_t>(after + std::min<int64_t>(length + before, 0), 0);
    if (std::min(before, after) < 0)
      x = n.slice(x, axis, std::max<int64_t>(-before, 0), after < 0 ? after : kMaxElements);
  }
  if (pad.before == pad.after && pad.before == std::vector<int64_t>(rank)) return x;
  if (mode == "constant") return n.add(pad, {x});
  for (int axis = 0; axis < rank; ++axis) {
    if (pad.before[axis] + pad.after[axis] == 0) continue;
    const int64_t length = fixed_extent(n, x, axis);
    expect(length > 0, "it has nothing to pad with");
    std::vector<int64_t> positions = counting(pad.before[axis] + length + pad.after[axis], -pad.before[axis]);
    for (int64_t& position : positions) position = padding_source(mode, position, length);
    x = take(n, x, axis, positions);
  }
  return x;
}

Results import_centre_crop_pad(OnnxNode& n) {
  ValueId x = n.input();
  const std::vector<int64_t> sizes = n.known_integers(1);
  const std::vector<int64_t> axes = n.integers("axes", counting(n.rank(x)));
  expect(sizes.size() == axes.size(), "it has ", sizes.size(), " sizes for ", axes.size(), " axes");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axis_from_front(axes[i], n.rank(x));
    const int64_t spare = fixed_extent(n, x, axis) - Shape{sizes[i]}[0];
    x = spare >= 0 ? n.slice(x, axis, spare / 2, spare / 2 + sizes[i])
                   : padded(n, x, axis, -spare / 2, -spare + spare / 2);
  }
  return x;
}

Results import_pixel_shuffle(OnnxNode& n) {
  const ValueId x = n.channels_last(n.input());
  const std::vector<int64_t> sizes = fixed_sizes(n, x);
  const int64_t block = n.integer("blocksize");
  expect(sizes.size() == 4 && block > 0 && block < 65536, "it cannot move blocks of ", block, " in ",
         n.shape(n.input()));
  const bool channel_major = n.choice("mode", {"DCR", "CRD"}) == "CRD";
  const int64_t batch = sizes[0];
  if (n.op() == "SpaceToDepth") {
    const int64_t height = sizes[1] / block;
    const int64_t width = sizes[2] / block;
    const ValueId blocks = n.reshape(x, {batch, height, block, width, block, sizes[3]});
    const ValueId moved =
        n.transpose(blocks, channel_major ? std::vector{0, 1, 3, 5, 2, 4} : std::vector{0, 1, 3, 2, 4, 5});
    return n.channels_first(n.reshape(moved, {batch, height, width, sizes[3] * block * block}));
  }
  const int64_t channels = sizes[3] / (block * block);
  const ValueId moved =
      channel_major
          ? n.transpose(n.reshape(x, {batch, sizes[1], sizes[2], channels, block, block}), {0, 1, 4, 2, 5, 3})
          : n.transpose(n.reshape(x, {batch, sizes[1], sizes[2], block, block, channels}),
                        {0, 1, 3, 2, 4, 5});
  return n.channels_first(n.reshape(moved, {batch, sizes[1] * block, sizes[2] * block, channels}));
}

}  // namespace

std::vector<Operator> movement_operators() {
  using enum Device;
  return {
      {"CenterCropPad", import_centre_crop_pad, npu},
      {"Concat", import_concat, npu},
      {"DepthToSpace", import_pixel_shuffle, npu},
      {"Dropout", import_dropout, npu, "not in training mode"},
      {"Expand", import_expand, npu, "the shape may depend on the data"},
      {"Flatten", import_flatten, npu},
      {"Identity", import_identity, npu},
      {"Pad", import_pad, npu},
      {"Reshape", import_reshape, npu, "the shape may depend on the data"},
      {"Slice", import_slice, npu, "the bounds may depend on the data"},
      {"SpaceToDepth", import_pixel_shuffle, npu},
      {"Split", import_split, npu},
      {"SplitToSequence", import_split_to_sequence, npu, "inside the graph"},
      {"Squeeze", import_squeeze, npu},
      {"Tile", import_tile, npu},
      {"Transpose", import_transpose, npu},
      {"Unsqueeze", import_unsqueeze, npu},
  };
}

}  // namespace headrace
