#include "runtime/walk.h"

#include <algorithm>

namespace headrace {

Strided Strided::broadcast(const View& view, int rank) {
  Strided result = {view.data};
  int64_t stride = size_of(view.dtype);
  for (int axis = -1; axis >= -view.shape.rank(); --axis) {
    result.strides[rank + axis] = view.shape[axis] == 1 ? 0 : stride;
    stride = axis == -1 ? view.pitch : stride * view.shape[axis];
  }
  return result;
}

Walk::Walk(const Shape& shape, std::initializer_list<Strided> tensors, Columns columns)
    : count_(static_cast<int>(tensors.size())), whole_rows_(columns == Columns::whole) {
  const Strided* tensor = tensors.begin();
  for (int t = 0; t < count_; ++t) data_[t] = tensor[t].data;
  const int protected_axes = columns == Columns::merged ? 0 : 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1 && rank_ >= protected_axes) continue;
    bool merges = rank_ > protected_axes;
    for (int t = 0; merges && t < count_; ++t)
      merges = tensor[t].strides[axis] == strides_[t][rank_ - 1] * sizes_[rank_ - 1];
    if (merges) {
      sizes_[rank_ - 1] *= shape[axis];
      continue;
    }
    for (int t = 0; t < count_; ++t) strides_[t][rank_] = tensor[t].strides[axis];
    sizes_[rank_++] = shape[axis];
  }
  while (rank_ < 2) sizes_[rank_++] = 1;
}

void Walk::for_each_block(Workers& workers, int64_t most, int64_t scratch_bytes,
                          FunctionRef<void(const Block&, std::byte*)> task) const {
  int64_t planes = 1;
  for (int axis = 2; axis < rank_; ++axis) planes *= sizes_[axis];
  const int64_t elements = planes * sizes_[1] * sizes_[0];
  if (elements == 0) return;
  const int64_t columns = whole_rows_ ? sizes_[0] : std::min(sizes_[0], most);
  const int64_t rows = std::clamp<int64_t>(most / columns, 1, sizes_[1]);
  const int64_t across = ceil_div(sizes_[0], columns);
  const int64_t down = ceil_div(sizes_[1], rows);
  workers.for_each(planes * down * across, elements, scratch_bytes, [&](int64_t index, std::byte* scratch) {
    const int64_t column = index % across * columns;
    const int64_t row = index / across % down * rows;
    Block block = {std::min(rows, sizes_[1] - row), std::min(columns, sizes_[0] - column), column, {}};
    for (int t = 0; t < count_; ++t) {
      block.tiles[t] = {data_[t] + row * strides_[t][1] + column * strides_[t][0], strides_[t][1],
                        strides_[t][0]};
    }
    int64_t plane = index / across / down;
    for (int axis = 2; axis < rank_; plane /= sizes_[axis++]) {
      for (int t = 0; t < count_; ++t) block.tiles[t].data += plane % sizes_[axis] * strides_[t][axis];
    }
    task(block, scratch);
  });
}

}  // namespace headrace
