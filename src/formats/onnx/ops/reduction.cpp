// Reductions, running totals, sorting and softmax.
#include <limits>

#include "formats/onnx/operators.h"
#include "formats/onnx/ops/formulas.h"
#include "ir/algebra.h"

namespace headrace {
namespace {

using Reducer = ValueId (*)(Builder&, ValueId, const std::vector<int>& axes);

template <Reduction kReduction>
ValueId plain_reduction(Builder& b, ValueId x, const std::vector<int>& axes) {
  return reduced(b, kReduction, x, axes);
}

ValueId sum_of_squares(Builder& b, ValueId x, const std::vector<int>& axes) {
  return reduced(b, Reduction::sum, times(b, x, x), axes);
}

ValueId l1_norm(Builder& b, ValueId x, const std::vector<int>& axes) {
  return reduced(b, Reduction::sum, absolute_value(b, x), axes);
}

ValueId l2_norm(Builder& b, ValueId x, const std::vector<int>& axes) {
  return through_float(b, Activation::of(Math::sqrt), sum_of_squares(b, x, axes));
}

ValueId log_of_sum(Builder& b, ValueId x, const std::vector<int>& axes) {
  return through_float(b, Activation::of(Math::log), reduced(b, Reduction::sum, x, axes));
}

ValueId log_sum_exp(Builder& b, ValueId x, const std::vector<int>& axes) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const ValueId real = b.cast(x, DType::float32);
  const ValueId peak =
      b.apply(Activation::of(Math::clip, -kLargest, kLargest), reduced(b, Reduction::max, real, axes));
  return b.cast(plus(b, log_of_sum(b, b.apply(Activation::of(Math::exp), minus(b, real, peak)), axes), peak),
                b.dtype(x));
}

template <Reducer kReducer>
Results import_reduction(OnnxNode& n) {
  const ValueId x = n.input();
  std::vector<int64_t> listed = n.listed("axes", 1).value_or(std::vector<int64_t>());
  if (listed.empty() && !n.flag("noop_with_empty_axes")) listed = counting(n.rank(x));
  const std::vector<int> axes = axes_from_front(listed, n.rank(x));
  const ValueId result = kReducer(n, x, axes);
  return n.flag("keepdims", true) ? result : squeezed(n, result, axes);
}

ValueId position_of_best(Builder& b, ValueId x, int axis, bool largest) {
  return b.add_node(TopK{axis, largest}, {x, number(b, 1, DType::int64)})[1];
}

Results import_arg_best(OnnxNode& n) {
  const ValueId x = n.input();
  const int axis = n.axis(x, 0);
  const bool from_end = n.flag("select_last_index");
  ValueId best = position_of_best(n, from_end ? reversed(n, x, axis) : x, axis, n.op() == "ArgMax");
  if (from_end) best = minus(n, n.add_constant(Tensor::scalar(fixed_sizes(n, x)[axis] - 1)), best);
  return n.flag("keepdims", true) ? best : squeezed(n, best, {axis});
}

Results import_top_k(OnnxNode& n) {
  const ValueId count =
      n.has("k") ? n.add_constant(Tensor::scalar(n.integer("k"))) : n.reshape(n.constant_if_known(1), {});
  return n.add_node(TopK{n.axis(n.input(), -1), n.flag("largest", true)}, {n.input(), count});
}

template <Reduction kReduction>
Results import_running_total(OnnxNode& n) {
  const int axis = axis_from_front(n.known_integer(1), n.rank(n.input()));
  return n.add(Scan{kReduction, axis, n.flag("exclusive"), n.flag("reverse")}, {n.input()});
}

ValueId softmax_of_rows(OnnxNode& n, ValueId rows) {
  if (n.op() != "Hardmax") return n.add(Softmax{.logarithm = n.op() == "LogSoftmax"}, {rows});
  const ValueId positions = integers(n, counting(fixed_sizes(n, rows).back()));
  return n.cast(equal(n, positions, position_of_best(n, rows, n.rank(rows) - 1, true)), DType::float32);
}

Results import_softmax(OnnxNode& n) {
  const ValueId x = n.input();
  const bool flattens = n.opset() < 13;
  const int axis = n.axis(x, flattens && n.rank(x) > 1 ? 1 : -1);
  if (!flattens || merged_dim(n.shape(x), axis + 1, n.rank(x)) == Dim(1)) {
    return n.rearranged(softmax_of_rows(n, n.rearranged(x, axis, -1)), -1, axis);
  }
  return n.reshape(softmax_of_rows(n, regrouped(n, x, {0, axis, n.rank(x)})), fixed_sizes(n, x));
}

}  // namespace

std::vector<Operator> reduction_operators() {
  using enum Device;
  return {
      {"ArgMax", import_arg_best, host},
      {"ArgMin", import_arg_best, host},
      {"CumProd", import_running_total<Reduction::product>, host},
      {"CumSum", import_running_total<Reduction::sum>, host},
      {"Hardmax", import_softmax, host},
      {"LogSoftmax", import_softmax, npu},
      {"ReduceL1", import_reduction<l1_norm>, npu},
      {"ReduceL2", import_reduction<l2_norm>, npu},
      {"ReduceLogSum", import_reduction<log_of_sum>, npu},
      {"ReduceLogSumExp", import_reduction<log_sum_exp>, npu},
      {"ReduceMax", import_reduction<plain_reduction<Reduction::max>>, npu},
      {"ReduceMean", import_reduction<plain_reduction<Reduction::mean>>, npu},
      {"ReduceMin", import_reduction<plain_reduction<Reduction::min>>, npu},
      {"ReduceProd", import_reduction<plain_reduction<Reduction::product>>, npu},
      {"ReduceSum", import_reduction<plain_reduction<Reduction::sum>>, npu},
      {"ReduceSumSquare", import_reduction<sum_of_squares>, npu},
      {"Softmax", import_softmax, npu},
      {"TopK", import_top_k, host, "k may depend on the data"},
  };
}

}  // namespace headrace
