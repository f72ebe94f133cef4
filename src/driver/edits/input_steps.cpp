#include "driver/edits/input_steps.h"

#include <algorithm>
#include <cmath>

#include "ir/algebra.h"

namespace headrace {
namespace {

[[noreturn]] void refuse_step(const InputEdit& edit, const Shape& result, std::string_view need) {
  throw Error("model-edit",
              cat("the input step ", edit.step, " needs ", need, ", but what follows it takes ", result,
                  ", with the channels last"),
              "check the step against the model's input, and the order of the steps");
}

// With the centres of the corner pixels half a pixel in, as image libraries have them.
Resampling bilinear_table(int64_t from, int64_t to) {
  Resampling table = {.taps = 2};
  const double ratio = static_cast<double>(from) / static_cast<double>(to);
  for (int64_t position = 0; position < to; ++position) {
    const double centre =
        std::clamp((static_cast<double>(position) + 0.5) * ratio - 0.5, 0.0, static_cast<double>(from - 1));
    const auto before = static_cast<int32_t>(centre);
    const auto share = static_cast<float>(centre - before);
    table.indices.insert(table.indices.end(), {before, std::min(before + 1, static_cast<int32_t>(from - 1))});
    table.weights.insert(table.weights.end(), {1 - share, share});
  }
  return table;
}

// From video range to full range.
constexpr float kLumaGain = 255.0F / 219;
constexpr float kChromaGain = 255.0F / 224;

ValueId rgb_from_yuv(Builder& b, ValueId yuv) {
  const std::vector<float> matrix = {kLumaGain,
                                     0,
                                     1.402F * kChromaGain,  // red
                                     kLumaGain,
                                     -0.344136F * kChromaGain,
                                     -0.714136F * kChromaGain,  // green
                                     kLumaGain,
                                     1.772F * kChromaGain,
                                     0};
  const ValueId centred = minus(b, yuv, b.add_constant(Tensor::of(std::vector<float>{16, 128, 128})));
  return b.add(Dense{{Activation::of(Math::clip, 0, 255)}},
               {centred, b.add_constant(Tensor::of({3, 3}, matrix)), filled(b, {3}, 0)});
}

// The samples of Y, U or V among a frame's bytes, each of which serves a block of pixels.
struct FramePlane {
  int64_t first;
  int64_t stride;
  int64_t tall;
  int64_t wide;
};

std::array<FramePlane, 3> planes_of(InputStep step, int64_t pixels) {
  constexpr FramePlane kLuma = {0, 1, 1, 1};
  switch (step) {
    case InputStep::yuy2_to_yuv: return {{{0, 2, 1, 1}, {1, 4, 1, 2}, {3, 4, 1, 2}}};
    case InputStep::nv12_to_yuv: return {{kLuma, {pixels, 2, 2, 2}, {pixels + 1, 2, 2, 2}}};
    case InputStep::nv21_to_yuv: return {{kLuma, {pixels + 1, 2, 2, 2}, {pixels, 2, 2, 2}}};
    case InputStep::i420_to_yuv: return {{kLuma, {pixels, 1, 2, 2}, {pixels + pixels / 4, 1, 2, 2}}};
    case InputStep::rgbx_to_rgb: return {{{0, 4, 1, 1}, {1, 4, 1, 1}, {2, 4, 1, 1}}};
    default: return {{{0, 3, 1, 1}, {1, 3, 1, 1}, {2, 3, 1, 1}}};
  }
}

std::array<float, 3> yuv_of_pixel(std::span<const float> rgb) {
  const float luma = 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2];
  return {16 + luma / kLumaGain, 128 + (rgb[2] - luma) / 1.772F / kChromaGain,
          128 + (rgb[0] - luma) / 1.402F / kChromaGain};
}

ValueId yuv_from_frame(Builder& b, InputStep step, ValueId frame, const Shape& result) {
  const int64_t height = result[1];
  const int64_t width = result[2];
  const ValueId bytes = b.reshape(frame, {result[0], -1});
  std::vector<ValueId> planes;
  for (const auto& [first, stride, tall, wide] : planes_of(step, height * width)) {
    const int64_t count = height / tall * (width / wide);
    const ValueId samples = b.slice(bytes, 1, first, first + (count - 1) * stride + 1, stride);
    const ValueId blocks = b.reshape(samples, {result[0], height / tall, 1, width / wide, 1});
    planes.push_back(b.reshape(b.add(Expand{{result[0], height / tall, tall, width / wide, wide}}, {blocks}),
                               {result[0], height, width, 1}));
  }
  return b.concat(planes, 3);
}

}  // namespace

Shape shape_before(const InputEdit& edit, const Shape& result) {
  if (edit.step == InputStep::normalize) {
    for (const int64_t count : {std::ssize(edit.mean), std::ssize(edit.std)}) {
      if (result.rank() == 0 || (count != 1 && count != result.channels()))
        refuse_step(edit, result, count_of(count, "channel"));
    }
    return result;
  }
  if (result.rank() != 4 || !result.is_fixed() || result.elements() == 0)
    refuse_step(edit, result, "an image");
  if (edit.step == InputStep::resize) return result.with(1, edit.size[0]).with(2, edit.size[1]);
  if (result.channels() != 3) refuse_step(edit, result, "3 channels");
  if (edit.step == InputStep::swap_red_blue || edit.step == InputStep::yuv_to_rgb) return result;
  if (edit.step == InputStep::rgbx_to_rgb) return result.with(3, 4);
  if (result[2] % 2 != 0) refuse_step(edit, result, "an even width");
  if (edit.step == InputStep::yuy2_to_yuv) return result.with(3, 2);
  if (result[1] % 2 != 0) refuse_step(edit, result, "an even height");
  return result.with(1, result[1] / 2);
}

ValueId add_input_step(Builder& b, const InputEdit& edit, ValueId value, const Shape& result) {
  switch (edit.step) {
    case InputStep::normalize: {
      const bool shifts = std::ranges::count(edit.mean, 0.0F) != std::ssize(edit.mean);
      return over(b, shifts ? minus(b, value, b.add_constant(Tensor::of(edit.mean))) : value,
                  b.add_constant(Tensor::of(edit.std)));
    }
    case InputStep::resize:
      return b.add(Resize{{bilinear_table(edit.size[0], result[1]), bilinear_table(edit.size[1], result[2])}},
                   {value});
    case InputStep::swap_red_blue: return take(b, value, 3, {2, 1, 0});
    case InputStep::yuv_to_rgb: return rgb_from_yuv(b, value);
    case InputStep::rgbx_to_rgb: return b.slice(value, 3, 0, 3);
    default: return yuv_from_frame(b, edit.step, value, result);
  }
}

ValueRange normalized_range(std::span<const InputEdit> steps, ValueRange range) {
  for (const InputEdit& step : steps) {
    if (step.step != InputStep::normalize) continue;
    std::vector<float> ends;
    for (size_t channel = 0; channel < std::max(step.mean.size(), step.std.size()); ++channel) {
      for (const float end : {range.low, range.high})
        ends.push_back((end - step.mean[channel % step.mean.size()]) / step.std[channel % step.std.size()]);
    }
    range = {std::ranges::min(ends), std::ranges::max(ends)};
  }
  return range;
}

Shape image_in_frame(std::span<const InputEdit> steps, const Shape& frame) {
  const bool is_planar = planes_of(steps[0].step, 0)[1].tall == 2;
  return frame.with(1, frame[1] * (is_planar ? 2 : 1)).with(3, 3);
}

Tensor frame_of_image(std::span<const InputEdit> steps, const Tensor& image, const Shape& frame) {
  std::vector<float> pixels = image.to_vector<float>();
  if (steps[0].step != InputStep::rgbx_to_rgb ||
      std::ranges::count(steps, InputStep::yuv_to_rgb, &InputEdit::step) > 0) {
    for (size_t at = 0; at < pixels.size(); at += 3)
      std::ranges::copy(yuv_of_pixel(std::span(pixels).subspan(at, 3)), &pixels[at]);
  }
  const int64_t height = image.shape()[1];
  const int64_t width = image.shape()[2];
  const int64_t size = frame.elements(1, 4);
  std::vector<float> bytes(frame.elements());
  for (int channel = 0; channel < 3; ++channel) {
    auto [at, stride, tall, wide] = planes_of(steps[0].step, height * width)[channel];
    for (int64_t y = 0; y < height; y += tall) {
      for (int64_t x = 0; x < width; x += wide, at += stride)
        bytes[at] = std::round(pixels[(y * width + x) * 3 + channel]);
    }
  }
  for (int64_t copy = 1; copy < frame[0]; ++copy) std::copy_n(bytes.begin(), size, &bytes[copy * size]);
  return Tensor::of(frame, std::move(bytes));
}

}  // namespace headrace
