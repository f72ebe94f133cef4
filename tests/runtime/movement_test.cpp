#include <algorithm>
#include <numeric>

#include "runtime/harness.h"

namespace headrace::testing {
namespace {

Shape draw_small_shape(int least = 1) {
  Shape shape;
  for (int rank = draw(1, 4); rank > 0; --rank) shape.push_back(draw(least, 5));
  return shape;
}

// One type of each size.
Tensor draw_counting(const Shape& shape) {
  return counting(shape, draw_from(std::array{DType::float32, DType::uint8, DType::int16, DType::int64}));
}

// The tensor whose element at each index is the one of `x` at `source(index)`.
Tensor picked_from(const Tensor& x, const Shape& shape, const std::function<Index(const Index&)>& source) {
  return tabulate(shape, [&, values = x.to_vector<double>()](const Index& at) {
    return values[position_in(x.shape(), source(at), x.shape().rank())];
  });
}

AssertionResult transpose_is_right(const Tensor& x, const std::vector<int>& order) {
  Shape shape;
  for (const int axis : order) shape.push_back(x.shape()[axis]);
  return is_exactly(run_layer(Transpose{order}, {x}), picked_from(x, shape, [&](const Index& at) {
                      Index source{};
                      for (size_t axis = 0; axis < order.size(); ++axis) source[order[axis]] = at[axis];
                      return source;
                    }));
}

TEST(Transpose, TakesAnyOrder) {
  EXPECT_TRUE(for_all([] {
    const Tensor x = draw_counting(draw_small_shape());
    std::vector<int> order;
    for (int axis = 0; axis < x.shape().rank(); ++axis) order.insert(order.begin() + draw(0, axis), axis);
    return transpose_is_right(x, order);
  }));
}

TEST(Transpose, CutsLargeImagesIntoBlocks) {
  for (const DType dtype : {DType::float32, DType::uint16}) {
    EXPECT_TRUE(transpose_is_right(counting({1, 3, 75, 80}, dtype), {0, 2, 3, 1}));
    EXPECT_TRUE(transpose_is_right(counting({2, 9, 15, 70}, dtype), {0, 3, 1, 2}));
  }
}

TEST(Slice, StepsEitherWayAlongAnyAxes) {
  EXPECT_TRUE(for_all([] {
    const Tensor x = draw_counting(draw_small_shape());
    Shape shape = x.shape();
    Slice op;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (draw(0, 1) == 0) continue;
      const int extent = static_cast<int>(shape[axis]);
      const SliceRange range = {axis, draw(0, extent - 1), draw(0, extent),
                                draw_from(std::array{1, 2, -1, -2})};
      int64_t count = 0;
      for (int64_t i = range.start; range.step > 0 ? i < range.end : i > range.end; i += range.step) ++count;
      shape.set(axis, count);
      op.ranges.push_back(range);
    }
    return is_exactly(run_layer(op, {x}), picked_from(x, shape, [&](Index at) {
                        for (const SliceRange& range : op.ranges)
                          at[range.axis] = range.start + at[range.axis] * range.step;
                        return at;
                      }));
  }));
}

TEST(Concat, JoinsPartsThatMayBeEmpty) {
  EXPECT_TRUE(for_all([] {
    const Shape first = draw_small_shape(0);
    const int axis = draw(0, first.rank() - 1);
    const Tensor a = draw_counting(first);
    const Tensor b = counting(first.with(axis, draw(0, 2)), a.dtype());
    const Tensor expected = tabulate(first.with(axis, first[axis] + b.shape()[axis]), [&](Index at) {
      const Tensor& part = at[axis] < first[axis] ? a : b;
      if (&part == &b) at[axis] -= first[axis];
      return position_in(part.shape(), at, first.rank());
    });
    return is_exactly(run_layer(Concat{axis}, {a, b}), expected.cast(DType::int64).cast(a.dtype()));
  }));
}

TEST(Concat, TakesAnEmptyPartBesideASingleChannel) {
  EXPECT_TRUE(is_exactly(run_layer(Concat{1}, {counting({3, 1}), counting({3, 0})}), counting({3, 1})));
}

TEST(Reshape, KeepsTheOrderOfElements) {
  for (const Shape& shape : {Shape{24}, Shape{6, 4}, Shape{2, 12}, Shape{24, 1}}) {
    EXPECT_TRUE(is_exactly(run_layer(Reshape{shape.to_vector()}, {counting({2, 3, 4})}), counting(shape)));
  }
}

TEST(Expand, RepeatsAlongNewAndSingleAxes) {
  EXPECT_THAT(run_layer(Expand{{2, 1, 2}}, {counting({2, 1})}).reals(), ElementsAre(0, 0, 1, 1, 0, 0, 1, 1));
}

TEST(Expand, RefusesSizesThatDoNotFitAtRunTime) {
  const auto expanded = [](int64_t size) {
    return run_layer(DynamicExpand{}, {counting({3}), Tensor::of(std::vector{size})}).reals();
  };
  EXPECT_THAT(expanded(1), ElementsAre(0, 1, 2));
  EXPECT_THAT([&] { expanded(5); }, fails_with("shape", "the shapes [3] and [5] do not broadcast"));
}

TEST(Pad, SurroundsTheInputOnAnyAxes) {
  EXPECT_TRUE(for_all([] {
    const Tensor x = draw_counting(draw_small_shape(0));
    Pad op = {.value = 7};
    Shape shape;
    for (const int64_t size : x.shape().sizes()) {
      shape.push_back(size + op.before.emplace_back(draw(0, 1)) + op.after.emplace_back(draw(0, 2)));
    }
    return is_exactly(run_layer(op, {x}), tabulate(shape, [&, values = x.to_vector<double>()](Index at) {
                        for (int axis = 0; axis < shape.rank(); ++axis) {
                          at[axis] -= op.before[axis];
                          if (at[axis] < 0 || at[axis] >= x.shape()[axis]) return op.value;
                        }
                        return values[position_in(x.shape(), at, shape.rank())];
                      }));
  }));
}

TEST(Pad, PutsItsValueOnEachChannelsGrid) {
  const Quantization grid = {Scaling::per_channel, 8, 0, {1, 0.5F}, {10, 20}};
  const Sample padded = run_layer(Pad{{1, 0}, {0, 0}, 2}, {{Type::quantized({1, 2}, grid), counting({1, 2})}},
                                  Type::quantized({2, 2}, grid));
  EXPECT_THAT(padded.tensor.to_vector<int>(), ElementsAre(12, 24, 0, 1));
}

TEST(Gather, TakesIndicesOfAnyRankAlongAnyAxis) {
  EXPECT_TRUE(for_all([] {
    Numbers numbers(draw(0, 1000));
    const Tensor x = draw_counting(draw_small_shape());
    const int rank = x.shape().rank();
    const int axis = draw(0, rank - 1);
    const int64_t extent = x.shape()[axis];
    const Shape picks = draw_from(std::vector<Shape>{{}, {1}, {4}, {3, 2}});
    const auto indices = numbers.integers<int64_t>(picks.elements(), -extent, extent - 1);
    const Shape shape =
        x.shape().slice(0, axis).followed_by(picks).followed_by(x.shape().slice(axis + 1, rank));
    return is_exactly(
        run_layer(Gather{axis}, {x, Tensor::of(picks, indices)}), picked_from(x, shape, [&](const Index& at) {
          Index source = at;
          source[axis] = (indices[position_in(picks, at, axis + picks.rank())] + extent) % extent;
          for (int i = axis + 1; i < rank; ++i) source[i] = at[i - 1 + picks.rank()];
          return source;
        }));
  }));
}

TEST(Gather, NamesTheLayerOfAnIndexOutOfRange) {
  EXPECT_THAT(
      [] { run_layer(Gather{}, {counting({3}), Tensor::scalar<int64_t>(3)}); },
      fails_with("index-range", "the index 3 is outside an axis of size 3\n  while running layer gather"));
}

}  // namespace
}  // namespace headrace::testing
