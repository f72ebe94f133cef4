#include "emulator/node.h"

#include "emulator/crop.h"
#include "runtime/codec.h"
#include "runtime/steps/partial_sums.h"

namespace headrace {
namespace {

// The leading axes of a broadcast input that pick its part for a row. A product's right side has no axis of
// rows.
int picking_axes(const LayerFlow& flow, int index) {
  const int rank = flow.output().shape.rank();
  return is_any<MatMul>(flow.layer().op) && index == 1 ? std::min(row_axes(rank), rank - 2) : row_axes(rank);
}

}  // namespace

EmulatedNode::EmulatedNode(const Program& program, const LayerFlow& flow, const MappedNode& node)
    : flow_(flow), share_(node.share), duty_(flow.duty(node.share)) {
  Layer& layer = function_.layers.emplace_back();
  for (int index = 0; index < flow.input_count() && (duty_ != Duty::partial || index != kAddend); ++index) {
    add_operand(program, index);
    layer.inputs.push_back(index);
    if (flow.receives(index, share_)) buffers[index].depth = node.buffers[index].rows;
  }
  const Type type = flow.is_barrier() ? flow.output() : cropped(flow.output(), 1, share_.output);
  layer.outputs = {input_count()};
  function_.values.push_back({.type = type});
  output_ = View::dense(duty_ == Duty::partial ? DType::float64 : type.dtype, type.shape, nullptr);
  buffers.resize(flow.input_count());
  buffers.push_back({nullptr, node.buffers.back().rows, share_.output, size_of(type.dtype)});

  if (duty_ == Duty::join) {
    inputs_[kData] = View::dense(DType::float64, type.shape, nullptr);
    staging_bytes_ = type.shape.elements() * size_of(DType::float64);
  } else if (is_any<Conv>(flow.layer().op) && !flow.is_barrier()) {
    const Region& region = regions_[kData];
    const std::vector<std::byte> pixel =
        Codec(best_kernels(), function_.type(kData)).encode(0, 0, region.channels.count);
    for (int64_t column = 0; column < region.columns.count; ++column)
      padding_.insert(padding_.end(), pixel.begin(), pixel.end());
    inputs_[kData].shape.set(1, flow.input(kWeights).shape[2]);
    staging_bytes_ = inputs_[kData].shape[1] * std::ssize(padding_);
  } else if (!flow.is_barrier() && is_any<Pool, Resize, Reshape>(flow.layer().op)) {
    staging_bytes_ = buffers[0].depth * buffers[0].row_bytes();
  }
  add_variants();
}

void EmulatedNode::add_operand(const Program& program, int index) {
  const ProgramValue& value = program.main().values[flow_.layer().inputs[index]];
  const Region region = regions_.emplace_back(flow_.region(index, share_));
  const Access access = flow_.access(index);
  const bool is_stored = flow_.is_stored(index);
  Type type = value.type;
  Tensor constant = is_stored ? program.constants[value.index] : Tensor();
  if (access == Access::whole && is_any<Conv, Dense>(flow_.layer().op) && is_stored &&
      (index == kWeights || index == kBias)) {
    const Span inputs = flow_.summed_inputs() > 0 ? share_.inputs : Span{0, flow_.input(kWeights).shape[1]};
    type = cropped_weights(type, share_.output.channels, inputs);
    constant = cropped_weights(constant, share_.output.channels, inputs);
  } else if (access != Access::whole) {
    if (access == Access::broadcast) type.shape = raised_to(flow_.output().shape.rank(), type.shape);
    const Shape whole = type.shape;
    type = cropped(type, 1, region);
    for (int axis = picking_axes(flow_, index); axis < row_axes(whole.rank()) && access == Access::broadcast;
         ++axis)
      type.shape.set(axis, whole[axis]);
  }

  const Grid grid = grid_of(value.type.shape);
  const Ring ring = {is_stored ? const_cast<std::byte*>(constant.bytes().data()) : nullptr,
                     is_stored ? grid.rows : 0, is_stored ? grid.whole_row() : flow_.buffered(index, share_),
                     size_of(type.dtype)};
  buffers.push_back(ring);
  inputs_.push_back(View::dense(type.dtype, type.shape, nullptr));
  if (access != Access::whole) inputs_.back().pitch = ring.pixel_bytes();
  function_.values.push_back({"", type, is_stored ? Storage::constant : Storage::input,
                              static_cast<int>(weights_.constants.size())});
  weights_.constants.push_back(std::move(constant));
}

Step EmulatedNode::step_for(const Function& function) const {
  const Setup setup = {best_kernels(), weights_, function, function.layers[0]};
  if (duty_ == Duty::partial) return make_partial_sums_step(setup);
  if (duty_ == Duty::join) return make_joining_step(setup);
  return setup.layer.op.visit([&](const auto& op) { return make_step(op, setup); });
}

void EmulatedNode::add_variants() {
  // Rows differ only near the edges, or in a short cycle.
  constexpr int64_t kRemembered = 16;
  const bool varies = !flow_.is_barrier() && is_any<Pool, Resize, Pad>(flow_.layer().op);
  for (int64_t row = 0; row < (varies ? flow_.grid().rows : 1); ++row) {
    function_.layers[0].op = op_for_row(flow_, share_, row);
    auto same = std::find_if(
        variants_.end() - std::min(kRemembered, std::ssize(variants_)), variants_.end(),
        [&](const Variant& variant) { return variant.function.layers[0].op == function_.layers[0].op; });
    if (same == variants_.end()) {
      Variant& added = variants_.emplace_back(Variant{function_});
      added.step = step_for(added.function);
      same = variants_.end() - 1;
    }
    steps_.push_back(&same->step);
  }
}

std::byte* EmulatedNode::rows_together(int index, Span rows, std::byte* staging) const {
  const Ring& ring = buffers[index];
  if (rows.first % ring.depth + rows.count <= ring.depth) return ring.corner(rows.first, regions_[index]);
  for (int64_t at = 0; at < rows.count; ++at)
    std::memcpy(staging + at * ring.row_bytes(), ring.row(rows.first + at), ring.row_bytes());
  return staging;
}

std::byte* EmulatedNode::filter_lines(const Conv& conv, int64_t row, std::byte* staging) const {
  const Sweep& sweep = conv.sweeps[0];
  const int64_t taps = inputs_[kData].shape[1];
  const Span rows = flow_.rows(kData, row);
  if (sweep.dilation == 1 && rows.count == taps) return rows_together(kData, rows, staging);
  const int64_t height = flow_.input(kData).shape[1];
  const int64_t lines = flow_.output().shape[1];
  for (int64_t tap = 0; tap < taps && !padding_.empty(); ++tap) {
    const int64_t y = row % lines * sweep.stride - sweep.pad_before + tap * sweep.dilation;
    std::memcpy(staging + tap * padding_.size(),
                y >= 0 && y < height ? buffers[kData].row(row / lines * height + y) : padding_.data(),
                padding_.size());
  }
  return staging;
}

std::byte* EmulatedNode::broadcast_part(int index, int64_t row) const {
  const Shape& out = flow_.output().shape;
  const Shape shape = raised_to(out.rank(), flow_.input(index).shape);
  const Ring& ring = buffers[index];
  const Region& region = regions_[index];
  int64_t element = region.columns.first * shape.channels() + region.channels.first;
  for (int axis = 0; axis < picking_axes(flow_, index); ++axis) {
    if (shape[axis] > 1)
      element += row / out.elements(axis + 1, row_axes(out.rank())) % out[axis] *
                 shape.elements(axis + 1, shape.rank());
  }
  return ring.data + element * ring.element_bytes;
}

// The sums are whole numbers that a double holds exactly, so their order does not matter.
void EmulatedNode::add_partial_sums(int64_t row, std::byte* total) const {
  const std::span sums(reinterpret_cast<double*>(total), share_.output.size());
  std::ranges::fill(sums, 0);
  for (const Ring& ring : partial_sums) {
    const auto* part = reinterpret_cast<const double*>(ring.row(row));
    for (size_t at = 0; at < sums.size(); ++at) sums[at] += part[at];
  }
}

void EmulatedNode::locate_inputs(int64_t row, std::byte* staging) {
  const auto* conv = flow_.layer().op.as<Conv>();
  for (int index = 0; index < input_count(); ++index) {
    View& view = inputs_[index];
    if (flow_.access(index) == Access::whole) {
      view.data = buffers[index].data;
    } else if (flow_.access(index) == Access::broadcast) {
      view.data = broadcast_part(index, row);
    } else if (index == kData && duty_ == Duty::join) {
      add_partial_sums(row, staging);
      view.data = staging;
    } else if (index == kData && conv != nullptr) {
      view.data = filter_lines(*conv, row, staging);
    } else {
      const Span rows = flow_.rows(index, row);
      if (view.shape.rank() > 1) view.shape.set(row_axes(view.shape.rank()) - 1, rows.count);
      view.data = rows_together(index, rows, staging);
    }
  }
}

void EmulatedNode::compute(int64_t row, std::byte* result, std::byte* staging, Workers& workers) {
  workers_ = &workers;
  const int64_t row_bytes = share_.output.size() * size_of(output_.dtype);
  if (flow_.is_barrier()) {
    if (row == 0) {
      locate_inputs(row, staging);
      output_.data = buffers.back().data;
      (*steps_[0])(*this);
    }
    std::memcpy(result, buffers.back().row(row), row_bytes);
    return;
  }
  locate_inputs(row, staging);
  if (is_any<Reshape>(flow_.layer().op)) {
    std::memcpy(result, inputs_[0].data + row * row_bytes % buffers[0].row_bytes(), row_bytes);
    return;
  }
  output_.data = result;
  (*steps_[steps_.size() == 1 ? 0 : row])(*this);
}

}  // namespace headrace
