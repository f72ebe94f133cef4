// Between a tensor's stored values and the real numbers that they stand for.
#pragma once

#include <vector>

#include "runtime/walk.h"

namespace headrace {

constexpr int64_t format_bytes(Format format) {
  return format == Format::uint8 ? 1 : format == Format::uint16 ? 2 : 4;
}

// A float or quantized type, with its scales laid out for the kernels.
class Codec {
 public:
  Codec(const Kernels& kernels, const Type& type);

  Format format() const { return format_; }
  int64_t element_bytes() const { return format_bytes(format_); }
  // Whether all channels have the same scale.
  bool uniform() const { return uniform_; }
  int32_t zero_point(int64_t channel) const { return zero_points_[uniform_ ? 0 : channel]; }

  // `data` points at `channel` of the first row.
  Source source(const std::byte* data, int64_t pitch, int64_t channel) const;
  Sink sink(std::byte* data, int64_t pitch, int64_t channel) const;

  // The tile's real values, dense: in `buffer`, or where they are if they are that already.
  const float* read(const Block& block, int tile, float* buffer) const;
  void read_into(const Block& block, int tile, float* buffer) const;
  void write(const float* values, const Block& block, int tile) const;

  // The stored form of `value`, for `count` channels.
  std::vector<std::byte> encode(float value, int64_t first_channel, int64_t count) const;

 private:
  const Kernels* kernels_;
  Format format_;
  bool uniform_;
  int64_t channels_;
  std::vector<int32_t> zero_points_;
  std::vector<float> scales_;
  std::vector<float> inverse_scales_;
};

// A block of one tile: rows of contiguous elements.
inline Block rows_block(std::byte* data, int64_t pitch, int64_t element_bytes, int64_t rows, int64_t columns,
                        int64_t first_column = 0) {
  return {rows, columns, first_column, {{{data, pitch, element_bytes}}}};
}

inline Source float_source(const float* data, int64_t channels) {
  return {reinterpret_cast<const std::byte*>(data), channels * 4};
}
inline Sink float_sink(float* data, int64_t channels) {
  return {reinterpret_cast<std::byte*>(data), channels * 4};
}

// Runs a transfer between Codecs' sources and sinks, first reshaping dense rows to suit the vectors.
void transfer_dense(const Kernels& kernels, Transfer job);

// Sets the transfer's activation, if the kernel has this one built in.
bool try_fuse(const Activation& activation, Transfer& job);

// Applies the activation in place. `spare` has room for `count` floats for each of its terms.
void activate(const Kernels& kernels, const Activation& activation, float* values, int64_t count,
              float* spare);

}  // namespace headrace
