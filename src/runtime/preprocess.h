// From an image to a model's input.
#pragma once

#include "base/image.h"
#include "base/type.h"
#include "program/processing.h"
#include "runtime/boxes.h"

namespace headrace {

// An Image's pixels, or a camera's, whose rows may have gaps between them.
struct ImageView {
  ImageView(const uint8_t* pixels, int width, int height, int64_t pitch)
      : pixels(pixels), width(width), height(height), pitch(pitch) {}
  ImageView(const Image& image)
      : ImageView(image.pixels.data(), image.width, image.height, int64_t{image.width} * 3) {}

  const uint8_t* pixels;
  int width, height;
  int64_t pitch;
};

// Where an image lies in a model's input: scaled to `width` by `height`, with its corner at `left`, `top`.
struct Framing {
  int image_width = 0, image_height = 0;
  int64_t width = 0, height = 0;
  int64_t left = 0, top = 0;  // negative if it is cropped

  // From the input's pixels to the image's own, and clipped to it.
  Box to_image(const Box& box) const;
};

struct PreparedImage {
  Tensor input;
  Framing framing;
};

// `input` is the type of an image input, for which `preprocessing` is valid. A batch repeats the image.
//
// Resizing is bilinear, as OpenCV's, which detectors are trained with. Cropping also filters when it
// shrinks, as Pillow does, which classifiers are trained with.
PreparedImage prepare_image(const ImageView& image, const Preprocessing& preprocessing, const Type& input);

}  // namespace headrace
