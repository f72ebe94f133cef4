#include <algorithm>

#include "formats/onnx/operators.h"
#include "formats/onnx/ops/formulas.h"
#include "formats/onnx/ops/window.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

struct PoolAxis {
  int64_t kernel = 1;
  Sweep sweep;
  int64_t counted_before = 0;
  int64_t counted_after = 0;
};

std::vector<PoolAxis> read_pool_axes(const OnnxNode& n, const Shape& image) {
  expect(image.rank() > 2 && n.has("kernel_shape"), "it needs an image and a kernel_shape");
  const std::vector<int64_t> kernel = spatial_attribute(n, "kernel_shape", image.rank() - 2, 1);
  std::vector<PoolAxis> axes;
  for (const Sweep& sweep : read_sweeps(n, image, kernel)) {
    const int index = static_cast<int>(axes.size());
    PoolAxis& axis = axes.emplace_back(PoolAxis{kernel[index], sweep});
    if (n.flag("count_include_pad")) {
      axis.counted_before = sweep.pad_before;
      axis.counted_after = sweep.pad_after;
    }
    if (n.flag("ceil_mode") && automatic_padding(n) == "NOTSET") {
      // One more window may hang over the end, unless it would start in the padding.
      expect(image.dim(index + 1).fixed, "its padding depends on the data");
      const int64_t reach = image[index + 1] + sweep.pad_before;
      int64_t outputs =
          ceil_div(std::max<int64_t>(reach + sweep.pad_after - sweep.span(axis.kernel), 0), sweep.stride) + 1;
      if ((outputs - 1) * sweep.stride >= reach) --outputs;
      axis.sweep.pad_after = std::max<int64_t>(sweep.span(axis.kernel, outputs) - reach, 0);
    }
    // ONNX's reference counts what hangs over as padding. PyTorch does not, but it has no dilated averages.
    if (n.op() == "LpPool" || (n.flag("count_include_pad") && sweep.dilation > 1)) {
      axis.counted_before = axis.sweep.pad_before;
      axis.counted_after = axis.sweep.pad_after;
    }
  }
  return axes;
}

// `image` is channels-last. Both kinds of pool are separable, so further axes are taken one at a time.
ValueId pooled(Builder& b, Pooling pooling, ValueId image, std::span<const PoolAxis> axes) {
  const auto pool = [&](ValueId plane, const PoolAxis& down, const PoolAxis& across) {
    return b.add(Pool{pooling,
                      {down.kernel, across.kernel},
                      {down.sweep, across.sweep},
                      {down.counted_before, down.counted_after, across.counted_before, across.counted_after}},
                 {plane});
  };
  if (axes.size() == 1) return squeezed(b, pool(unsqueezed(b, image, {1}), {}, axes[0]), {1});
  if (axes.size() == 2) return pool(image, axes[0], axes[1]);
  const Shape shape(fixed_sizes(b, image));
  const ValueId outer = pool(b.reshape(image, {shape[0], shape[1], -1, shape[-1]}), axes[0], {});
  const Shape front = b.shape(outer).slice(0, 2);
  const ValueId planes =
      b.reshape(outer, Shape{front.elements()}.followed_by(shape.slice(2, shape.rank())).to_vector());
  const ValueId inner = pooled(b, pooling, planes, axes.subspan(1));
  return b.reshape(inner, front.followed_by(b.shape(inner).slice(1, b.rank(inner))).to_vector());
}

// Where in the whole input each maximum is. Taps on the padding stand for another tap of their window.
ValueId positions_of_maxima(OnnxNode& n, ValueId x, const std::vector<PoolAxis>& axes) {
  const Shape shape(fixed_sizes(n, x));
  const int spatial = shape.rank() - 2;
  const bool column_major = n.flag("storage_order");
  ValueId planes = n.reshape(integers(n, counting(shape.elements(0, 2))), {shape[0], shape[1], 1});
  ValueId positions = times(n, planes, integers(n, {shape.elements(2, shape.rank())}));
  ValueId windows = unsqueezed(n, x, {shape.rank()});
  positions = n.reshape(
      positions, shape.slice(0, 2).followed_by(Shape(std::vector<int64_t>(spatial + 1, 1))).to_vector());
  for (int index = spatial - 1; index >= 0; --index) {
    const int axis = index + 2;
    const auto& [kernel, sweep, before, after] = axes[index];
    const int64_t outputs = sweep.output(shape[axis], kernel).size;
    std::vector<int64_t> taps = counting(outputs * kernel);
    for (int64_t& tap : taps) {
      tap = tap / kernel * sweep.stride + tap % kernel * sweep.dilation - sweep.pad_before;
      if (tap < 0) tap += round_up(-tap, sweep.dilation);
      if (tap >= shape[axis])
        tap = std::max<int64_t>(tap - round_up(tap - shape[axis] + 1, sweep.dilation), 0);
    }
    const ValueId table = n.add_constant(Tensor::of({outputs, kernel}, taps));
    // The taps of this axis join those already gathered, on the last axis.
    const auto spread = [&](ValueId value) {
      value = n.move_axis(n.add(Gather{axis}, {value, table}), axis + 1, -2);
      std::vector<int64_t> sizes = n.shape(value).slice(0, shape.rank()).to_vector();
      sizes.push_back(-1);
      return n.reshape(value, sizes);
    };
    const int64_t step = column_major ? shape.elements(2, axis) : shape.elements(axis + 1, shape.rank());
    const ValueId offsets = times(n, integers(n, counting(shape[axis])), integers(n, {step}));
    positions = spread(plus(n, positions, along_axis(n, offsets, axis, shape.rank() + 1)));
    windows = spread(windows);
  }
  const ValueId best = n.add_node(TopK{shape.rank()}, {windows, number(n, 1, DType::int64)})[1];
  return squeezed(n, n.add(GatherElements{shape.rank()}, {positions, best}), {shape.rank()});
}

Results import_max_pool(OnnxNode& n) {
  const ValueId image = n.channels_last(n.cast(n.input(), DType::float32));
  const std::vector<PoolAxis> axes = read_pool_axes(n, n.shape(image));
  const ValueId maxima = n.cast(n.channels_first(pooled(n, Pooling::max, image, axes)), n.dtype(n.input()));
  if (!n.has_output(1)) return maxima;
  return {maxima, positions_of_maxima(n, n.input(), axes)};
}

Results import_average_pool(OnnxNode& n) {
  const ValueId image = n.channels_last(n.input());
  return n.channels_first(pooled(n, Pooling::average, image, read_pool_axes(n, n.shape(image))));
}

Results import_lp_pool(OnnxNode& n) {
  const auto order = static_cast<float>(n.integer("p", 2));
  const ValueId image = n.apply(Activation::of(Math::abs).then(power(order)), n.channels_last(n.input()));
  const std::vector<PoolAxis> axes = read_pool_axes(n, n.shape(image));
  const auto taps = static_cast<float>(Shape(n.integers("kernel_shape")).elements());
  return n.channels_first(n.apply(Activation::of(Math::affine, taps).then(power(1 / order)),
                                  pooled(n, Pooling::average, image, axes)));
}

template <Reduction kReduction>
Results import_global_pool(OnnxNode& n) {
  const float order = kReduction == Reduction::sum ? static_cast<float>(n.integer("p", 2)) : 1;
  ValueId image = n.channels_last(n.input());
  if (kReduction == Reduction::sum) image = n.apply(Activation::of(Math::abs).then(power(order)), image);
  const ValueId total =
      reduced(n, kReduction, image, axes_from_front(counting(n.rank(image) - 2, 1), n.rank(image)));
  return n.channels_first(n.apply(power(1 / order), total));
}

}  // namespace

std::vector<Operator> pooling_operators() {
  using enum Device;
  return {
      {"AveragePool", import_average_pool, npu,
       "what `ceil_mode` adds counts as padding only if the window is dilated"},
      {"GlobalAveragePool", import_global_pool<Reduction::mean>, npu},
      {"GlobalLpPool", import_global_pool<Reduction::sum>, npu},
      {"GlobalMaxPool", import_global_pool<Reduction::max>, npu},
      {"LpPool", import_lp_pool, npu},
      {"MaxPool", import_max_pool, npu, "its indices are computed on the host"},
  };
}

}  // namespace headrace
