#include "ops/vision.h"

namespace headrace {

std::vector<Type> NonMaxSuppression::infer(const Operands& in) const {
  in.expect_count(5);
  for (int index = 0; index < 2; ++index) {
    in.expect_dtype(index, DType::float32);
    in.expect_rank(index, 3);
  }
  const Shape& scores = in.shape(1);
  in.expect_shape(0, scores.with(1, scores.dim(2)).with(2, 4));
  in.expect_scalar(2, DType::int64);
  in.expect_scalar(3, DType::float32);
  in.expect_scalar(4, DType::float32);
  return {{DType::int64, Shape{0, 3}.with(0, Dim::unbounded())}};
}

std::vector<Type> GridSample::infer(const Operands& in) const {
  in.expect_count(2);
  in.expect_floats();
  const Shape& image = in.shape(0);
  expect(image.rank() >= 3 && image.rank() <= 5, "it cannot sample an image of shape ", image);
  in.expect_rank(1, image.rank());
  in.expect_shape(1, in.shape(1).with(0, image.dim(0)).with(-1, image.rank() - 2));
  expect(merged_dim(image, 1, image.rank() - 1) != Dim(0), "its image is empty");
  return {{DType::float32, in.shape(1).with(-1, image.dim(-1))}};
}

std::vector<Type> RoiAlign::infer(const Operands& in) const {
  in.expect_count(3);
  in.expect_dtype(0, DType::float32);
  in.expect_dtype(1, DType::float32);
  in.expect_dtype(2, DType::int64);
  in.expect_rank(0, 4);
  in.expect_rank(2, 1);
  in.expect_shape(1, in.shape(2).followed_by({4}));
  expect(height >= 1 && width >= 1 && samples >= 0 && samples <= 1024, "it pools to ", height, " by ", width,
         " with ", samples, " samples");
  expect(merged_dim(in.shape(0), 1, 3) != Dim(0), "its image is empty");
  return {{DType::float32, in.shape(0).with(0, in.shape(1).dim(0)).with(1, height).with(2, width)}};
}

}  // namespace headrace
