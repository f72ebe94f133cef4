#include "runtime/preprocess.h"

#include <algorithm>
#include <cmath>

#include "ops/spatial.h"

namespace headrace {
namespace {

Framing frame_image(const ImageView& image, ResizeMode mode, int64_t width, int64_t height) {
  Framing framing = {image.width, image.height, width, height};
  if (mode == ResizeMode::stretch) return framing;
  const double across = static_cast<double>(width) / image.width;
  const double down = static_cast<double>(height) / image.height;
  const double scale = mode == ResizeMode::crop ? std::max(across, down) : std::min(across, down);
  framing.width = std::max<int64_t>(1, std::llrint(image.width * scale));
  framing.height = std::max<int64_t>(1, std::llrint(image.height * scale));
  if (mode != ResizeMode::letterbox_corner) {
    framing.left = (width - framing.width) / 2;
    framing.top = (height - framing.height) / 2;
  }
  return framing;
}

// A triangle filter for the positions [first, end) of an axis that is scaled from `from` pixels to `to`.
Resampling triangle_filter(int64_t from, int64_t to, int64_t first, int64_t end, bool widens) {
  const double ratio = static_cast<double>(from) / static_cast<double>(to);
  const double reach = widens ? std::max(ratio, 1.0) : 1;
  Resampling table = {from == to ? 1 : static_cast<int64_t>(std::ceil(2 * reach))};
  for (int64_t position = first; position < end; ++position) {
    const double centre = (static_cast<double>(position) + 0.5) * ratio - 0.5;
    const auto lowest = static_cast<int64_t>(std::floor(centre - reach)) + 1;
    float total = 0;
    for (int64_t index = lowest; index < lowest + table.taps; ++index) {
      const bool inside = index >= 0 && index < from;
      const double weight =
          inside ? std::max(0.0, 1 - std::fabs(static_cast<double>(index) - centre) / reach) : 0;
      table.indices.push_back(static_cast<int32_t>(std::clamp<int64_t>(index, 0, from - 1)));
      total += table.weights.emplace_back(static_cast<float>(weight));
    }
    std::for_each(table.weights.end() - table.taps, table.weights.end(),
                  [&](float& weight) { weight /= total; });
  }
  return table;
}

// One row of the scaled image, as whole RGB values. `line` has room for a row of the original.
void scale_row(const ImageView& image, const Resampling& down, int64_t row, const Resampling& across,
               float* __restrict line, float* __restrict out) {
  const int64_t length = int64_t{image.width} * 3;
  std::fill_n(line, length, 0.0F);
  for (int64_t tap = row * down.taps; tap < (row + 1) * down.taps; ++tap) {
    const uint8_t* pixels = &image.pixels[down.indices[tap] * image.pitch];
    const float weight = down.weights[tap];
    for (int64_t i = 0; i < length; ++i) line[i] += weight * static_cast<float>(pixels[i]);
  }
  for (int64_t x = 0, outputs = across.outputs(); x < outputs; ++x) {
    std::array<float, 3> sums = {0.5F, 0.5F, 0.5F};
    for (int64_t tap = x * across.taps; tap < (x + 1) * across.taps; ++tap) {
      for (int c = 0; c < 3; ++c) sums[c] += across.weights[tap] * line[across.indices[tap] * 3 + c];
    }
    for (int c = 0; c < 3; ++c) out[x * 3 + c] = static_cast<float>(static_cast<int>(sums[c]));
  }
}

// Writes one row of RGB values to the model's channels.
void normalize_row(const float* rgb, int64_t width, const Preprocessing& how, float* out,
                   int64_t channel_stride, int64_t pixel_stride) {
  if (how.mean.size() == 1) {
    for (int64_t x = 0; x < width; ++x, rgb += 3) {
      const float luma = std::nearbyint(0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2]);  // ITU-R BT.601
      out[x * pixel_stride] = (luma - how.mean[0]) / how.std[0];
    }
    return;
  }
  for (int c = 0; c < 3; ++c, out += channel_stride) {
    const float* from = rgb + (how.bgr ? 2 - c : c);
    const float mean = how.mean[c];
    const float deviation = how.std[c];
    for (int64_t x = 0; x < width; ++x) out[x * pixel_stride] = (from[x * 3] - mean) / deviation;
  }
}

}  // namespace

Box Framing::to_image(const Box& box) const {
  const auto map = [](float position, int64_t corner, int64_t scaled, int original) {
    const auto size = static_cast<float>(original);
    const float mapped = (position - static_cast<float>(corner)) * size / static_cast<float>(scaled);
    return mapped > 0 ? std::min(mapped, size) : 0;
  };
  return {map(box.x0, left, width, image_width), map(box.y0, top, height, image_height),
          map(box.x1, left, width, image_width), map(box.y1, top, height, image_height)};
}

PreparedImage prepare_image(const ImageView& image, const Preprocessing& preprocessing, const Type& input) {
  const bool last = preprocessing.channels_last;
  const int64_t height = input.shape[last ? 1 : 2];
  const int64_t width = input.shape[last ? 2 : 3];
  const int64_t channels = input.shape[last ? 3 : 1];
  const Framing framing = frame_image(image, preprocessing.resize_mode, width, height);
  const int64_t left = std::max<int64_t>(framing.left, 0);
  const int64_t top = std::max<int64_t>(framing.top, 0);
  const bool widens = preprocessing.resize_mode == ResizeMode::crop;

  const Tensor values = Tensor::build(DType::float32, input.shape, [&](std::byte* data) {
    // Only now, since an input too large for the machine has been refused.
    const Resampling across = triangle_filter(image.width, framing.width, left - framing.left,
                                              std::min(framing.width, width - framing.left), widens);
    const Resampling down = triangle_filter(image.height, framing.height, top - framing.top,
                                            std::min(framing.height, height - framing.top), widens);
    auto* out = reinterpret_cast<float*>(data);
    std::vector<float> line(int64_t{image.width} * 3);
    std::vector<float> rgb(width * 3);
    for (int64_t y = 0; y < height; ++y) {
      std::ranges::fill(rgb, static_cast<float>(preprocessing.pad_value));
      if (y >= top && y - top < down.outputs())
        scale_row(image, down, y - top, across, line.data(), &rgb[left * 3]);
      normalize_row(rgb.data(), width, preprocessing, out + y * width * (last ? channels : 1),
                    last ? 1 : height * width, last ? channels : 1);
    }
    const int64_t size = height * width * channels;
    for (int64_t copy = 1; copy < input.shape[0]; ++copy) std::copy_n(out, size, out + copy * size);
  });
  return {values.cast(input.dtype), framing};
}

}  // namespace headrace
