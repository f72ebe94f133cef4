// Deciding how images become a model's input.
#pragma once

#include "base/reporter.h"
#include "formats/archive/archive.h"

namespace headrace {

// Whether a tensor of this shape can hold images, and if so whether its channels come last.
std::optional<bool> has_image_channels_last(const Shape& shape);

bool sets_normalization(const ImageOptions& options);

// What the exporter's metadata says of a model's preprocessing.
std::optional<Preprocessing> preprocessing_in_metadata(const std::map<std::string, std::string>& metadata);

// The user's settings over `known`, fitted to the model's first input. Nothing if neither says anything.
// Throws Error `preprocess` if the user's do not fit.
std::optional<Preprocessing> choose_preprocessing(const ImageOptions& options,
                                                  const std::optional<Preprocessing>& known,
                                                  const Shape& input, Reporter& reporter);

// The same for a program whose first input passes through these steps. Images are normalized once, and a
// program that takes a camera's raw frames has no preprocessing.
std::optional<Preprocessing> choose_preprocessing(const ImageOptions& options,
                                                  std::optional<Preprocessing> known, const Shape& input,
                                                  std::span<const InputEdit> steps, Reporter& reporter);

// The error for images that have no preprocessing. It names the flags.
Error preprocessing_needed(const std::string& input_name, const Shape& input);

// "RGB, letterbox, pixel / 255".
std::string to_string(const Preprocessing& preprocessing);

}  // namespace headrace
