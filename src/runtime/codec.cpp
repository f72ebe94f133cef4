#include "runtime/codec.h"

#include <algorithm>

namespace headrace {
namespace {

// Rows narrower than this waste much of their last vector. A Codec repeats their scales kMaxLanes times, so
// that many rows can be taken as one that fills its vectors.
constexpr int64_t kNarrowRow = 64;

}  // namespace

Codec::Codec(const Kernels& kernels, const Type& type)
    : kernels_(&kernels),
      format_(!type.is_quantized()         ? Format::float32
              : type.dtype == DType::uint8 ? Format::uint8
                                           : Format::uint16),
      uniform_(!type.is_quantized() || type.quantization->scales.size() <= 1),
      channels_(uniform_ ? 1 : type.shape.channels()) {
  const int64_t length = channels_ * (channels_ < kNarrowRow ? kMaxLanes : 1) + kMaxLanes;
  const bool scaled = type.is_quantized() && !type.quantization->scales.empty();
  for (int64_t i = 0; i < length; ++i) {
    zero_points_.push_back(scaled ? type.quantization->zero_point(i % channels_) : 0);
    scales_.push_back(scaled ? type.quantization->scale(i % channels_) : 1);
    inverse_scales_.push_back(1 / scales_.back());
  }
}

Source Codec::source(const std::byte* data, int64_t pitch, int64_t channel) const {
  if (uniform_) channel = 0;
  return {data, pitch, format_, &zero_points_[channel], &scales_[channel], nullptr, uniform_};
}

Sink Codec::sink(std::byte* data, int64_t pitch, int64_t channel) const {
  if (uniform_) channel = 0;
  return {data, pitch, format_, &zero_points_[channel], &inverse_scales_[channel], uniform_};
}

const float* Codec::read(const Block& block, int tile, float* buffer) const {
  const Tile& from = block.tiles[tile];
  if (format_ == Format::float32 && from.stride == 4 &&
      (block.rows == 1 || from.pitch == block.columns * 4)) {
    return reinterpret_cast<const float*>(from.data);
  }
  read_into(block, tile, buffer);
  return buffer;
}

void Codec::read_into(const Block& block, int tile, float* buffer) const {
  const Tile& from = block.tiles[tile];
  const Source in = source(from.data, from.pitch, block.first_column);
  const Sink out = float_sink(buffer, block.columns);
  if (from.stride == element_bytes() || block.columns == 1) {
    transfer_dense(*kernels_, {block.rows, block.columns, in, out});
  } else if (from.stride == 0) {
    kernels_->transfer({block.rows, 1, in, out});
    for (float* row = buffer; row != buffer + block.size(); row += block.columns)
      std::fill_n(row, block.columns, *row);
  } else {
    // One channel of wider rows, which a walk has turned into columns.
    for (int64_t row = 0; row < block.rows; ++row) {
      kernels_->transfer({block.columns, 1, source(from.data + row * from.pitch, from.stride, 0),
                          float_sink(buffer + row * block.columns, 1)});
    }
  }
}

void Codec::write(const float* values, const Block& block, int tile) const {
  const Tile& to = block.tiles[tile];
  if (to.stride == element_bytes() || block.columns == 1) {
    transfer_dense(*kernels_, {block.rows, block.columns, float_source(values, block.columns),
                               sink(to.data, to.pitch, block.first_column)});
    return;
  }
  for (int64_t row = 0; row < block.rows; ++row) {
    kernels_->transfer({block.columns, 1, float_source(values + row * block.columns, 1),
                        sink(to.data + row * to.pitch, to.stride, 0)});
  }
}

std::vector<std::byte> Codec::encode(float value, int64_t first_channel, int64_t count) const {
  const std::vector<float> values(count, value);
  std::vector<std::byte> stored(count * element_bytes());
  kernels_->transfer({1, count, float_source(values.data(), count), sink(stored.data(), 0, first_channel)});
  return stored;
}

void transfer_dense(const Kernels& kernels, Transfer job) {
  const bool adds = job.addend.data != nullptr;
  const auto is_dense = [&](const auto& side) {
    return job.rows == 1 || side.pitch == job.channels * format_bytes(side.format);
  };
  const auto is_uniform = [](const auto& side) { return side.uniform || side.format == Format::float32; };
  const bool dense = is_dense(job.in) && is_dense(job.out) && (!adds || is_dense(job.addend));
  const bool uniform = is_uniform(job.in) && is_uniform(job.out) && is_uniform(job.addend);
  const bool narrow = job.rows >= kMaxLanes && job.channels < kNarrowRow && job.channels % kMaxLanes != 0;
  if (!dense || !(uniform || narrow)) return kernels.transfer(job);

  const int64_t total = job.rows * job.channels;
  job.channels = uniform ? kMaxLanes : job.channels * kMaxLanes;
  job.rows = total / job.channels;
  const auto repitch = [&](auto& side) { side.pitch = job.channels * format_bytes(side.format); };
  repitch(job.in), repitch(job.out), repitch(job.addend);
  kernels.transfer(job);

  job.in.data += job.rows * job.in.pitch;
  job.out.data += job.rows * job.out.pitch;
  if (adds) job.addend.data += job.rows * job.addend.pitch;
  job.channels = total - job.rows * job.channels;
  job.rows = 1;
  kernels.transfer(job);
}

bool try_fuse(const Activation& activation, Transfer& job) {
  if (activation.empty()) return true;
  if (activation.is(Math::clip)) {
    job.activation = Fused::clip;
  } else if (activation.is(Math::leaky_relu)) {
    job.activation = Fused::leaky_relu;
  } else if (activation.is(Math::silu)) {
    job.activation = Fused::silu;
  } else {
    return false;
  }
  job.alpha = activation.terms[0].alpha;
  job.beta = activation.terms[0].beta;
  return true;
}

void activate(const Kernels& kernels, const Activation& activation, float* values, int64_t count,
              float* spare) {
  const auto operand = [&](int index) {
    return index == 0 || index == activation.size() ? values : spare + (index - 1) * count;
  };
  for (int index = 0; index < activation.size(); ++index) {
    const Term& term = activation.terms[index];
    kernels.apply(term.function, operand(term.a), operand(term.b), operand(index + 1), count, term.alpha,
                  term.beta);
  }
}

}  // namespace headrace
