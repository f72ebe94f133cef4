// Reductions, running sums and top-k.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "runtime/codec.h"
#include "runtime/copy.h"
#include "runtime/steps/plain.h"

namespace headrace {
namespace {

constexpr int64_t kReduceColumns = 256;
constexpr int64_t kReduceBlock = 2048;

// What a reduction of nothing gives. For an integer maximum that is the stored type's lowest value.
template <class Wide>
Wide identity_of(Reduction reduction, DType dtype) {
  if (reduction != Reduction::max && reduction != Reduction::min)
    return reduction == Reduction::product ? 1 : 0;
  const bool highest = reduction == Reduction::min;
  if constexpr (std::is_floating_point_v<Wide>) {
    return highest ? std::numeric_limits<Wide>::infinity() : -std::numeric_limits<Wide>::infinity();
  } else {
    return visit_dtype(dtype, [&]<class T>(T) -> Wide {
      if constexpr (std::is_integral_v<T>)
        return highest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
      return 0;
    });
  }
}

// Folds `rows` dense rows of `columns` values into the totals, in order.
template <class Wide, class T>
void fold_into(Reduction reduction, Wide* __restrict totals, const T* values, int64_t rows, int64_t columns) {
  const auto fold = [&](auto combine) {
    for (int64_t row = 0; row < rows; ++row, values += columns) {
      for (int64_t c = 0; c < columns; ++c) totals[c] = combine(totals[c], static_cast<Wide>(values[c]));
    }
  };
  switch (reduction) {
    case Reduction::max: return fold([](Wide a, Wide b) { return b > a || std::isnan(b) ? b : a; });
    case Reduction::min: return fold([](Wide a, Wide b) { return b < a || std::isnan(b) ? b : a; });
    case Reduction::product: return fold([](Wide a, Wide b) { return wrapping_multiply(a, b); });
    default: return fold([](Wide a, Wide b) { return wrapping_add(a, b); });
  }
}

// T is what a block is read as: float for real values, and Wide for integers.
template <class Wide, class T>
class Reducer {
 public:
  Reducer(const Reduce& op, const Setup& setup)
      : op_(op), in_(setup.kernels, setup.input(0)), out_(setup.kernels, setup.output()) {}

  void operator()(Frame& frame) const {
    const View& in = frame.input(0);
    const bool across_channels = op_.last == in.shape.rank();
    const int64_t channels = in.shape.channels();
    const int64_t length = in.shape.elements(op_.first, op_.last);
    const int64_t inner_rows = across_channels ? 1 : in.shape.elements(op_.last, in.shape.rank() - 1);
    const int64_t rows = in.shape.elements(op_.first, std::min(op_.last, in.shape.rank() - 1));
    const int64_t parts = across_channels ? 1 : ceil_div(channels, kReduceColumns);
    const int64_t tasks = frame.output(0).shape.rows() * parts;
    frame.workers().for_each(
        tasks, in.shape.elements(), (kReduceColumns + kReduceBlock) * 8,
        [&](int64_t task, std::byte* scratch) {
          auto* totals = reinterpret_cast<Wide*>(scratch);
          auto* buffer = reinterpret_cast<T*>(totals + kReduceColumns);
          const int64_t out_row = task / parts;
          const int64_t first = task % parts * kReduceColumns;
          const int64_t end = across_channels ? channels : std::min(channels, first + kReduceColumns);
          const int64_t kept = across_channels ? 1 : end - first;
          std::byte* top = in.row(out_row / inner_rows * rows * inner_rows + out_row % inner_rows);
          std::fill_n(totals, kept, identity_of<Wide>(op_.reduction, in.dtype));
          for (int64_t column = first; column < end; column += kReduceColumns) {
            const int64_t columns = std::min(kReduceColumns, end - column);
            for (int64_t row = 0; row < rows; row += kReduceBlock / columns) {
              const int64_t pitch = inner_rows * in.pitch;
              const Block block =
                  rows_block(top + row * pitch + column * size_of(in.dtype), pitch, size_of(in.dtype),
                             std::min(kReduceBlock / columns, rows - row), columns, column);
              fold_into(op_.reduction, totals, read(block, in.dtype, buffer), block.size() / kept, kept);
            }
          }
          const auto divisor =
              static_cast<Wide>(op_.reduction == Reduction::mean ? std::max<int64_t>(length, 1) : 1);
          for (int64_t c = 0; c < kept; ++c) buffer[c] = static_cast<T>(totals[c] / divisor);
          write(buffer, frame.output(0), out_row, first, kept);
        });
  }

 private:
  const T* read(const Block& block, DType dtype, T* buffer) const {
    if constexpr (std::is_same_v<T, float>) {
      return in_.read(block, 0, buffer);
    } else {
      const Tile& tile = block.tiles[0];
      for (int64_t row = 0; row < block.rows; ++row)
        widen(dtype, tile.data + row * tile.pitch, buffer + row * block.columns, block.columns);
      return buffer;
    }
  }

  void write(const T* values, const View& out, int64_t row, int64_t first, int64_t count) const {
    std::byte* to = out.row(row) + first * size_of(out.dtype);
    if constexpr (std::is_same_v<T, float>) {
      out_.write(values, rows_block(to, out.pitch, size_of(out.dtype), 1, count, first), 0);
    } else {
      narrow(values, out.dtype, to, count);
    }
  }

  const Reduce& op_;
  Codec in_;
  Codec out_;
};

template <class Wide>
void run_scan(const Scan& op, Frame& frame) {
  const View& in = frame.input(0);
  const AxisSplit split(in.shape, op.axis);
  const int64_t count = in.shape.elements();
  auto* values = reinterpret_cast<Wide*>(frame.workers().scratch(count * 8));
  widen(in.dtype, in.data, values, count);
  for (int64_t line = 0; line < split.lines(); ++line) {
    Wide total = identity_of<Wide>(op.reduction, in.dtype);
    for (int64_t i = 0; i < split.length; ++i) {
      Wide& value = values[split.at(line, op.reverse ? split.length - 1 - i : i)];
      const Wide before = total;
      fold_into(op.reduction, &total, &value, 1, 1);
      value = op.exclusive ? before : total;
    }
  }
  narrow(values, in.dtype, frame.output(0).data, count);
}

template <class Wide>
void run_top_k(const TopK& op, Frame& frame) {
  const View& in = frame.input(0);
  const AxisSplit from(in.shape, op.axis);
  const AxisSplit to(frame.output(0).shape, op.axis);
  const int64_t bytes = size_of(in.dtype);
  frame.workers().for_each(
      from.lines(), in.shape.elements(), 3 * from.length * 8, [&](int64_t line, std::byte* scratch) {
        auto* values = reinterpret_cast<Wide*>(scratch + from.length * 8);
        auto* order = reinterpret_cast<int64_t*>(values + from.length);
        std::byte* start = in.data + from.at(line, 0) * bytes;
        copy_block({1, from.length, 0, {{{start, 0, from.inner * bytes}, {scratch, 0, bytes}}}}, bytes);
        widen(in.dtype, scratch, values, from.length);
        std::iota(order, order + from.length, 0);
        // NaN counts as the largest value, as in NumPy, which also keeps the order strict.
        const auto below = [](Wide a, Wide b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
        std::partial_sort(order, order + to.length, order + from.length, [&](int64_t a, int64_t b) {
          if (below(values[a], values[b])) return !op.largest;
          return below(values[b], values[a]) ? op.largest : a < b;
        });
        for (int64_t i = 0; i < to.length; ++i) {
          std::memcpy(frame.output(0).data + to.at(line, i) * bytes, scratch + order[i] * bytes, bytes);
          frame.output(1).as<int64_t>()[to.at(line, i)] = order[i];
        }
      });
}

}  // namespace

template <>
Step make_step(const Reduce& op, const Setup& setup) {
  if (setup.input(0).real_dtype() == DType::float32) return Reducer<double, float>(op, setup);
  if (setup.input(0).dtype == DType::uint64) return Reducer<uint64_t, uint64_t>(op, setup);
  return Reducer<int64_t, int64_t>(op, setup);
}

template <>
Step make_step(const Scan& op, const Setup& setup) {
  return [&op, dtype = setup.input(0).dtype](Frame& frame) {
    visit_wide(dtype, [&]<class Wide>(Wide) { run_scan<Wide>(op, frame); });
  };
}

template <>
Step make_step(const TopK& op, const Setup& setup) {
  return [&op, dtype = setup.input(0).dtype](Frame& frame) {
    visit_wide(dtype, [&]<class Wide>(Wide) { run_top_k<Wide>(op, frame); });
  };
}

}  // namespace headrace
