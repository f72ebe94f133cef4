#include "runtime/copy.h"

#include <algorithm>
#include <cstring>

namespace headrace {
namespace {

template <int kBytes>
void copy_elements(const Block& block) {
  const Tile from = block.tiles[0];
  const Tile to = block.tiles[1];
  for (int64_t row = 0, rows = block.rows, columns = block.columns; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(to.data + row * to.pitch + column * to.stride,
                  from.data + row * from.pitch + column * from.stride, kBytes);
    }
  }
}

// The innermost axis along which the tensor is contiguous, or -1.
int contiguous_axis(const Shape& shape, const Strided& tensor, int64_t element_bytes) {
  int axis = shape.rank() - 1;
  while (axis >= 0 && (shape[axis] == 1 || tensor.strides[axis] != element_bytes)) --axis;
  return axis;
}

Tile turned(const Tile& tile) { return {tile.data, tile.stride, tile.pitch}; }

// For tensors that are contiguous along different axes. Blocks are nearly square in those two directions, so
// both sides use whole cache lines.
void copy_transposed(const Kernels& kernels, Workers& workers, const Shape& shape, int64_t element_bytes,
                     const Strided& from, int read_axis, const Strided& to, int write_axis) {
  struct Side {
    int64_t length;
    int64_t other_stride;
  };
  Shape rest = shape;
  const auto take_run = [&](int axis, const Strided& own, const Strided& other) {
    Side side = {shape[axis], other.strides[axis]};
    rest.set(axis, 1);
    for (--axis; axis >= 0 && axis != read_axis && axis != write_axis; --axis) {
      if (own.strides[axis] != side.length * element_bytes) break;
      if (other.strides[axis] != side.length * side.other_stride) break;
      side.length *= shape[axis];
      rest.set(axis, 1);
    }
    return side;
  };
  const Side read = take_run(read_axis, from, to);
  const Side write = take_run(write_axis, to, from);
  constexpr int64_t kEdge = 64;
  const int64_t read_edge =
      std::min(read.length, round_up(kEdge * kEdge / std::min(write.length, kEdge), kEdge));
  const int64_t write_edge = std::min(write.length, round_up(kEdge * kEdge / read_edge, kEdge));
  const int64_t across = ceil_div(read.length, read_edge);
  const int64_t down = ceil_div(write.length, write_edge);
  workers.for_each(rest.elements() * down * across, shape.elements(), 0, [&](int64_t index, std::byte*) {
    const int64_t r = index % across * read_edge;
    const int64_t w = index / across % down * write_edge;
    std::byte* in = from.data + r * element_bytes + w * write.other_stride;
    std::byte* out = to.data + w * element_bytes + r * read.other_stride;
    int64_t plane = index / across / down;
    for (int axis = rest.rank() - 1; axis >= 0; plane /= rest[axis--]) {
      in += plane % rest[axis] * from.strides[axis];
      out += plane % rest[axis] * to.strides[axis];
    }
    const int64_t reads = std::min(read_edge, read.length - r);
    const int64_t writes = std::min(write_edge, write.length - w);
    if (element_bytes == 4) {
      kernels.transpose(in, write.other_stride, out, read.other_stride, writes, reads);
      return;
    }
    const Tile from_tile = {in, write.other_stride, element_bytes};
    const Tile to_tile = {out, element_bytes, read.other_stride};
    const Block block = {writes, reads, 0, {from_tile, to_tile}};
    // The longer side goes innermost.
    copy_block(reads > writes ? block : Block{reads, writes, 0, {turned(from_tile), turned(to_tile)}},
               element_bytes);
  });
}

}  // namespace

void copy_block(const Block& block, int64_t element_bytes) {
  const Tile& from = block.tiles[0];
  const Tile& to = block.tiles[1];
  if (from.stride == element_bytes && to.stride == element_bytes) {
    for (int64_t row = 0; row < block.rows; ++row) {
      std::memcpy(to.data + row * to.pitch, from.data + row * from.pitch, block.columns * element_bytes);
    }
    return;
  }
  switch (element_bytes) {
    case 1: return copy_elements<1>(block);
    case 2: return copy_elements<2>(block);
    case 4: return copy_elements<4>(block);
    default: return copy_elements<8>(block);
  }
}

void copy_strided(const Kernels& kernels, Workers& workers, const Shape& shape, int64_t element_bytes,
                  const Strided& from, const Strided& to) {
  constexpr int64_t kBlockBytes = 16384;
  if (shape.elements() == 0) return;
  const int read_axis = contiguous_axis(shape, from, element_bytes);
  const int write_axis = contiguous_axis(shape, to, element_bytes);
  if (read_axis != write_axis && read_axis >= 0 && write_axis >= 0)
    return copy_transposed(kernels, workers, shape, element_bytes, from, read_axis, to, write_axis);
  const Walk walk(shape, {from, to});
  walk.for_each_block(workers, kBlockBytes / element_bytes, 0,
                      [&](const Block& block, std::byte*) { copy_block(block, element_bytes); });
}

}  // namespace headrace
