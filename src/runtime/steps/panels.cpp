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
    if (tile.row_terms != nullptr) tile.row_terms += kernel->rows;
  }
}

void add_column_terms(const int16_t* weights, const Panel& panel, int64_t steps, int32_t* terms) {
  auto* wrapping = reinterpret_cast<uint32_t*>(terms);
  const int64_t width = panel.width;
  for (int64_t step = 0; step < steps; step += 2, weights += 4 * width) {
    const int16_t* next = weights + 2 * width;
    for (int64_t channel = 0; channel < width; ++channel)
      wrapping[channel] -=
          weights[2 * channel] * next[2 * channel] + weights[2 * channel + 1] * next[2 * channel + 1];
  }
}

void Stager::operator()(const std::byte* from, std::byte* to, int64_t count) const {
  if (is_copy()) {
    std::memcpy(to, from, count * staged_bytes);
  } else if (format == Format::uint8) {
    kernels->widen(from, to, count, 0);
  } else if (plane == kWhole) {
    const auto* in = reinterpret_cast<const uint16_t*>(from);
    std::transform(in, in + count, reinterpret_cast<uint16_t*>(to),
                   [](uint16_t code) { return code ^ 0x8000; });
  } else if (staged_bytes == 1) {
    stage_plane<uint16_t, uint8_t>(from, to, count, plane);
  } else {
    stage_plane<uint16_t, int16_t>(from, to, count, plane);
  }
}

void weigh_planes(PlaneSums& job, int a_planes, int b_planes) {
  job.planes = a_planes * b_planes;
  for (int plane = 0; plane < job.planes; ++plane)
    job.weights[plane] = 1 << (8 * (plane / b_planes + plane % b_planes));
}

int64_t greatest_mass(const View& weights) {
  const int64_t depth = weights.shape.elements(1, weights.shape.rank());
  int64_t greatest = 0;
  for (int64_t row = 0; row < weights.shape[0]; ++row) {
    const int8_t* first = weights.as<const int8_t>() + row * depth;
    int32_t mass = 0;
    for (int64_t at = 0; at < depth; ++at) mass += first[at] < 0 ? -first[at] : first[at];
    greatest = std::max<int64_t>(greatest, mass);
  }
  return greatest;
}

}  // namespace headrace
