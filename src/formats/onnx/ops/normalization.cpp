#include "formats/onnx/operators.h"
#include "formats/onnx/ops/formulas.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

constexpr float kUsualEpsilon = 1e-5F;

Activation inverse_deviation(float epsilon) {
  return Activation::of(Math::affine, 1, epsilon).then(power(-0.5));
}

// A multiplication and an addition, which fold into whatever comes before.
Results import_batch_norm(OnnxNode& n) {
  if (n.flag("training_mode") || n.has_output(1))
    refuse("it is in training mode; export the model in evaluation mode");
  const ValueId x = n.input();
  const ValueId gain =
      times(n, n.input(1), n.apply(inverse_deviation(n.number("epsilon", kUsualEpsilon)), n.input(4)));
  const ValueId shift = minus(n, n.input(2), times(n, n.input(3), gain));
  const auto by_channel = [&](ValueId values) {
    return n.rank(x) > 1 && n.rank(values) == 1 ? along_axis(n, values, 1, n.rank(x)) : values;
  };
  return plus(n, times(n, x, by_channel(gain)), by_channel(shift));
}

Results import_group_norm(OnnxNode& n) {
  const ValueId x = n.channels_last(n.input());
  const int64_t channels = n.shape(x)[-1];
  const int64_t groups = n.op() == "InstanceNormalization" ? channels : n.integer("num_groups");
  // Before opset 21 a whole group had one gain.
  const auto by_channel = [&](ValueId values) {
    if (groups < 1 || groups >= channels || n.shape(values) != Shape{groups}) return values;
    return n.reshape(n.add(Expand{{groups, channels / groups}}, {unsqueezed(n, values, {1})}), {-1});
  };
  return n.channels_first(n.add(GroupNorm{groups, n.number("epsilon", kUsualEpsilon)},
                                {x, by_channel(n.input(1)), by_channel(n.input(2))}));
}

Results import_layer_norm(OnnxNode& n) {
  const ValueId x = n.input();
  const int axis = n.axis(x, -1);
  const LayerNorm norm = {n.op() == "LayerNormalization", n.number("epsilon", kUsualEpsilon)};
  ValueId y = times(n, layer_normalized(n, x, axis, n.rank(x), norm), n.input(1));
  if (n.has_input(2)) y = plus(n, y, n.input(2));
  if (n.output_count() == 1) return y;
  const std::vector<int> axes = axes_from_front(counting(n.rank(x) - axis, axis), n.rank(x));
  const ValueId mean = reduced(n, Reduction::mean, x, axes);
  const ValueId variance = reduced(n, Reduction::mean, n.apply(square(), minus(n, x, mean)), axes);
  return {y, mean, n.apply(inverse_deviation(norm.epsilon), variance)};
}

Results import_mean_variance_norm(OnnxNode& n) {
  const ValueId x = n.input();
  const std::vector<int64_t> listed = n.integers("axes", {0, 2, 3});
  const std::vector<int> axes = axes_from_front(listed.empty() ? counting(n.rank(x)) : listed, n.rank(x));
  const ValueId centred = minus(n, x, reduced(n, Reduction::mean, x, axes));
  const ValueId variance = reduced(n, Reduction::mean, n.apply(square(), centred), axes);
  return over(
      n, centred,
      n.apply(Activation::of(Math::sqrt).then(Math::affine, 1, n.number("epsilon", 1e-9F)), variance));
}

Results import_lp_norm(OnnxNode& n) {
  const ValueId x = n.input();
  const int64_t order = n.integer("p", 2);
  expect(order == 1 || order == 2, "its p is ", order);
  const ValueId sum = reduced(n, Reduction::sum,
                              n.apply(order == 1 ? Activation::of(Math::abs) : square(), x), {n.axis(x, -1)});
  // A vector of zeros stays zeros.
  return over(
      n, x, n.apply(power(1.0F / static_cast<float>(order)).then(Math::clip, 1e-37F, __builtin_inff()), sum));
}

// The sum over neighbouring channels is a pool along them.
Results import_local_response_norm(OnnxNode& n) {
  const ValueId x = n.channels_last(n.input());
  const std::vector<int64_t> sizes = fixed_sizes(n, x);
  const int64_t size = n.integer("size");
  Pool pool = {Pooling::average, {1, size}};
  pool.sweeps[1] = {.pad_before = (size - 1) / 2, .pad_after = size / 2};
  pool.counted_pads = {0, 0, (size - 1) / 2, size / 2};
  const ValueId mean =
      n.reshape(n.add(pool, {n.reshape(n.apply(square(), x), {1, -1, sizes.back(), 1})}), sizes);
  const Activation factor = Activation::of(Math::affine, n.number("alpha", 1e-4F), n.number("bias", 1))
                                .then(power(-n.number("beta", 0.75)));
  return n.channels_first(times(n, x, n.apply(factor, mean)));
}

}  // namespace

std::vector<Operator> normalization_operators() {
  using enum Device;
  return {
      {"BatchNormalization", import_batch_norm, npu, "not in training mode"},
      {"GroupNormalization", import_group_norm, npu},
      {"InstanceNormalization", import_group_norm, npu},
      {"LayerNormalization", import_layer_norm, npu},
      {"LpNormalization", import_lp_norm, npu},
      {"LRN", import_local_response_norm, npu},
      {"MeanVarianceNormalization", import_mean_variance_norm, npu},
      {"RMSNormalization", import_layer_norm, npu},
  };
}

}  // namespace headrace
