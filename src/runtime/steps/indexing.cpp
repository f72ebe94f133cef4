// Gathers and scatters with computed positions.
#include <algorithm>
#include <cstring>

#include "runtime/step.h"
#include "runtime/steps/plain.h"

namespace headrace {
namespace {

// Calls `visit(position in the indices, position in the data)`, both flat.
template <class Visit>
void for_each_element(const Shape& data, const View& indices, int axis, Visit visit) {
  const Shape& shape = indices.shape;
  const int last = shape.rank() - 1;
  const int64_t axis_stride = data.elements(axis + 1, last + 1);
  const int64_t width = shape.channels();
  for (int64_t row = 0, rows = shape.rows(); row < rows; ++row) {
    int64_t base = 0;
    int64_t stride = data.channels();
    int64_t rest = row;
    for (int i = last - 1; i >= 0; stride *= data[i], rest /= shape[i--])
      base += i == axis ? 0 : rest % shape[i] * stride;
    for (int64_t column = 0; column < width; ++column) {
      const int64_t index = checked_index(indices.as<int64_t>()[row * width + column], data[axis]);
      visit(row * width + column, base + index * axis_stride + (axis == last ? 0 : column));
    }
  }
}

// Calls `visit(position in the picked tensor, position in the data, count)` for each index tuple.
template <class Visit>
void for_each_tuple(const Shape& data, const View& indices, int batch_axes, Visit visit) {
  const int length = static_cast<int>(indices.shape.channels());
  const int64_t count = data.elements(batch_axes + length, data.rank());
  const int64_t per_batch = indices.shape.elements(batch_axes, indices.shape.rank() - 1);
  for (int64_t tuple = 0, tuples = indices.shape.rows(); tuple < tuples; ++tuple) {
    int64_t position = tuple / per_batch;
    for (int i = 0; i < length; ++i) {
      const int64_t extent = data[batch_axes + i];
      position = position * extent + checked_index(indices.as<int64_t>()[tuple * length + i], extent);
    }
    visit(tuple * count, position * count, count);
  }
}

auto gatherer(const Frame& frame) {
  const View& data = frame.input(0);
  return [from = data.data, to = frame.output(0).data, bytes = size_of(data.dtype)](
             int64_t picked, int64_t position, int64_t count = 1) {
    std::memcpy(to + picked * bytes, from + position * bytes, count * bytes);
  };
}

// Copies the data to the output, and returns what applies updates to it.
auto scatterer(const Frame& frame, Scattering scattering) {
  const View& out = frame.output(0);
  frame.input(0).copy_to(out.data);
  return
      [&out, scattering, updates = frame.input(2).data](int64_t picked, int64_t position, int64_t count = 1) {
        const int64_t bytes = size_of(out.dtype);
        if (scattering == Scattering::replace) {
          std::memcpy(out.data + position * bytes, updates + picked * bytes, count * bytes);
          return;
        }
        visit_wide(out.dtype, [&]<class Wide>(Wide) {
          for (int64_t i = 0; i < count; ++i) {
            Wide a;
            Wide b;
            widen(out.dtype, out.data + (position + i) * bytes, &a, 1);
            widen(out.dtype, updates + (picked + i) * bytes, &b, 1);
            const Wide result = scattering == Scattering::add        ? wrapping_add(a, b)
                                : scattering == Scattering::multiply ? wrapping_multiply(a, b)
                                : scattering == Scattering::max      ? std::max(a, b)
                                                                     : std::min(a, b);
            narrow(&result, out.dtype, out.data + (position + i) * bytes, 1);
          }
        });
      };
}

}  // namespace

template <>
Step make_step(const GatherElements& op, const Setup& /*setup*/) {
  return [&op](Frame& frame) {
    for_each_element(frame.input(0).shape, frame.input(1), op.axis, gatherer(frame));
  };
}

template <>
Step make_step(const GatherND& op, const Setup& /*setup*/) {
  return [&op](Frame& frame) {
    for_each_tuple(frame.input(0).shape, frame.input(1), op.batch_axes, gatherer(frame));
  };
}

template <>
Step make_step(const ScatterElements& op, const Setup& /*setup*/) {
  return [&op](Frame& frame) {
    for_each_element(frame.input(0).shape, frame.input(1), op.axis, scatterer(frame, op.scattering));
  };
}

template <>
Step make_step(const ScatterND& op, const Setup& /*setup*/) {
  return [&op](Frame& frame) {
    for_each_tuple(frame.input(0).shape, frame.input(1), 0, scatterer(frame, op.scattering));
  };
}

template <>
Step make_step(const NonZero& /*op*/, const Setup& /*setup*/) {
  return [](Frame& frame) {
    const Shape& shape = frame.input(0).shape;
    const std::span<const uint8_t> flags(frame.input(0).as<uint8_t>(), shape.elements());
    const int64_t count = std::ssize(flags) - std::ranges::count(flags, 0);
    auto* out = frame.resize_output(0, {shape.rank(), count}).as<int64_t>();
    for (int64_t position = 0; position < std::ssize(flags); ++position) {
      if (flags[position] == 0) continue;
      int64_t rest = position;
      for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--])
        out[axis * count] = rest % shape[axis];
      ++out;
    }
  };
}

}  // namespace headrace
