// Products of two activations. A task packs one panel of the right-hand side and runs rows of the left by it.
//
// The kernels multiply unsigned bytes by signed ones, so each byte of B has 128 taken from it, giving B'.
// With c for all that was taken: Σ (A - za)(B - zb) = Σ A B' + (c - zb) Σ A - za Σ (B - zb).
#include <algorithm>
#include <utility>

#include "runtime/codec.h"
#include "runtime/steps/panels.h"

namespace headrace {
namespace {

struct MatMulLayer {
  const Kernels& kernels;
  bool transpose_b;
  Codec a, b, out;
  std::vector<float> scales, biases;  // of a sum, repeated across a panel
};

class MatMulRun {
 public:
  MatMulRun(const MatMulLayer& layer, Frame& frame)
      : layer_(layer),
        frame_(frame),
        shape_(frame.output(0).shape),
        integer_(layer.a.format() != Format::float32),
        family_(integer_ ? layer.kernels.byte_dot : layer.kernels.float_dot),
        depth_(frame.input(0).shape[-1]),
        steps_(ceil_div(depth_ * packed_element_bytes(family_.packing), 4)),
        a_planes_(layer.a.format() == Format::uint16 ? 2 : 1),
        b_planes_(layer.b.format() == Format::uint16 ? 2 : 1),
        panels_(shape_[-1], family_.lanes, family_.max_vectors) {}

  void run() const {
    const int rank = shape_.rank();
    const std::array tensors = {Strided::broadcast(frame_.input(0), rank),
                                Strided::broadcast(frame_.input(1), rank), Strided::of(frame_.output(0))};
    const int64_t batches = shape_.elements(0, rank - 2);
    // Splitting the rows packs a panel twice, so it is done only to give every thread work.
    const int64_t wanted_parts = ceil_div(4 * frame_.workers().threads(), batches * panels_.count());
    const int64_t part_rows = round_up(ceil_div(shape_[-2], wanted_parts), kMaxBatchRows);
    const int64_t parts = ceil_div(shape_[-2], part_rows);
    const int64_t work = shape_.elements() * (1 + steps_ / 16);
    frame_.workers().for_each(
        batches * panels_.count() * parts, work, carve(nullptr).bytes, [&](int64_t task, std::byte* memory) {
          std::array<Tile, 3> matrices{};
          for (size_t t = 0; t < tensors.size(); ++t) {
            matrices[t] = {tensors[t].data, tensors[t].strides[rank - 2], tensors[t].strides[rank - 1]};
            int64_t batch = task / parts / panels_.count();
            for (int axis = rank - 3; axis >= 0; batch /= shape_[axis--])
              matrices[t].data += batch % shape_[axis] * tensors[t].strides[axis];
          }
          const Panel panel = panels_[task / parts % panels_.count()];
          const Scratch scratch = carve(memory);
          pack(matrices[1], panel, scratch);
          const int64_t end = std::min(shape_[-2], (task % parts + 1) * part_rows);
          for (int64_t row = task % parts * part_rows; row < end; row += batch_rows(family_, panel)) {
            compute(matrices[0], matrices[2], panel, row, std::min(batch_rows(family_, panel), end - row),
                    scratch);
          }
        });
  }

 private:
  struct Scratch {
    std::byte* packed;
    std::byte* staged;
    std::byte* sums;
    float* reals;
    double* column_terms;
    int64_t bytes;
  };

  Scratch carve(std::byte* memory) const {
    int64_t used = 0;
    const auto take = [&](int64_t bytes) {
      const int64_t offset = std::exchange(used, used + round_up(bytes, 64));
      return memory == nullptr ? nullptr : memory + offset;
    };
    const int64_t width = panels_.widest();
    return {take(b_planes_ * steps_ * width * 4),
            take(kMaxBatchRows * steps_ * 4),
            take(int64_t{a_planes_} * b_planes_ * kMaxBatchRows * width * 4),
            reinterpret_cast<float*>(take(kMaxBatchRows * width * 4)),
            reinterpret_cast<double*>(take(width * 8)),
            used};
  }

  template <class Stored, bool kTransposed>
  void pack_as(const Tile& b, const Panel& panel, const Scratch& scratch) const {
    const auto stored = [data = b.data, pitch = b.pitch, first = panel.first](int64_t channel,
                                                                              int64_t index) {
      return reinterpret_cast<const Stored*>(data + (kTransposed ? first + channel : index) *
                                                        pitch)[kTransposed ? index : first + channel];
    };
    if constexpr (std::is_same_v<Stored, float>) {
      pack_run(reinterpret_cast<float*>(scratch.packed), panel, depth_, stored);
    } else {
      for (int plane = 0; plane < b_planes_; ++plane) {
        visit_packing(family_.packing, [&]<class Element>(Element) {
          pack_run(reinterpret_cast<Element*>(scratch.packed + plane * steps_ * panel.width * 4), panel,
                   depth_, [=](int64_t channel, int64_t index) {
                     return (stored(channel, index) >> (8 * plane) & 0xff) - 128;
                   });
        });
      }
      for (int64_t channel = 0; channel < panel.width; ++channel) {
        uint32_t sum = 0;  // kMaxIntegerDepth * 65535 fits
        // The term vanishes for probabilities, which start at zero.
        const bool needed = channel < panel.channels && layer_.a.zero_point(0) != 0;
        for (int64_t index = 0, count = needed ? depth_ : 0; index < count; ++index)
          sum += stored(channel, index);
        scratch.column_terms[channel] =
            static_cast<double>(layer_.a.zero_point(0) * (depth_ * layer_.b.zero_point(0) - sum));
      }
    }
  }

  template <class Stored>
  void pack_as(const Tile& b, const Panel& panel, const Scratch& scratch) const {
    layer_.transpose_b ? pack_as<Stored, true>(b, panel, scratch) : pack_as<Stored, false>(b, panel, scratch);
  }

  void pack(const Tile& b, const Panel& panel, const Scratch& scratch) const {
    switch (layer_.b.format()) {
      case Format::uint8: return pack_as<uint8_t>(b, panel, scratch);
      case Format::uint16: return pack_as<uint16_t>(b, panel, scratch);
      default: return pack_as<float>(b, panel, scratch);
    }
  }

  template <class Stored>
  int64_t row_sum(const std::byte* row) const {
    uint32_t sum = 0;  // kMaxIntegerDepth * 65535 fits
    for (int64_t index = 0; index < depth_; ++index) sum += reinterpret_cast<const Stored*>(row)[index];
    return sum;
  }

  void multiply(const std::byte* a, int64_t pitch, int a_plane, const Panel& panel, int64_t count,
                const Scratch& scratch) const {
    const Stager stage = {&layer_.kernels, layer_.a.format(), packed_element_bytes(family_.packing), a_plane};
    const bool in_place = stage.is_copy() && depth_ * stage.staged_bytes % 4 == 0;
    std::array<const std::byte*, kMaxBatchRows> rows;
    for (int64_t row = 0; row < count; ++row) {
      if (!in_place) stage(a + row * pitch, scratch.staged + row * steps_ * 4, depth_);
      rows[row] = in_place ? a + row * pitch : scratch.staged + row * steps_ * 4;
    }
    const int64_t offset = 0;
    for (int b_plane = 0; b_plane < b_planes_; ++b_plane) {
      std::byte* sums = scratch.sums + (a_plane * b_planes_ + b_plane) * kMaxBatchRows * panel.width * 4;
      multiply_rows(family_, panel,
                    {nullptr, &offset, 1, steps_, scratch.packed + b_plane * steps_ * panel.width * 4, sums},
                    rows.data(), count);
    }
  }

  void compute(const Tile& a, const Tile& out, const Panel& panel, int64_t first, int64_t count,
               const Scratch& scratch) const {
    const std::byte* rows = a.data + first * a.pitch;
    for (int plane = 0; plane < a_planes_; ++plane) multiply(rows, a.pitch, plane, panel, count, scratch);
    const float* reals = integer_ ? scratch.reals : reinterpret_cast<const float*>(scratch.sums);
    if (integer_) {
      const int64_t taken = (b_planes_ == 2 ? 128 * 257 : 128) - layer_.b.zero_point(0);
      std::array<double, kMaxBatchRows> row_terms{};
      for (int64_t row = 0; row < count; ++row) {
        const std::byte* data = rows + row * a.pitch;
        row_terms[row] =
            static_cast<double>(taken * (a_planes_ == 2 ? row_sum<uint16_t>(data) : row_sum<uint8_t>(data)));
      }
      PlaneSums job = {.sums = reinterpret_cast<const int32_t*>(scratch.sums),
                       .plane_size = kMaxBatchRows * panel.width,
                       .rows = count,
                       .width = panel.width,
                       .row_terms = row_terms.data(),
                       .column_terms = scratch.column_terms,
                       .scales = layer_.scales.data(),
                       .biases = layer_.biases.data(),
                       .out = scratch.reals};
      weigh_planes(job, a_planes_, b_planes_);
      layer_.kernels.join_planes(job);
    }
    std::byte* corner = out.data + first * out.pitch + panel.first * layer_.out.element_bytes();
    layer_.kernels.transfer({count, panel.channels, float_source(reals, panel.width),
                             layer_.out.sink(corner, out.pitch, panel.first)});
  }

  const MatMulLayer& layer_;
  Frame& frame_;
  const Shape& shape_;
  bool integer_;
  const DotFamily& family_;
  int64_t depth_;
  int64_t steps_;
  int a_planes_;
  int b_planes_;
  PanelSplit panels_;
};

}  // namespace

template <>
Step make_step(const MatMul& op, const Setup& setup) {
  const Type& a = setup.input(0);
  const Type& b = setup.input(1);
  const float scale = a.is_quantized() ? a.quantization->scale(0) * b.quantization->scale(0) : 1;
  const Kernels& kernels = setup.kernels;
  constexpr size_t kWidest = size_t{DotFamily::kMaxVectors} * kMaxLanes;
  return [layer = MatMulLayer{kernels, op.transpose_b, Codec(kernels, a), Codec(kernels, b),
                              Codec(kernels, setup.output()), std::vector(kWidest, scale),
                              std::vector(kWidest, -0.0F)}](Frame& frame) { MatMulRun(layer, frame).run(); };
}

}  // namespace headrace
