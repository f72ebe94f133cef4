// The arithmetic of input edits. Every tensor here has its channels last.
#pragma once

#include "formats/archive/directives.h"
#include "ir/builder.h"

namespace headrace {

// The shape that the step takes, to give `result`. Throws Error `model-edit` if it cannot give that.
Shape shape_before(const InputEdit& edit, const Shape& result);

// `value` is float32, of the shape that shape_before gives for `result`.
ValueId add_input_step(Builder& b, const InputEdit& edit, ValueId value, const Shape& result);

// This image of RGB pixels as a raw frame, of the kind that the first step takes.
// Pixels that share their chroma have that of the first.
Tensor frame_of_image(std::span<const InputEdit> steps, const Tensor& image, const Shape& frame);

// The shape of that image.
Shape image_in_frame(std::span<const InputEdit> steps, const Shape& frame);

// Whether the step takes a camera's format, which a decoded image is not in.
constexpr bool takes_raw_frames(InputStep step) {
  return step != InputStep::normalize && step != InputStep::resize && step != InputStep::swap_red_blue;
}

// What a range of the program's input spans after the steps' normalizations, over all channels.
ValueRange normalized_range(std::span<const InputEdit> steps, ValueRange range);

}  // namespace headrace
