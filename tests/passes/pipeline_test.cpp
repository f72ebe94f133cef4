#include "passes/pipeline.h"
#include <numeric>
#include "passes/cut.h"
#include "passes/sketch.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
void run_pipeline(Graph& graph) {
  recognise(graph);
  mark_cut(graph);
  form_layers(graph);
}

// Grows a graph one random op at a time. Values stay small, so that float errors do too.
class RandomGraph {
 public:
  RandomGraph(Sketch& sketch, uint64_t seed) : b_(sketch), dice_(seed) {
    values_ = {b_.input({roll(1, 2), 2 * roll(1, 3), roll(1, 4), 2 * roll(1, 2)})};
  }

  std::vector<ValueId> grow() {
    for (int64_t steps = roll(3, 14); steps > 0; --steps) {
      const ValueId x = roll(0, 5) == 0 ? earlier() : values_.back();
      const int64_t kind = roll(0, 9);
      const ValueId next = kind < 4 ? moved(x) : kind < 7 ? elementwise(x) : layer(x);
      if (b_.shape(next).elements() <= kMostElements) values_.push_back(next);
    }
    return roll(0, 2) == 0 ? std::vector{values_.back(), earlier()} : std::vector{values_.back()};
  }

 private:
  static constexpr int64_t kMostElements = 1000;

  int64_t roll(int64_t least, int64_t most) { return dice_.integer(least, most); }
  int any_axis(ValueId x) { return static_cast<int>(roll(0, b_.rank(x) - 1)); }
  ValueId earlier() { return values_[roll(0, std::ssize(values_) - 1)]; }

  ValueId of_same_shape(ValueId x) {
    std::vector<ValueId> alike = values_;
    std::erase_if(alike, [&](ValueId value) { return b_.shape(value) != b_.shape(x); });
    return alike[roll(0, std::ssize(alike) - 1)];
  }

  ValueId reshaped(ValueId x) {
    std::vector<int64_t> sizes;
    int64_t left = b_.shape(x).elements();
    for (int64_t axes = roll(1, 4); axes > 0; --axes) {
      left /= sizes.emplace_back(std::gcd(left, roll(1, 8)));
    }
    sizes.insert(sizes.begin() + roll(0, std::ssize(sizes)), left);
    return b_.reshape(x, sizes);
  }

  ValueId moved(ValueId x) {
    const int axis = any_axis(x);
    const int64_t size = b_.shape(x)[axis];
    const int64_t first = roll(0, size - 1);
    switch (roll(0, 7)) {
      case 0: return reshaped(x);
      case 1: return b_.slice(x, axis, first, size, roll(1, 2));
      case 2: return b_.concat({x, of_same_shape(x)}, axis);
      case 3: return padded(b_, x, axis, first % 2, roll(0, 1));
      case 4: return take(b_, x, axis, dice_.integers<int64_t>(roll(1, 3), 0, size - 1));
      case 5:
        return first == 0 ? reshaped(x)
                          : b_.concat({b_.slice(x, axis, 0, first), b_.slice(x, axis, first, size)}, axis);
      default: return b_.move_axis(x, axis, any_axis(x));
    }
  }

  ValueId elementwise(ValueId x) {
    constexpr std::array kFunctions = {Math::add, Math::subtract, Math::multiply, Math::maximum};
    const Math function = kFunctions[roll(0, 3)];
    const int axis = any_axis(x);
    switch (roll(0, 5)) {
      case 0: return b_.relu(x);
      case 1: return times(b_, x, b_.unary(Math::sigmoid, x));
      case 2: return arithmetic(b_, function, b_.random({}), x);
      case 3:
        return arithmetic(
            b_, function, x,
            b_.random(Shape(std::vector<int64_t>(b_.rank(x), 1)).with(axis, b_.shape(x)[axis])));
      case 4: return arithmetic(b_, function, x, reduced(b_, Reduction::mean, x, {axis}));
      default: return arithmetic(b_, function, x, of_same_shape(x));
    }
  }

  ValueId layer(ValueId x) {
    const int64_t kind = roll(0, 6);
    if (kind < 3 && b_.rank(x) == 4)
      return b_.imported_conv(x, kind == 0 ? 4 : b_.shape(x)[1], 1 + 2 * roll(0, 1));
    if (kind < 4) return b_.dense(x, b_.shape(x)[-1]);
    if (kind == 4) return b_.add(MatMul{}, {b_.random({3, b_.shape(x)[-2]}), x});
    if (kind == 5) {
      const ValueId variance = reduced(b_, Reduction::mean, times(b_, x, x), {any_axis(x)});
      return over(b_, x, b_.unary(Math::sqrt, plus(b_, variance, number(b_, 0.1))));
    }
    const ValueId scores = b_.add(MatMul{}, {scaled(b_, x, 0.25F), swapped_last_axes(b_, of_same_shape(x))});
    return b_.add(MatMul{}, {b_.add(Softmax{}, {plus(b_, scores, b_.random({b_.shape(scores)[-1]}))}), x});
  }

  Sketch& b_;
  Numbers dice_;
  std::vector<ValueId> values_;
};

using Pipeline = SketchTest;

TEST_F(Pipeline, AResidualBlockBecomesTwoLayers) {
  const ValueId stem = b.relu(b.imported_conv(b.input({1, 3, 5, 5}), 4, 3));
  const ValueId normal = times(b, b.imported_conv(stem, 4, 3), b.random({4, 1, 1}));
  const ValueId total = plus(b, normal, stem);
  const ValueId gate = b.unary(Math::sigmoid, total);
  EXPECT_THAT(b.after_pass(run_pipeline, {times(b, total, gate)}),
              ElementsAre("transpose", "conv 0 1", "conv 2 3 4 5 6", "transpose"));
  EXPECT_THAT(outline_on(Device::host, b.result()), ElementsAre("transpose", "transpose"));
}

TEST_F(Pipeline, ScoresAreNotFusedAcrossTheCut) {
  b.after_pass(run_pipeline, {b.unary(Math::sigmoid, b.dense(b.input({1, 4}), 3))});
  EXPECT_THAT(outline_on(Device::npu, b.result()), ElementsAre("dense 0"));
}

TEST_F(Pipeline, AnObserverSeesEveryStep) {
  std::vector<std::string> steps;
  const auto note = [&](std::string_view step, const Graph& /*graph*/) { steps.emplace_back(step); };
  Graph graph;
  recognise(graph, note);
  form_layers(graph, note);
  EXPECT_THAT(steps, ElementsAre("formulas", "patterns", "layout", "fusion", "placement"));
}

TEST_F(Pipeline, RandomGraphsKeepTheirNumbersAndOrigins) {
  for (uint64_t seed = 1; seed <= 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(cat("seed ", seed));
    Sketch sketch(seed);
    const std::vector<ValueId> outputs = RandomGraph(sketch, seed).grow();
    EXPECT_NO_THROW(sketch.after_pass(run_pipeline, outputs));
  }
}

}  // namespace
}  // namespace headrace::testing
