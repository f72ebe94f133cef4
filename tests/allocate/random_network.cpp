#include "allocate/random_network.h"

#include <numeric>

namespace headrace::testing {
namespace {

class Grower {
 public:
  Grower(Numbers& numbers, bool small)
      : numbers_(numbers), net_(small ? &numbers : nullptr), scale_(small ? 1 : 8) {}

  Program grow() {
    values_ = {new_input()};
    for (int64_t count = draw(1, 12 + 4 * scale_); count > 0; --count) {
      const int x = draw(0, 2) > 0 ? values_.back() : any_value();
      const int made = net_.shape(x).rank() == 4 && draw(0, 1) == 0 ? image_layer(x) : any_layer(x);
      // Growth that went on would make the trial slow, and show nothing more.
      if (net_.shape(made).elements() <= 4000 * scale_ * scale_ * scale_) values_.push_back(made);
      if (count == 1 || draw(0, 3) == 0) net_.output(made);
    }
    return net_.program();
  }

 private:
  int64_t draw(int64_t least, int64_t most) { return numbers_.integer(least, most); }
  int any_value() { return values_[draw(0, std::ssize(values_) - 1)]; }
  int any_axis(const Shape& shape) { return static_cast<int>(draw(0, shape.rank() - 1)); }
  int new_input() {
    return net_.plain(net_.input(
        {draw(0, 3) == 0 ? 2 : 1, draw(1, 12 * scale_), draw(1, 12 * scale_), draw(1, 12 * scale_)}));
  }

  // A value of this shape: often an earlier one, which makes a skip.
  int value_shaped(const Shape& shape) {
    std::vector<int> alike;
    std::ranges::copy_if(values_, std::back_inserter(alike),
                         [&](int value) { return net_.shape(value) == shape; });
    if (!alike.empty() && draw(0, 5) > 0) return alike[draw(0, std::ssize(alike) - 1)];
    return draw(0, 1) == 0 ? net_.weights(shape) : net_.plain(net_.input(shape));
  }

  Shape broadcasting_to(Shape shape, int kept = 0) {
    for (int axis = 0; axis < shape.rank() - kept; ++axis) shape.set(axis, draw(0, 3) == 0 ? 1 : shape[axis]);
    return shape.slice(draw(0, 3) == 0 ? static_cast<int>(draw(0, shape.rank() - kept)) : 0, shape.rank());
  }

  Sweep sweep_over(int64_t extent, int64_t kernel) {
    if (draw(0, 1) == 0) return {1, 1, kernel / 2, (kernel - 1) / 2};
    Sweep sweep = {draw(1, 3), draw(1, 3), draw(0, 4), draw(0, 4)};
    sweep.pad_after += std::max<int64_t>(0, sweep.span(kernel) - extent - sweep.pad_before - sweep.pad_after);
    return sweep;
  }

  Resampling resampling_of(int64_t extent, int64_t taps) {
    Resampling table = {taps};
    const int64_t outputs = draw(1, 2 * extent);
    const bool flips = draw(0, 7) == 0;
    for (int64_t at = 0; at < outputs * taps; ++at) {
      const int64_t index = std::min(at / taps * extent / outputs + at % taps, extent - 1);
      table.indices.push_back(static_cast<int32_t>(flips ? extent - 1 - index : index));
    }
    if (taps > 1) table.weights = numbers_.reals(outputs * taps, 0, 1);
    return table;
  }

  int convolution(int x) {
    const Shape shape = net_.shape(x);
    const int64_t groups = draw(0, 2) == 0 ? std::gcd(shape[3], draw(0, 1) == 0 ? shape[3] : 6) : 1;
    const int64_t outputs = draw(0, 1) == 0 ? shape[3] : groups * draw(1, ceil_div(24 * scale_, groups));
    const Shape filter = {outputs, shape[3] / groups, draw(1, 3), draw(1, 3)};
    const Conv op = {{sweep_over(shape[1], filter[2]), sweep_over(shape[2], filter[3])},
                     groups,
                     {draw(0, 1) == 0 ? Activation::of(Math::tanh) : Activation()}};
    std::vector<int> inputs = {x, net_.filters(filter, x), net_.weights({outputs})};
    if (draw(0, 2) == 0)
      inputs.push_back(value_shaped({shape[0], op.sweeps[0].output(shape[1], filter[2]).size,
                                     op.sweeps[1].output(shape[2], filter[3]).size, outputs}));
    return net_.layer(op, inputs);
  }

  int image_layer(int x) {
    const Shape shape = net_.shape(x);
    const int64_t kind = draw(0, 4);
    if (kind == 0) {
      Pool pool = {draw(0, 1) == 0 ? Pooling::max : Pooling::average, {draw(1, 3), draw(1, 3)}};
      pool.sweeps = {sweep_over(shape[1], pool.kernel[0]), sweep_over(shape[2], pool.kernel[1])};
      for (int64_t& pad : pool.counted_pads) pad = draw(0, 2);
      return net_.layer(pool, {x});
    }
    if (kind == 1)
      return net_.layer(Resize{{resampling_of(shape[1], draw(1, 2)), resampling_of(shape[2], draw(1, 2))}},
                        {x});
    return convolution(x);
  }

  int reshaped(int x) {
    std::vector<int64_t> sizes;
    int64_t left = net_.shape(x).elements();
    for (int64_t rank = draw(1, 5); rank > 1; --rank) left /= sizes.emplace_back(std::gcd(left, draw(1, 12)));
    sizes.insert(sizes.begin() + draw(0, std::ssize(sizes)), left);
    return net_.layer(Reshape{sizes}, {x});
  }

  int movement(int x) {
    const Shape shape = net_.shape(x);
    const int axis = any_axis(shape);
    std::vector<int64_t> before(shape.rank());
    std::vector<int64_t> after = before;
    std::vector<int> order(shape.rank());
    std::iota(order.begin(), order.end(), 0);
    switch (draw(0, 5)) {
      case 0: return reshaped(x);
      case 1: std::swap(order[axis], order[any_axis(shape)]); return net_.layer(Transpose{order}, {x});
      case 2: {
        const int64_t first = draw(0, shape[axis] - 1);
        const SliceRange range = draw(0, 4) == 0
                                     ? SliceRange{axis, first, -kMaxElements, -1}
                                     : SliceRange{axis, first, draw(first + 1, shape[axis]), draw(1, 3)};
        return net_.layer(Slice{{range}}, {x});
      }
      case 3:
        before[axis] = draw(0, 2);
        after[any_axis(shape)] = draw(0, 2);
        return net_.layer(Pad{before, after, 0.5}, {net_.plain(x)});
      case 4:
        return net_.layer(
            Gather{axis},
            {x, net_.constant(Tensor::of(numbers_.integers<int64_t>(draw(1, 8), 0, shape[axis] - 1)))});
      default:
        return net_.layer(
            Expand{Shape{2}.followed_by(shape).slice(shape.rank() < 5 ? 0 : 1, shape.rank() + 1).to_vector()},
            {x});
    }
  }

  int concatenation(int x) {
    const Shape shape = net_.shape(x);
    const int axis = any_axis(shape);
    std::vector<int> parts = {net_.plain(x)};
    for (int64_t count = draw(1, 6); count > 0; --count)
      parts.push_back(net_.plain(value_shaped(draw(0, 2) == 0 ? shape.with(axis, draw(1, 3)) : shape)));
    return net_.layer(Concat{axis}, parts);
  }

  int product(int x) {
    const Shape shape = net_.shape(x);
    if (shape.rank() < 2) return net_.dense(x, draw(1, 24 * scale_));
    const bool transposes = draw(0, 1) == 0;
    const Shape other = transposes ? shape : shape.with(-2, shape[-1]).with(-1, draw(1, 8));
    return net_.layer(MatMul{transposes},
                      {net_.plain(x), net_.plain(value_shaped(broadcasting_to(other, 2)))});
  }

  int any_layer(int x) {
    const Shape shape = net_.shape(x);
    const int axis = any_axis(shape);
    const auto by_channel = [&] { return net_.weights({shape.channels()}); };
    switch (draw(0, 13)) {
      case 0: return new_input();
      case 1: return net_.plain(net_.relu(x, Device::host));
      case 2: {
        const int64_t outputs = draw(0, 1) == 0 ? shape.channels() : draw(1, 24 * scale_);
        return net_.dense(x, outputs > kMaxElements / shape.channels() ? 8 : outputs);
      }
      case 3: return net_.add(x, value_shaped(shape));
      case 4: return net_.layer(Binary{Math::multiply}, {value_shaped(broadcasting_to(shape)), x});
      case 5:
        return net_.layer(Softmax{}, draw(0, 1) == 0 ? std::vector{x}
                                                     : std::vector{x, value_shaped(broadcasting_to(shape))});
      case 6: return net_.layer(LayerNorm{true, 1e-3F}, {x, by_channel(), by_channel()});
      case 7:
        return shape.rank() < 2 ? net_.relu(x)
                                : net_.layer(GroupNorm{1, 1e-3F}, {x, by_channel(), by_channel()});
      case 8:
        return net_.layer(Reduce{Reduction::mean, axis, static_cast<int>(draw(axis + 1, shape.rank()))}, {x});
      case 9: return concatenation(x);
      case 10: return product(x);
      default: return movement(x);
    }
  }

  Numbers& numbers_;
  Network net_;
  int64_t scale_;
  std::vector<int> values_;
};

}  // namespace

Hardware random_target(Numbers& numbers) {
  Hardware device = *load_target("hailo8");
  device.name = "random";
  device.clusters = numbers.integer(1, 6);
  device.controllers_per_cluster = numbers.integer(1, 10);
  device.subclusters_per_cluster = numbers.integer(1, 16);
  device.subclusters_per_node = numbers.integer(1, device.subclusters_per_cluster);
  device.banks_per_cluster = numbers.integer(2, 32);
  device.bank_bytes = int64_t{1} << numbers.integer(4, 14);
  device.ports_per_cluster = numbers.integer(0, 6);
  device.streams_in = numbers.integer(2, 6);
  device.streams_out = numbers.integer(2, 6);
  device.macs_per_subcluster = numbers.integer(1, 64);
  device.lanes = int64_t{1} << numbers.integer(0, 3);
  device.memory_gb_per_s = static_cast<double>(numbers.integer(0, 1) * 10);
  device.context_switch_ms = numbers.real(0, 1);
  return device;
}

Program random_network(Numbers& numbers, bool small) { return Grower(numbers, small).grow(); }

Program branching_network(Numbers& numbers, int layers) {
  Network net;
  std::vector<int> values = {net.input({1, 32, 32, 16})};
  std::vector<int> unread;
  const auto read_one = [&] {
    const int value =
        values[numbers.integer(std::max<int64_t>(0, std::ssize(values) - 4), std::ssize(values) - 1)];
    std::erase(unread, value);
    return value;
  };
  for (; layers > 0; --layers) {
    const int x = read_one();
    values.push_back(numbers.integer(0, 3) == 0
                         ? net.layer(Concat{3}, {x, read_one()})
                         : net.conv(x, int64_t{8} << numbers.integer(0, 3), 1 + 2 * numbers.integer(0, 1)));
    unread.push_back(values.back());
  }
  for (const int value : unread) net.output(value);
  return net.program();
}

}  // namespace headrace::testing
