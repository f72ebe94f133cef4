// Softmax and the norms.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/codec.h"

namespace headrace {
namespace {

constexpr int64_t kRowsBlock = 2048;

// Takes blocks of whole rows of real values from input 0, through `change`, to the output.
// Tile 2 of a block is the frame's last input, broadcast.
template <class Change>
void change_rows(Frame& frame, const Codec& in, const Codec& out, Change change) {
  const View& result = frame.output(0);
  const Strided last = Strided::broadcast(frame.input(frame.input_count() - 1), result.shape.rank());
  const int64_t most = std::max(kRowsBlock, result.shape.channels());
  const Walk walk(result.shape, {Strided::of(frame.input(0)), Strided::of(result), last},
                  Walk::Columns::whole);
  walk.for_each_block(frame.workers(), most, 2 * most * 4, [&](const Block& block, std::byte* scratch) {
    auto* values = reinterpret_cast<float*>(scratch);
    in.read_into(block, 0, values);
    change(block, values, values + most);
    out.write(values, block, 1);
  });
}

void scale_and_shift(float* __restrict values, int64_t rows, int64_t channels, const float* gains,
                     const float* biases) {
  for (int64_t row = 0; row < rows; ++row, values += channels) {
    for (int64_t c = 0; c < channels; ++c) values[c] = values[c] * gains[c] + biases[c];
  }
}

class GroupNormStep {
 public:
  GroupNormStep(const GroupNorm& op, const Setup& setup)
      : op_(op),
        kernels_(setup.kernels),
        in_(setup.kernels, setup.input(0)),
        out_(setup.kernels, setup.output()) {}

  // A task is an image and some whole groups, since it needs all their positions twice.
  void operator()(Frame& frame) const {
    const Shape& shape = frame.input(0).shape;
    const int64_t group_size = shape.channels() / op_.groups;
    const int64_t width = std::min(round_up(64, group_size), shape.channels());
    const int64_t parts = ceil_div(shape.channels(), width);
    const int64_t block = std::max(kRowsBlock, width);
    const int64_t bytes = width * (2 * 8 + 2 * 4) + block * 4 * (1 + op_.activation.size());
    frame.workers().for_each(
        shape[0] * parts, shape.elements(), bytes, [&](int64_t task, std::byte* scratch) {
          const int64_t first = task % parts * width;
          normalize(frame, task / parts, first, std::min(width, shape.channels() - first), scratch);
        });
  }

 private:
  void normalize(const Frame& frame, int64_t image, int64_t first, int64_t channels,
                 std::byte* scratch) const {
    const View& in = frame.input(0);
    const int64_t positions = in.shape.rows() / in.shape[0];
    const int64_t block_rows = std::max<int64_t>(1, kRowsBlock / channels);
    auto* sums = reinterpret_cast<double*>(scratch);
    double* squares = sums + channels;
    auto* gains = reinterpret_cast<float*>(squares + channels);
    float* biases = gains + channels;
    float* values = biases + channels;
    const auto block_of = [&](const View& view, const Codec& codec, int64_t row) {
      return rows_block(view.row(image * positions + row) + first * codec.element_bytes(), view.pitch,
                        codec.element_bytes(), std::min(block_rows, positions - row), channels, first);
    };

    std::fill_n(sums, 2 * channels, 0.0);
    for (int64_t row = 0; row < positions; row += block_rows) {
      const Block block = block_of(in, in_, row);
      const float* from = in_.read(block, 0, values);
      for (int64_t r = 0; r < block.rows; ++r, from += channels) {
        for (int64_t c = 0; c < channels; ++c) {
          sums[c] += from[c];
          squares[c] += static_cast<double>(from[c]) * from[c];
        }
      }
    }
    const int64_t group_size = in.shape.channels() / op_.groups;
    for (int64_t group = 0; group < channels; group += group_size) {
      const auto count = static_cast<double>(positions * group_size);
      const double mean = std::accumulate(sums + group, sums + group + group_size, 0.0) / count;
      const double power = std::accumulate(squares + group, squares + group + group_size, 0.0) / count;
      const double factor = 1 / std::sqrt(std::max(power - mean * mean, 0.0) + op_.epsilon);
      for (int64_t c = group; c < group + group_size; ++c) {
        gains[c] = static_cast<float>(factor * frame.input(1).as<float>()[first + c]);
        biases[c] = static_cast<float>(frame.input(2).as<float>()[first + c] - mean * gains[c]);
      }
    }
    for (int64_t row = 0; row < positions; row += block_rows) {
      const Block block = block_of(in, in_, row);
      in_.read_into(block, 0, values);
      scale_and_shift(values, block.rows, channels, gains, biases);
      activate(kernels_, op_.activation, values, block.size(), values + block.size());
      out_.write(values, block_of(frame.output(0), out_, row), 0);
    }
  }

  const GroupNorm& op_;
  const Kernels& kernels_;
  Codec in_;
  Codec out_;
};

}  // namespace

template <>
Step make_step(const Softmax& op, const Setup& setup) {
  const Kernels& kernels = setup.kernels;
  return [&op, &kernels, in = Codec(kernels, setup.input(0)),
          mask = Codec(kernels, setup.input(setup.input_count() - 1)),
          out = Codec(kernels, setup.output())](Frame& frame) {
    change_rows(frame, in, out, [&](const Block& block, float* values, float* spare) {
      if (op.scale != 1) kernels.apply(Math::affine, values, nullptr, values, block.size(), op.scale, 0);
      if (frame.input_count() > 1)
        kernels.apply(Math::add, values, mask.read(block, 2, spare), values, block.size(), 0, 0);
      kernels.softmax({values, block.rows, block.columns}, op.logarithm);
    });
  };
}

template <>
Step make_step(const LayerNorm& op, const Setup& setup) {
  const Kernels& kernels = setup.kernels;
  return [&op, &kernels, in = Codec(kernels, setup.input(0)),
          out = Codec(kernels, setup.output())](Frame& frame) {
    change_rows(frame, in, out, [&](const Block& block, float* values, float*) {
      kernels.normalize({values, block.rows, block.columns}, op.centre, op.epsilon);
      scale_and_shift(values, block.rows, block.columns, frame.input(1).as<float>(),
                      frame.input(2).as<float>());
    });
  };
}

template <>
Step make_step(const GroupNorm& op, const Setup& setup) {
  return GroupNormStep(op, setup);
}

}  // namespace headrace
