// Reading an image between its pixels: GridSample and RoiAlign, as ONNX defines them.
#include <algorithm>
#include <cmath>

#include "runtime/step.h"
#include "runtime/steps/plain.h"

namespace headrace {
namespace {

// The pixels along one axis that a sample reads. Those outside the image have no weight.
struct AxisTaps {
  int count = 0;
  std::array<int64_t, 4> indices{};
  std::array<float, 4> weights{};
};

double reflect_into(double x, double low, double high) {
  const double range = high - low;
  if (range == 0) return low;
  const double folded = std::fmod(std::fabs(x - low), 2 * range);
  return low + (folded > range ? 2 * range - folded : folded);
}

float cubic_weight(float distance) {
  constexpr float kA = -0.75F;
  const float d = std::fabs(distance);
  return d <= 1 ? ((kA + 2) * d - (kA + 3)) * d * d + 1 : ((kA * d - 5 * kA) * d + 8 * kA) * d - 4 * kA;
}

AxisTaps grid_taps(const GridSample& op, float coordinate, int64_t extent) {
  const auto size = static_cast<float>(extent);
  const double margin = op.align_corners ? 0 : 0.5;
  const auto bring_inside = [&](double position) {
    if (op.outside == Outside::reflection) return reflect_into(position, -margin, size - 1 + margin);
    return op.outside == Outside::border ? std::clamp<double>(position, 0, size - 1) : position;
  };
  float x = op.align_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  if (!std::isfinite(x)) return {};
  if (op.interpolation == Interpolation::nearest) x = std::nearbyint(x);
  if (x < -margin || x > size - 1 + margin) x = static_cast<float>(bring_inside(x));

  AxisTaps taps = {op.interpolation == Interpolation::nearest  ? 1
                   : op.interpolation == Interpolation::linear ? 2
                                                               : 4};
  for (int tap = 0; tap < taps.count; ++tap) {
    const float position = std::floor(x) + static_cast<float>(taps.count == 4 ? tap - 1 : tap);
    const double inside = std::round(bring_inside(position));
    if (inside < 0 || inside > size - 1) continue;
    taps.indices[tap] = std::min(static_cast<int64_t>(inside), extent - 1);
    taps.weights[tap] = taps.count == 4   ? cubic_weight(x - position)
                        : taps.count == 2 ? 1 - std::fabs(x - position)
                                          : 1;
  }
  return taps;
}

// Adds the weighted pixels under every combination of the axes' taps.
void add_taps(const View& image, std::span<const AxisTaps> axes, int axis, int64_t row, float weight,
              float* __restrict sums) {
  if (axis == std::ssize(axes)) {
    const auto* pixel = reinterpret_cast<const float*>(image.row(row));
    for (int64_t c = 0, channels = image.shape.channels(); c < channels; ++c) sums[c] += weight * pixel[c];
    return;
  }
  const AxisTaps& taps = axes[axis];
  for (int tap = 0; tap < taps.count; ++tap) {
    if (taps.weights[tap] == 0) continue;
    add_taps(image, axes, axis + 1, row * image.shape[axis + 1] + taps.indices[tap],
             weight * taps.weights[tap], sums);
  }
}

AxisTaps region_taps(float x, int64_t extent) {
  if (!(x >= -1 && x <= static_cast<float>(extent))) return {};
  x = std::clamp(x, 0.0F, static_cast<float>(extent - 1));
  const int64_t low = std::min(static_cast<int64_t>(x), extent - 1);
  const float fraction = x - static_cast<float>(low);
  return {2, {low, std::min(low + 1, extent - 1)}, {1 - fraction, fraction}};
}

// One axis of a region, cut into bins of evenly spaced samples.
struct RegionAxis {
  float start;
  float bin;
  int64_t samples;

  RegionAxis(const RoiAlign& op, float from, float to, int64_t bins, int64_t extent) {
    const float shift = op.half_pixel ? 0.5F : 0;
    start = from * op.scale - shift;
    const float length = to * op.scale - shift - start;
    bin = (op.half_pixel ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
    // A bin far larger than the image would ask for samples without end.
    const float needed =
        std::isfinite(bin) ? std::clamp(std::ceil(bin), 0.0F, 4.0F * static_cast<float>(extent)) : 0;
    samples = op.samples > 0 ? op.samples : static_cast<int64_t>(needed);
  }
  float at(int64_t index, int64_t sample) const {
    return start + static_cast<float>(index) * bin +
           (static_cast<float>(sample) + 0.5F) * bin / static_cast<float>(samples);
  }
};

// ONNX takes the largest of a sample's four weighted pixels, not their sum.
void take_largest_tap(const View& image, int64_t batch, const std::array<AxisTaps, 2>& taps, float* best) {
  for (int corner = 0; corner < 4; ++corner) {
    const int64_t row =
        (batch * image.shape[1] + taps[0].indices[corner / 2]) * image.shape[2] + taps[1].indices[corner % 2];
    const float weight = taps[0].weights[corner / 2] * taps[1].weights[corner % 2];
    const auto* pixel = reinterpret_cast<const float*>(image.row(row));
    for (int64_t c = 0; c < image.shape[3]; ++c) best[c] = std::max(best[c], weight * pixel[c]);
  }
}

void align_region(const RoiAlign& op, const Frame& frame, int64_t region) {
  const View& image = frame.input(0);
  const float* corners = frame.input(1).as<float>() + region * 4;
  const int64_t batch = checked_index(frame.input(2).as<int64_t>()[region], image.shape[0]);
  const RegionAxis down(op, corners[1], corners[3], op.height, image.shape[1]);
  const RegionAxis across(op, corners[0], corners[2], op.width, image.shape[2]);
  const int64_t samples = down.samples * across.samples;
  for (int64_t bin = 0; bin < op.height * op.width; ++bin) {
    auto* out = reinterpret_cast<float*>(frame.output(0).row(region * op.height * op.width + bin));
    std::fill_n(out, image.shape[3], op.take_max && samples > 0 ? -INFINITY : 0.0F);
    for (int64_t sample = 0; sample < samples; ++sample) {
      const std::array taps = {
          region_taps(down.at(bin / op.width, sample / across.samples), image.shape[1]),
          region_taps(across.at(bin % op.width, sample % across.samples), image.shape[2])};
      if (op.take_max) {
        take_largest_tap(image, batch, taps, out);
      } else {
        add_taps(image, taps, 0, batch, 1 / static_cast<float>(samples), out);
      }
    }
  }
}

}  // namespace

template <>
Step make_step(const GridSample& op, const Setup& /*setup*/) {
  return [&op](Frame& frame) {
    constexpr int64_t kPointsPerTask = 64;
    const View& image = frame.input(0);
    const View& out = frame.output(0);
    const int axes = image.shape.rank() - 2;
    const int64_t points = out.shape.rows();
    frame.workers().for_each(
        ceil_div(points, kPointsPerTask), out.shape.elements(), 0, [&](int64_t task, std::byte*) {
          for (int64_t point = task * kPointsPerTask; point < std::min(points, (task + 1) * kPointsPerTask);
               ++point) {
            const float* coordinates = frame.input(1).as<float>() + point * axes;
            std::array<AxisTaps, 3> taps;
            for (int axis = 0; axis < axes; ++axis)
              taps[axis] = grid_taps(op, coordinates[axes - 1 - axis], image.shape[axis + 1]);
            auto* sums = reinterpret_cast<float*>(out.row(point));
            std::fill_n(sums, out.shape.channels(), 0.0F);
            add_taps(image, std::span(taps).first(axes), 0, point / (points / out.shape[0]), 1, sums);
          }
        });
  };
}

template <>
Step make_step(const RoiAlign& op, const Setup& /*setup*/) {
  return [&op](Frame& frame) {
    const Shape& shape = frame.output(0).shape;
    frame.workers().for_each(shape[0], shape.elements(), 0,
                             [&](int64_t region, std::byte*) { align_region(op, frame, region); });
  };
}

}  // namespace headrace
