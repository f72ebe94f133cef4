// Sampling images, and choosing boxes.
#include <algorithm>
#include <limits>

#include "formats/onnx/operators.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

Results import_suppression(OnnxNode& n) {
  const auto setting = [&](int index, double fallback, DType dtype) {
    return n.has_input(index) ? n.reshape(n.input(index), {}) : number(n, fallback, dtype);
  };
  return n.add(NonMaxSuppression{n.flag("center_point_box")},
               {n.input(0), n.input(1), setting(2, 0, DType::int64), setting(3, 0, DType::float32),
                setting(4, -std::numeric_limits<double>::infinity(), DType::float32)});
}

Results import_grid_sample(OnnxNode& n) {
  std::string_view mode = n.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  const GridSample sample = {
      *parse_enum<Interpolation>(mode),
      *parse_enum<Outside>(n.choice("padding_mode", {"zeros", "border", "reflection"})),
      n.flag("align_corners")};
  const ValueId image = n.channels_last(n.cast(n.input(0), DType::float32));
  return n.cast(n.channels_first(n.add(sample, {image, n.input(1)})), n.dtype(n.input(0)));
}

Results import_roi_align(OnnxNode& n) {
  const bool half_pixel = n.opset() >= 16 && n.choice("coordinate_transformation_mode",
                                                      {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const RoiAlign align = {n.integer("output_height", 1),
                          n.integer("output_width", 1),
                          n.integer("sampling_ratio", 0),
                          n.number("spatial_scale", 1),
                          half_pixel,
                          n.choice("mode", {"avg", "max"}) == "max"};
  return n.channels_first(n.add(align, {n.channels_last(n.input(0)), n.input(1), n.indices(2)}));
}

// Every position as (x, y, [z,] 1), times each image's matrix.
Results import_affine_grid(OnnxNode& n) {
  const Shape image(n.known_integers(1));
  expect(image.rank() == 4 || image.rank() == 5, "its image has the shape ", image);
  const Shape space = image.slice(2, image.rank());
  std::vector<ValueId> coordinates;
  for (int axis = space.rank() - 1; axis >= 0; --axis) {
    const auto length = static_cast<float>(space[axis]);
    const float step = 2 / (n.flag("align_corners") ? std::max(length - 1, 1.0F) : length);
    const ValueId line = scaled(n, n.cast(integers(n, counting(space[axis])), DType::float32), step,
                                n.flag("align_corners") ? -1 : step / 2 - 1);
    coordinates.push_back(n.add(Expand{space.to_vector()}, {along_axis(n, line, axis, space.rank())}));
  }
  coordinates.push_back(filled(n, space, 1));
  const ValueId positions = n.reshape(stacked(n, coordinates, -1), {-1, space.rank() + 1});
  const ValueId grid = matrix_product(n, positions, swapped_last_axes(n, n.input(0)));
  return n.reshape(grid, Shape{image[0]}.followed_by(space).followed_by({space.rank()}).to_vector());
}

}  // namespace

std::vector<Operator> vision_operators() {
  using enum Device;
  return {
      {"AffineGrid", import_affine_grid, npu},
      {"GridSample", import_grid_sample, host},
      {"NonMaxSuppression", import_suppression, host},
      {"RoiAlign", import_roi_align, host},
  };
}

}  // namespace headrace
