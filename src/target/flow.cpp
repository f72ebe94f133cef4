#include "target/flow.h"

#include <algorithm>

#include "base/grouped.h"

namespace headrace {
namespace {

Span clipped(int64_t first, int64_t end, int64_t extent) {
  first = std::clamp<int64_t>(first, 0, extent);
  return {first, std::clamp(end, first, extent) - first};
}

Span resampled(const Resampling& table, Span outputs) {
  const auto [least, most] = std::ranges::minmax(
      std::span(table.indices).subspan(outputs.first * table.taps, outputs.count * table.taps));
  return {least, most - least + 1};
}

bool only_advances(const Resampling& table) {
  for (int64_t at = 1; at < table.outputs(); ++at) {
    const Span before = resampled(table, {at - 1, 1});
    const Span now = resampled(table, {at, 1});
    if (now.first < before.first || now.end() < before.end()) return false;
  }
  return true;
}

// The outermost axis along which an op moves or combines elements, other than through a window.
int outermost_axis(const Op& op, int rank) {
  int axis = rank;
  if (const auto* concat = op.as<Concat>()) return concat->axis;
  if (const auto* gather = op.as<Gather>()) return gather->axis;
  if (const auto* reduce = op.as<Reduce>()) return reduce->first;
  if (const auto* transpose = op.as<Transpose>()) {
    for (axis = 0; axis < rank && transpose->order[axis] == axis;) ++axis;
  } else if (const auto* pad = op.as<Pad>()) {
    for (axis = 0; axis < rank && pad->before[axis] + pad->after[axis] == 0;) ++axis;
  } else if (const auto* slice = op.as<Slice>()) {
    for (const SliceRange& range : slice->ranges) axis = std::min(axis, range.axis);
  }
  return axis;
}

}  // namespace

Grid grid_of(const Shape& shape) {
  if (shape.elements() == 0) return {};
  const int64_t rows = shape.elements(0, row_axes(shape.rank()));
  return {rows, shape.rows() / rows, shape.channels()};
}

Shape raised_to(int rank, const Shape& shape) {
  Shape ones;
  while (ones.rank() + shape.rank() < rank) ones.push_back(1);
  return ones.followed_by(shape);
}

LayerFlow::LayerFlow(const Function& function, const Layer& layer)
    : function_(&function),
      layer_(&layer),
      grid_(grid_of(output().shape)),
      row_axes_(row_axes(output().shape.rank())),
      barrier_(!streams()) {
  for (int index = 0; index < std::ssize(layer.inputs); ++index) access_.push_back(access_to(index));
}

bool LayerFlow::streams() const {
  const Op& op = layer_->op;
  const int rank = output().shape.rank();
  const auto is_empty = [this](int value) { return function_->type(value).shape.elements() == 0; };
  if (is_empty(layer_->outputs[0]) || std::ranges::any_of(layer_->inputs, is_empty)) return false;
  if (is_any<GroupNorm, Expand, UpdateState>(op)) return false;
  if (is_any<Conv, Pool, Resize, Reshape>(op) && is_stored(0)) return false;
  if (const auto* resize = op.as<Resize>()) {
    // A file may bound the output by more rows or columns than the tables have.
    const auto& [down, across] = resize->axes;
    return down.outputs() == output().shape[1] && across.outputs() == output().shape[2] &&
           only_advances(down);
  }
  if (is_any<Gather>(op) && input(1).shape.rank() != 1) return false;
  if (const auto* slice = op.as<Slice>()) {
    const auto runs_back = [this](const SliceRange& range) {
      return range.axis < row_axes_ && range.step < 0;
    };
    if (std::ranges::any_of(slice->ranges, runs_back)) return false;
  }
  // These three can also add or drop rows, along the last axis that counts them.
  return outermost_axis(op, rank) >= row_axes_ - (is_any<Concat, Pad, Slice>(op) ? 1 : 0);
}

Access LayerFlow::access_to(int index) const {
  const Op& op = layer_->op;
  if (barrier_) return Access::whole;
  if (is_any<Conv, Dense>(op)) return index == kData || index == kAddend ? Access::rows : Access::whole;
  if (is_any<LowRank>(op)) return index <= LowRank::kSource ? Access::rows : Access::whole;
  if (!is_any<Binary, Softmax, MatMul>(op))
    return index == 0 || is_any<Concat>(op) ? Access::rows : Access::whole;
  const Shape& shape = input(index).shape;
  const Shape& out = output().shape;
  const bool is_reread = is_any<MatMul>(op) && index == 1 && out.rank() < 4;
  return !is_reread && shape.rank() == out.rank() && shape.slice(0, row_axes_) == out.slice(0, row_axes_)
             ? Access::rows
             : Access::broadcast;
}

bool LayerFlow::is_stored(int index) const {
  const Storage storage = function_->values[layer_->inputs[index]].storage;
  return storage != Storage::computed && storage != Storage::input;
}

bool LayerFlow::receives(int index, const Share& share) const {
  if (is_stored(index)) return false;
  const Duty role = duty(share);
  return role == Duty::all || (role == Duty::join) == (index == kAddend || index == kBias);
}

std::optional<Span> LayerFlow::window(int axis, Span outputs) const {
  const auto swept = [&](const Sweep& sweep, int64_t kernel) {
    const int64_t first = outputs.first * sweep.stride - sweep.pad_before;
    return clipped(first, first + sweep.span(kernel, outputs.count), input(0).shape[axis + 1]);
  };
  const Op& op = layer_->op;
  if (const auto* conv = op.as<Conv>()) return swept(conv->sweeps[axis], input(kWeights).shape[axis + 2]);
  if (const auto* pool = op.as<Pool>()) return swept(pool->sweeps[axis], pool->kernel[axis]);
  if (const auto* resize = op.as<Resize>()) return resampled(resize->axes[axis], outputs);
  return std::nullopt;
}

Span LayerFlow::rows(int index, int64_t row) const {
  const Shape& shape = input(index).shape;
  if (access(index) != Access::rows) return {0, grid_of(shape).rows};
  const Op& op = layer_->op;
  if (is_any<Reshape>(op)) {
    const int64_t in_size = grid_of(shape).whole_row().size();
    const int64_t out_size = grid_.whole_row().size();
    return clipped(row * out_size / in_size, ceil_div((row + 1) * out_size, in_size), kMaxElements);
  }
  if (row_axes_ == 0) return {0, 1};

  const int axis = row_axes_ - 1;
  const int64_t line = row % output().shape[axis];
  int64_t first = line;
  if (const auto* pad = op.as<Pad>()) {
    first -= pad->before[axis];
  } else if (const auto* concat = op.as<Concat>(); concat != nullptr && concat->axis == axis) {
    for (int before = 0; before < index; ++before) first -= input(before).shape[axis];
  } else if (const auto* slice = op.as<Slice>()) {
    for (const SliceRange& range : slice->ranges) {
      if (range.axis == axis) first = range.resolve(shape[axis]).first + line * range.step;
    }
  }
  const std::optional<Span> under = index == 0 ? window(0, {line, 1}) : std::nullopt;
  const Span lines = under.value_or(clipped(first, first + 1, shape[axis]));
  return {row / output().shape[axis] * shape[axis] + lines.first, lines.count};
}

Region LayerFlow::region(int index, const Share& share) const {
  const Op& op = layer_->op;
  const Shape& shape = input(index).shape;
  const Grid in =
      grid_of(access(index) == Access::broadcast ? raised_to(output().shape.rank(), shape) : shape);
  Region read = in.whole_row();
  if (access(index) == Access::whole || (is_any<MatMul>(op) && index == 1)) return read;

  const Region& out = share.output;
  if (splits_columns()) {
    const std::optional<Span> under = index == 0 ? window(1, out.columns) : std::nullopt;
    if (under || in.columns > 1) read.columns = under.value_or(out.columns);
  }
  if (is_any<Conv, Dense>(op) && index == kData) {
    if (has_grouped_weights()) return read;
    const int64_t unit = channel_unit();
    const int64_t per_group = input(kWeights).shape[1];
    read.channels = summed_inputs() > 0
                        ? share.inputs
                        : Span{out.channels.first / unit * per_group, out.channels.count / unit * per_group};
  } else if (channel_unit() > 0 && in.channels > 1) {
    read.channels = out.channels;
  }
  return read;
}

Region LayerFlow::buffered(int index, const Share& share) const {
  return access(index) == Access::rows ? region(index, share) : grid_of(input(index).shape).whole_row();
}

bool LayerFlow::splits_columns() const {
  return !barrier_ && output().shape.rank() == 4 && !is_any<Reshape>(layer_->op) &&
         outermost_axis(layer_->op, 4) >= 3;
}

int64_t LayerFlow::channel_unit() const {
  if (barrier_ || !is_any<Conv, Dense, Pool, Resize, Unary, Binary>(layer_->op)) return 0;
  if (has_grouped_weights()) return kPanelRows;
  const auto* conv = layer_->op.as<Conv>();
  return conv != nullptr && conv->groups > 1 ? grid_.channels / conv->groups : 1;
}

int64_t LayerFlow::summed_inputs() const {
  const auto* conv = layer_->op.as<Conv>();
  const bool sums = conv != nullptr ? conv->groups == 1 : is_any<Dense>(layer_->op) && !has_grouped_weights();
  return sums && !barrier_ ? input(kWeights).shape[1] : 0;
}

bool LayerFlow::has_grouped_weights() const {
  return is_any<Dense>(layer_->op) && is_grouped(input(kWeights));
}

Duty LayerFlow::duty(const Share& share) const {
  if (share.inputs.count == summed_inputs()) return Duty::all;
  return share.inputs.count == 0 ? Duty::join : Duty::partial;
}

}  // namespace headrace
