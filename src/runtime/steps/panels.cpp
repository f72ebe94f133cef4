#include "runtime/steps/panels.h"

#include <algorithm>

namespace headrace {
namespace {

template <class From, class To>
void stage_plane(const std::byte* from, std::byte* to, int64_t count, int plane) {
  const auto* __restrict in = reinterpret_cast<const From*>(from);
  auto* __restrict out = reinterpret_cast<To*>(to);
  if (plane == 0) {
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<uint8_t>(in[i]);
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<uint8_t>(in[i] >> 8);
  }
}

}  // namespace

void multiply_rows(const DotFamily& family, const Panel& panel, DotTile tile, const std::byte** rows,
                   int64_t count) {
  const DotKernel* kernel = family.tiles[panel.vectors - 1];
  const DotKernel* const shortest = kernel + DotFamily::kHeights - 1;
  for (int64_t done = 0; done < count; done += kernel->rows) {
    const int64_t left = count - done;
    while (kernel != shortest && kernel[1].rows >= left) ++kernel;
    if (left < kernel->rows) std::fill_n(rows + count, kernel->rows - left, rows[count - 1]);
    tile.rows = rows + done;
    kernel->run(tile);
    tile.sums += kernel->rows * panel.width * 4;
  }
}

void Stager::operator()(const std::byte* from, std::byte* to, int64_t count) const {
  if (is_copy()) {
    std::memcpy(to, from, count * staged_bytes);
  } else if (format == Format::uint8) {
    stage_plane<uint8_t, int16_t>(from, to, count, 0);
  } else if (staged_bytes == 1) {
    stage_plane<uint16_t, uint8_t>(from, to, count, plane);
  } else {
    stage_plane<uint16_t, int16_t>(from, to, count, plane);
  }
}

void add_plane_sums(const int32_t* sums, int plane, double* totals, int64_t count) {
  const double weight = 1 << (8 * plane);
  for (int64_t i = 0; i < count; ++i) totals[i] += sums[i] * weight;
}

}  // namespace headrace
