// Copying elements. Where the memory plan has put them in place already, these do nothing.
#include <cstring>

#include "runtime/codec.h"
#include "runtime/copy.h"
#include "runtime/steps/plain.h"

namespace headrace {
namespace {

void move_elements(const Kernels& kernels, Frame& frame, const Shape& shape, const Strided& from,
                   const Strided& to) {
  if (from.data == to.data) return;
  copy_strided(kernels, frame.workers(), shape, size_of(frame.output(0).dtype), from, to);
}

void run_reshape(const Kernels& kernels, Frame& frame) {
  const View& in = frame.input(0);
  const View& out = frame.output(0);
  if (in.data == out.data) return;
  // A dense side can take the other's shape.
  if (in.is_dense()) {
    return move_elements(kernels, frame, out.shape, Strided::of(View::dense(in.dtype, out.shape, in.data)),
                         Strided::of(out));
  }
  std::byte* dense =
      out.is_dense() ? out.data : frame.workers().scratch(in.shape.elements() * size_of(in.dtype));
  in.copy_to(dense);
  if (dense == out.data) return;
  for (int64_t row = 0; row < out.shape.rows(); ++row)
    std::memcpy(out.row(row), dense + row * out.row_bytes(), out.row_bytes());
}

void run_slice(const Kernels& kernels, const Slice& op, Frame& frame) {
  const View& in = frame.input(0);
  const View& out = frame.output(0);
  Strided from = Strided::of(in);
  for (const SliceRange& range : op.ranges) {
    from.data += range.resolve(in.shape[range.axis]).first * from.strides[range.axis];
    from.strides[range.axis] *= out.shape[range.axis] > 1 ? range.step : 0;
  }
  move_elements(kernels, frame, out.shape, from, Strided::of(out));
}

void run_expand(const Kernels& kernels, Frame& frame) {
  const View& out = frame.output(0);
  move_elements(kernels, frame, out.shape, Strided::broadcast(frame.input(0), out.shape.rank()),
                Strided::of(out));
}

// Copies `part` into `whole`, from `first` along one axis.
void place_part(const Kernels& kernels, Frame& frame, const View& part, const View& whole, int axis,
                int64_t first) {
  Strided to = Strided::of(whole);
  to.data += first * to.strides[axis];
  move_elements(kernels, frame, part.shape, Strided::of(part), to);
}

template <class Element>
void gather_channels(const View& in, const View& out, std::span<const int64_t> indices, int64_t first_row,
                     int64_t rows) {
  const int64_t out_rows = std::ssize(indices) / out.shape.channels();  // for each input row
  const int64_t channels = in.shape.channels();
  const int64_t width = out.shape.channels();
  for (int64_t row = first_row; row < first_row + rows; ++row) {
    const auto* from = reinterpret_cast<const Element*>(in.row(row));
    for (int64_t part = 0; part < out_rows; ++part) {
      auto* to = reinterpret_cast<Element*>(out.row(row * out_rows + part));
      const int64_t* picks = &indices[part * width];
      for (int64_t i = 0; i < width; ++i) to[i] = from[picks[i] < 0 ? picks[i] + channels : picks[i]];
    }
  }
}

void run_gather(const Kernels& kernels, int axis, Frame& frame) {
  const View& in = frame.input(0);
  const View& out = frame.output(0);
  const View& picks = frame.input(1);
  const std::span<const int64_t> indices(picks.as<int64_t>(), picks.shape.elements());
  const int64_t length = in.shape[axis];
  for (const int64_t index : indices) checked_index(index, length);

  constexpr int64_t kRowsPerTask = 64;
  const auto for_each_rows = [&](int64_t rows, auto copy) {
    frame.workers().for_each(ceil_div(rows, kRowsPerTask), out.shape.elements(), 0,
                             [&](int64_t task, std::byte*) {
                               copy(task * kRowsPerTask, std::min(kRowsPerTask, rows - task * kRowsPerTask));
                             });
  };
  if (axis < in.shape.rank() - 1) {
    const int64_t inner = in.shape.elements(axis + 1, in.shape.rank() - 1);
    for_each_rows(out.shape.rows(), [&](int64_t first, int64_t count) {
      for (int64_t row = first; row < first + count; ++row) {
        const int64_t outer = row / inner / std::ssize(indices);
        const int64_t index = checked_index(indices[row / inner % indices.size()], length);
        std::memcpy(out.row(row), in.row((outer * length + index) * inner + row % inner), out.row_bytes());
      }
    });
  } else if (picks.shape.rank() == 0) {
    Strided from = Strided::of(in);
    from.data += checked_index(indices[0], length) * size_of(in.dtype);
    move_elements(kernels, frame, out.shape, from, Strided::of(out));
  } else {
    for_each_rows(in.shape.rows(), [&](int64_t first, int64_t count) {
      switch (size_of(in.dtype)) {
        case 1: return gather_channels<uint8_t>(in, out, indices, first, count);
        case 2: return gather_channels<uint16_t>(in, out, indices, first, count);
        case 4: return gather_channels<uint32_t>(in, out, indices, first, count);
        default: return gather_channels<uint64_t>(in, out, indices, first, count);
      }
    });
  }
}

// One element, or one for each channel if they have their own scales.
std::vector<std::byte> padding_elements(const Pad& op, const Setup& setup) {
  const Type& type = setup.output();
  if (type.is_quantized()) {
    const Codec codec(setup.kernels, type);
    return codec.encode(static_cast<float>(op.value), 0, codec.uniform() ? 1 : type.shape.channels());
  }
  std::vector<std::byte> element(size_of(type.dtype));
  narrow(&op.value, type.dtype, element.data(), 1);
  return element;
}

}  // namespace

template <>
Step make_step(const Reshape& /*op*/, const Setup& setup) {
  return [&kernels = setup.kernels](Frame& frame) { run_reshape(kernels, frame); };
}

template <>
Step make_step(const DynamicReshape& /*op*/, const Setup& setup) {
  return make_step(Reshape{}, setup);
}

template <>
Step make_step(const Transpose& op, const Setup& setup) {
  return [&op, &kernels = setup.kernels](Frame& frame) {
    const Strided in = Strided::of(frame.input(0));
    Strided from = {in.data};
    for (size_t axis = 0; axis < op.order.size(); ++axis) from.strides[axis] = in.strides[op.order[axis]];
    move_elements(kernels, frame, frame.output(0).shape, from, Strided::of(frame.output(0)));
  };
}

template <>
Step make_step(const Slice& op, const Setup& setup) {
  return [&op, &kernels = setup.kernels](Frame& frame) { run_slice(kernels, op, frame); };
}

template <>
Step make_step(const DynamicSlice& op, const Setup& setup) {
  return [&op, &kernels = setup.kernels](Frame& frame) {
    run_slice(kernels, op.resolve(frame.operands()), frame);
  };
}

template <>
Step make_step(const Expand& /*op*/, const Setup& setup) {
  return [&kernels = setup.kernels](Frame& frame) { run_expand(kernels, frame); };
}

template <>
Step make_step(const DynamicExpand& /*op*/, const Setup& setup) {
  return [&kernels = setup.kernels](Frame& frame) {
    // Where the data's shape alone decides the output's, the sizes have not been through the typing rule.
    const View& sizes = frame.input(1);
    broadcast(frame.input(0).shape, Shape(std::span(sizes.as<const int64_t>(), sizes.shape[0])));
    run_expand(kernels, frame);
  };
}

template <>
Step make_step(const Concat& op, const Setup& setup) {
  return [axis = op.axis, &kernels = setup.kernels](Frame& frame) {
    int64_t first = 0;
    for (int index = 0; index < frame.input_count(); ++index) {
      place_part(kernels, frame, frame.input(index), frame.output(0), axis, first);
      first += frame.input(index).shape[axis];
    }
  };
}

template <>
Step make_step(const Pad& op, const Setup& setup) {
  return [&op, &kernels = setup.kernels, padding = padding_elements(op, setup)](Frame& frame) {
    const View& in = frame.input(0);
    const View& out = frame.output(0);
    const int rank = out.shape.rank();
    const View filler = View::dense(out.dtype, {std::ssize(padding) / size_of(out.dtype)}, padding.data());
    if (rank > 0)
      move_elements(kernels, frame, out.shape, Strided::broadcast(filler, rank), Strided::of(out));
    Strided to = Strided::of(out);
    for (int axis = 0; axis < rank; ++axis) to.data += op.before[axis] * to.strides[axis];
    move_elements(kernels, frame, in.shape, Strided::of(in), to);
  };
}

template <>
Step make_step(const Gather& op, const Setup& setup) {
  return [axis = op.axis, &kernels = setup.kernels](Frame& frame) { run_gather(kernels, axis, frame); };
}

template <>
Step make_step(const UpdateState& op, const Setup& setup) {
  return [axis = op.axis, &kernels = setup.kernels](Frame& frame) {
    const View& state = frame.output(0);
    const View& rows = frame.input(1);
    const int64_t position = *frame.input(2).as<int64_t>();
    if (position < 0 || position > state.shape[axis] - rows.shape[axis]) {
      throw Error("index-range", cat(count_of(rows.shape[axis], "row"), " at position ", position,
                                     " would not fit in a state of ", state.shape[axis]));
    }
    place_part(kernels, frame, rows, state, axis, position);
  };
}

}  // namespace headrace
