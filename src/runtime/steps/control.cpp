// Branches, loops, and the ops that compute with shapes.
#include <algorithm>

#include "runtime/step.h"
#include "runtime/steps/plain.h"

namespace headrace {
namespace {

bool is_true(const View& condition) {
  expect(condition.dtype == DType::bool_ && condition.shape.elements() == 1, "a condition is ",
         condition.dtype, condition.shape);
  return *condition.data != std::byte{0};
}

void deliver(Frame& frame, int output, const View& result) {
  expect(result.dtype == frame.output(output).dtype, "a body gives ", result.dtype, ", not ",
         frame.output(output).dtype);
  result.copy_to(frame.resize_output(output, result.shape).data);
}

// The items of one of a loop's stacked outputs.
class ItemStack {
 public:
  void push(const View& item) {
    expect(count_ == 0 || item.shape == shape_, "a loop gives items of shapes ", shape_, " and ", item.shape);
    dtype_ = item.dtype;
    shape_ = item.shape;
    const int64_t bytes = item.shape.elements() * size_of(item.dtype);
    bytes_.resize(++count_ * bytes);
    item.copy_to(bytes_.data() + (count_ - 1) * bytes);
  }

  View stacked(const Type& declared) const {
    if (count_ > 0) return View::dense(dtype_, Shape{count_}.followed_by(shape_), bytes_.data());
    Shape empty;
    for (int axis = 0; axis < declared.shape.rank(); ++axis)
      empty.push_back(declared.shape.dim(axis).fixed ? declared.shape[axis] : 0);
    expect(empty.elements() == 0, "a loop with no turns cannot give ", declared);
    return View::dense(declared.dtype, empty, nullptr);
  }

 private:
  DType dtype_ = DType::float32;
  Shape shape_;
  int64_t count_ = 0;
  std::vector<std::byte> bytes_;
};

void run_loop(const Loop& op, Frame& frame) {
  std::vector<View> arguments;
  for (int index = 0; index < frame.input_count(); ++index) arguments.push_back(frame.input(index));
  const int64_t most_turns = *arguments[0].as<int64_t>();
  int64_t turn = 0;
  arguments[0] = View::dense(DType::int64, {}, &turn);
  std::vector<Tensor> carried;
  std::vector<ItemStack> stacks(op.results.size() - op.carried);
  for (; turn < most_turns && is_true(arguments[1]); ++turn) {
    const std::span<const View> results = frame.call(0, arguments);
    for (size_t index = 0; index < stacks.size(); ++index)
      stacks[index].push(results[1 + op.carried + index]);
    // The next call overwrites these results, and they may themselves be views of the last ones.
    std::vector<Tensor> next;
    for (int index = 0; index <= op.carried; ++index) next.push_back(results[index].to_tensor());
    carried = std::move(next);
    for (int index = 0; index <= op.carried; ++index) arguments[1 + index] = View::of(carried[index]);
  }
  for (int index = 0; index < std::ssize(op.results); ++index) {
    deliver(
        frame, index,
        index < op.carried ? arguments[2 + index] : stacks[index - op.carried].stacked(op.results[index]));
  }
}

}  // namespace

template <>
Step make_step(const If& /*op*/, const Setup& /*setup*/) {
  return [](Frame& frame) {
    std::vector<View> arguments;
    for (int index = 1; index < frame.input_count(); ++index) arguments.push_back(frame.input(index));
    const std::span<const View> results = frame.call(is_true(frame.input(0)) ? 0 : 1, arguments);
    for (int index = 0; index < std::ssize(results); ++index) deliver(frame, index, results[index]);
  };
}

template <>
Step make_step(const Loop& op, const Setup& /*setup*/) {
  return [&op](Frame& frame) { run_loop(op, frame); };
}

template <>
Step make_step(const ShapeOf& /*op*/, const Setup& /*setup*/) {
  return [](Frame& frame) { std::ranges::copy(frame.input(0).shape.sizes(), frame.output(0).as<int64_t>()); };
}

template <>
Step make_step(const Range& /*op*/, const Setup& /*setup*/) {
  return [](Frame& frame) {
    const View& out = frame.output(0);
    visit_wide(out.dtype, [&]<class Wide>(Wide) {
      Wide start;
      Wide step;
      widen(out.dtype, frame.input(0).data, &start, 1);
      widen(out.dtype, frame.input(2).data, &step, 1);
      auto* values = reinterpret_cast<Wide*>(frame.workers().scratch(out.shape[0] * 8));
      for (int64_t i = 0; i < out.shape[0]; ++i)
        values[i] = wrapping_add(start, wrapping_multiply(static_cast<Wide>(i), step));
      narrow(values, out.dtype, out.data, out.shape[0]);
    });
  };
}

}  // namespace headrace
