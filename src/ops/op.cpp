#include "ops/op.h"

#include <utility>

#include "base/grouped.h"

namespace headrace {
namespace {

// Whether every shape of type `inner` is also one of type `outer`.
bool covers(const Shape& outer, const Shape& inner) {
  if (outer.rank() != inner.rank()) return false;
  for (int axis = 0; axis < outer.rank(); ++axis) {
    const Dim wide = outer.dim(axis);
    const Dim narrow = inner.dim(axis);
    if (wide.fixed ? narrow != wide : wide.bounded() && !(narrow.bounded() && narrow.size <= wide.size))
      return false;
  }
  return true;
}

void expect_activation_type(const Type& type) {
  if (!type.is_quantized()) return;
  const Scaling scaling = type.quantization->scaling;
  expect(scaling == Scaling::per_tensor || scaling == Scaling::per_channel, "it cannot take or give ", type);
}

}  // namespace

std::string_view op_name(const Op& op) {
  return op.visit([](const auto& specific) { return specific.kName; });
}

Role op_role(const Op& op) {
  if (const auto* pool = op.as<Pool>(); pool != nullptr && pool->pooling == Pooling::max)
    return Role::movement;
  if (const auto* resize = op.as<Resize>(); resize != nullptr && resize->only_copies()) return Role::movement;
  return op.visit([](const auto& specific) { return specific.kRole; });
}

bool moves_input(const Op& op, int index) {
  return is_any<Concat>(op) || index == 0 || (is_any<UpdateState>(op) && index == 1);
}

bool is_sequence_op(const Op& op) { return is_any<Embedding, Rotary, CausalAttention, LowRank>(op); }

const Activation* final_activation(const Op& op, size_t inputs) {
  return op.visit([inputs](const auto& specific) -> const Activation* {
    if constexpr (requires { specific.epilogue; }) {
      return inputs > kAddend ? &specific.epilogue.after_add : &specific.epilogue.activation;
    } else if constexpr (requires { specific.activation; }) {
      return &specific.activation;
    } else {
      return nullptr;
    }
  });
}

Activation* final_activation(Op& op, size_t inputs) {
  return const_cast<Activation*>(final_activation(std::as_const(op), inputs));
}

std::vector<Type> infer(const Op& op, const Operands& in) {
  std::vector<Type> types = op.visit([&](const auto& specific) { return specific.infer(in); });
  for (const Type& type : types) {
    if (type.shape.is_bounded()) type.shape.elements();  // throws if it is too large
  }
  return types;
}

void check_types(const Op& op, const Operands& in, std::span<const Type> outputs) {
  const std::vector<Type> inferred = infer(op, in);
  expect(inferred.size() == outputs.size(), "it has ", count_of(std::ssize(outputs), "output"), ", not ",
         inferred.size());
  const Role role = op_role(op);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Type& output = outputs[index];
    expect(output.real_dtype() == inferred[index].dtype && covers(output.shape, inferred[index].shape),
           "it gives ", inferred[index], ", not ", output);
    expect((role != Role::host && !is_sequence_op(op)) || !output.is_quantized(), "it cannot give ", output);
    expect_activation_type(output);
  }
  for (int index = 0; index < in.count(); ++index) {
    const Type& input = in.type(index);
    expect(role != Role::host || !input.is_quantized(), "it cannot take ", input);
    if (role == Role::movement && moves_input(op, index)) {
      expect(input.dtype == outputs[0].dtype, "it cannot move ", input, " to ", outputs[0]);
    }
    const bool is_weights = is_any<Conv, Dense>(op) ? index == kWeights : is_any<Embedding>(op) && index == 0;
    if (!is_weights) expect_activation_type(input);
  }
}

int64_t count_macs(const Op& op, const Operands& in, const Type& output) {
  if (!is_any<Conv, Dense, MatMul, Recurrent, CausalAttention>(op) || !output.shape.is_bounded() ||
      !in.shape(0).is_bounded())
    return 0;
  const Shape weights = real_shape(in.type(kWeights));
  int64_t macs = 0;
  const int64_t depth = is_any<MatMul>(op)            ? in.shape(0)[-1]
                        : is_any<Recurrent>(op)       ? weights[0]
                        : is_any<CausalAttention>(op) ? 2 * weights[0]
                                                      : weights.elements(1, weights.rank());
  if (__builtin_mul_overflow(output.shape.elements(), depth, &macs))
    throw Error("limit", "a layer is too large");
  return macs;
}

}  // namespace headrace
