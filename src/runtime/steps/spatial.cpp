// Pooling and resizing. A task is one row of the output.
#include <algorithm>
#include <cstring>
#include <limits>

#include "runtime/codec.h"

namespace headrace {
namespace {

// The taps [first, end) of one window that fall on the positions [low, high).
struct TapRange {
  int64_t origin, first, end;

  TapRange(const Sweep& sweep, int64_t kernel, int64_t output, int64_t low, int64_t high)
      : origin(output * sweep.stride - sweep.pad_before),
        first(std::min(kernel, ceil_div(std::max<int64_t>(low - origin, 0), sweep.dilation))),
        end(std::clamp(ceil_div(std::max<int64_t>(high - origin, 0), sweep.dilation), first, kernel)) {}
  int64_t count() const { return end - first; }
};

// Calls `combine(line, x, taps, count, rest of the scratch)` with the input pixels under each window. Lines
// are counted through the batch.
template <class Combine>
void for_each_window(const Pool& op, Frame& frame, int64_t scratch_bytes, Combine combine) {
  const View& in = frame.input(0);
  const Shape& out = frame.output(0).shape;
  const int64_t taps_bytes =
      round_up(std::min(op.kernel[0], in.shape[1]) * std::min(op.kernel[1], in.shape[2]) * 8, 64);
  const auto task = [&](int64_t line, std::byte* scratch) {
    auto* taps = reinterpret_cast<const std::byte**>(scratch);
    const TapRange down(op.sweeps[0], op.kernel[0], line % out[1], 0, in.shape[1]);
    const int64_t top = line / out[1] * in.shape[1] + down.origin;
    for (int64_t x = 0; x < out[2]; ++x) {
      const TapRange across(op.sweeps[1], op.kernel[1], x, 0, in.shape[2]);
      int64_t count = 0;
      for (int64_t i = down.first; i < down.end; ++i) {
        const int64_t row = (top + i * op.sweeps[0].dilation) * in.shape[2] + across.origin;
        for (int64_t j = across.first; j < across.end; ++j)
          taps[count++] = in.row(row + j * op.sweeps[1].dilation);
      }
      combine(line, x, taps, count, scratch + taps_bytes);
    }
  };
  frame.workers().for_each(out[0] * out[1], in.shape.elements(), taps_bytes + scratch_bytes, task);
}

Step make_max_pool(const Pool& op, const Setup& setup) {
  return
      [&op, &kernels = setup.kernels, format = Codec(setup.kernels, setup.output()).format()](Frame& frame) {
        const View& out = frame.output(0);
        const int64_t channels = out.shape[3];
        for_each_window(
            op, frame, 0, [&](int64_t line, int64_t x, const std::byte** taps, int64_t count, std::byte*) {
              std::byte* pixel = out.row(line * out.shape[2] + x);
              if (count > 0) {
                kernels.maximum({taps, count, channels, format, pixel});
              } else if (format == Format::float32) {
                std::fill_n(reinterpret_cast<float*>(pixel), channels, std::numeric_limits<float>::lowest());
              } else {
                std::memset(pixel, 0, out.row_bytes());
              }
            });
      };
}

// Adds the real values of a window's pixels to `totals`. `sums` has room for an integer a channel.
void add_window(const Kernels& kernels, const Codec& in, Gathered window, std::byte* sums, float* totals) {
  if (in.format() == Format::float32) {
    window.out = reinterpret_cast<std::byte*>(totals);
    return kernels.accumulate(window);
  }
  constexpr int64_t kMostTaps = 32768;  // 16-bit codes that an int32 can sum
  const int64_t channels = window.channels;
  Transfer job = {1, channels, in.source(sums, 0, 0), float_sink(totals, channels)};
  job.in.format = Format::int32;
  job.addend = float_source(totals, channels);
  for (int64_t first = 0; first < window.count; first += kMostTaps) {
    const int64_t count = std::min(kMostTaps, window.count - first);
    // With all zero points but one taken off first, the sum reads like a single wide value.
    for (int64_t c = 0; c < channels; ++c) {
      reinterpret_cast<int32_t*>(sums)[c] = static_cast<int32_t>((1 - count) * in.zero_point(c));
    }
    kernels.accumulate({window.rows + first, count, channels, in.format(), sums});
    kernels.transfer(job);
  }
}

// One over the number of a window's taps that fall on the image or on counted padding.
float averaging_factor(const Pool& op, const Shape& image, int64_t y, int64_t x) {
  const auto& [top, bottom, left, right] = op.counted_pads;
  const int64_t taps = TapRange(op.sweeps[0], op.kernel[0], y, -top, image[1] + bottom).count() *
                       TapRange(op.sweeps[1], op.kernel[1], x, -left, image[2] + right).count();
  return taps > 0 ? 1.0F / static_cast<float>(taps) : 0;
}

Step make_average_pool(const Pool& op, const Setup& setup) {
  return [&op, &kernels = setup.kernels, in = Codec(setup.kernels, setup.input(0)),
          out = Codec(setup.kernels, setup.output())](Frame& frame) {
    const Shape& image = frame.input(0).shape;
    const View& result = frame.output(0);
    const int64_t channels = image[3];
    const int64_t vector_bytes = round_up(channels * 4, 64);
    const auto average = [&](int64_t line, int64_t x, const std::byte** taps, int64_t count,
                             std::byte* scratch) {
      auto* values = reinterpret_cast<float*>(scratch + vector_bytes);
      std::fill_n(values, channels, 0.0F);
      add_window(kernels, in, {taps, count, channels, in.format(), nullptr}, scratch, values);
      const float factor = averaging_factor(op, image, line % result.shape[1], x);
      kernels.apply(Math::affine, values, nullptr, values, channels, factor, 0);
      const Sink pixel = out.sink(result.row(line * result.shape[2] + x), 0, 0);
      kernels.transfer({1, channels, float_source(values, channels), pixel});
    };
    for_each_window(op, frame, 2 * vector_bytes, average);
  };
}

void resize_by_copying(const Resize& op, Frame& frame) {
  const View& in = frame.input(0);
  const View& out = frame.output(0);
  const int64_t bytes = out.row_bytes();
  frame.workers().for_each(
      out.shape[0] * out.shape[1], out.shape.elements(), 0, [&](int64_t line, std::byte*) {
        const int64_t y = line / out.shape[1] * in.shape[1] + op.axes[0].indices[line % out.shape[1]];
        for (int64_t x = 0; x < out.shape[2]; ++x) {
          std::memcpy(out.row(line * out.shape[2] + x), in.row(y * in.shape[2] + op.axes[1].indices[x]),
                      bytes);
        }
      });
}

void add_weighted(const Resampling& table, int64_t position, int64_t tap, const float* __restrict from,
                  float* __restrict to, int64_t count) {
  const float weight = table.taps == 1 ? 1 : table.weights[position * table.taps + tap];
  if (tap == 0) {
    for (int64_t i = 0; i < count; ++i) to[i] = weight * from[i];
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] += weight * from[i];
  }
}

// Down the image first, into one line of real values, and then across it.
void resize_by_mixing(const Resize& op, const Codec& in_codec, const Codec& out_codec, Frame& frame) {
  const View& in = frame.input(0);
  const View& out = frame.output(0);
  const Resampling& down = op.axes[0];
  const Resampling& across = op.axes[1];
  const int64_t channels = in.shape[3];
  const int64_t in_line = in.shape[2] * channels;
  const int64_t floats = 2 * in_line + out.shape[2] * channels;
  frame.workers().for_each(
      out.shape[0] * out.shape[1], out.shape.elements(), floats * 4, [&](int64_t line, std::byte* scratch) {
        auto* buffer = reinterpret_cast<float*>(scratch);
        float* mixed = buffer + in_line;
        float* result = mixed + in_line;
        const int64_t y = line % out.shape[1];
        for (int64_t tap = 0; tap < down.taps; ++tap) {
          std::byte* from =
              in.row((line / out.shape[1] * in.shape[1] + down.indices[y * down.taps + tap]) * in.shape[2]);
          const Block block = rows_block(from, in.pitch, in_codec.element_bytes(), in.shape[2], channels);
          add_weighted(down, y, tap, in_codec.read(block, 0, buffer), mixed, in_line);
        }
        for (int64_t x = 0; x < out.shape[2]; ++x) {
          for (int64_t tap = 0; tap < across.taps; ++tap) {
            add_weighted(across, x, tap, mixed + across.indices[x * across.taps + tap] * channels,
                         result + x * channels, channels);
          }
        }
        out_codec.write(result,
                        rows_block(out.row(line * out.shape[2]), out.pitch, out_codec.element_bytes(),
                                   out.shape[2], channels),
                        0);
      });
}

}  // namespace

template <>
Step make_step(const Pool& op, const Setup& setup) {
  return op.pooling == Pooling::max ? make_max_pool(op, setup) : make_average_pool(op, setup);
}

template <>
Step make_step(const Resize& op, const Setup& setup) {
  if (op.only_copies()) return [&op](Frame& frame) { resize_by_copying(op, frame); };
  return [&op, in = Codec(setup.kernels, setup.input(0)),
          out = Codec(setup.kernels, setup.output())](Frame& frame) { resize_by_mixing(op, in, out, frame); };
}

}  // namespace headrace
