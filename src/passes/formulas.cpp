// Gathers the nodes that spell out a function of one number, such as GELU or hard swish, into one activation.
// It is then rounded once, and can join the layer before it.
#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/rules.h"

namespace headrace {
namespace {

// Whether the value is soon rounded to a whole number, so that its last bit can matter.
bool feeds_rounding(const Graph& graph, ValueId value, int reach = 3) {
  const auto rounds = [](const Term& term) {
    return term.function == Math::floor || term.function == Math::ceil || term.function == Math::round;
  };
  return reach > 0 && std::ranges::any_of(graph.value(value).users, [&](NodeId id) {
           const Node& user = graph.node(id);
           if (user.is<Cast>()) return !is_float(graph.dtype(user.output()));
           if (user.is<Unary>() && std::ranges::any_of(user.as<Unary>()->activation.terms, rounds))
             return true;
           return user.is<Unary, Binary, Reshape, Transpose, Slice, Concat, Gather>() &&
                  feeds_rounding(graph, user.output(), reach - 1);
         });
}

std::optional<Activation> with_constant(Math function, float constant, bool constant_first) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (!std::isfinite(constant)) return std::nullopt;
  switch (function) {
    case Math::add: return Activation::of(Math::affine, 1, constant);
    case Math::subtract:
      return constant_first ? Activation::of(Math::affine, -1, constant)
                            : Activation::of(Math::affine, 1, -constant);
    case Math::multiply: return Activation::of(Math::affine, constant);
    case Math::minimum: return Activation::of(Math::clip, -kInfinity, constant);
    case Math::maximum: return Activation::of(Math::clip, constant, kInfinity);
    case Math::prelu:
      return constant_first ? std::nullopt : std::optional(Activation::of(Math::leaky_relu, constant));
    case Math::divide:
      if (constant_first && constant == 1) return Activation::of(Math::reciprocal);
      if (constant_first) return Activation::of(Math::reciprocal).then(Math::affine, constant);
      return std::isnormal(1 / constant) ? std::optional(Activation::of(Math::affine, 1 / constant))
                                         : std::nullopt;
    default: return std::nullopt;
  }
}

// `first` and then `second`, with the scalings where they meet made into one, and an idle one dropped.
Activation composed(Activation first, const Activation& second) {
  if (first.empty() || !second.is(Math::affine)) return first.then(second);
  const Term& outer = second.terms[0];
  Term& inner = first.terms.back();
  if (inner.function != Math::affine) return outer.alpha == 1 && outer.beta == 0 ? first : first.then(second);
  const Term merged = {Math::affine, inner.alpha * outer.alpha, inner.beta * outer.alpha + outer.beta,
                       inner.a};
  if (!std::isnormal(merged.alpha) || !std::isfinite(merged.beta)) return first.then(second);
  inner = merged;
  if (inner.alpha == 1 && inner.beta == 0 && inner.a == first.size() - 1) first.terms.pop_back();
  return first;
}

}  // namespace

std::optional<Patch> scalar_operand_to_unary(const Graph& graph, const Node& node) {
  const Binary* binary = node.as<Binary>();
  if (binary == nullptr || (binary->function == Math::divide && feeds_rounding(graph, node.output())))
    return std::nullopt;
  for (size_t side = 0; side < 2; ++side) {
    const std::optional<float> constant = graph.scalar(node.input(side));
    const auto formula = constant ? with_constant(binary->function, *constant, side == 0) : std::nullopt;
    if (!formula || formula->size() + binary->activation.size() > Activation::kMaxTerms) continue;
    const bool idle = *formula == Activation::of(Math::affine, 1, 0);
    Draft draft(graph);
    const ValueId result =
        draft.apply((idle ? Activation() : *formula).then(binary->activation), node.input(1 - side));
    return draft.replacing(node, with_rank(draft, result, graph.rank(node.output())));
  }
  return std::nullopt;
}

std::optional<Patch> merge_unaries(const Graph& graph, const Node& node) {
  const Node* inner = node.is<Unary>() ? fusible_producer(graph, node) : nullptr;
  if (inner == nullptr || !inner->is<Unary>()) return std::nullopt;
  const Activation formula = composed(inner->as<Unary>()->activation, node.as<Unary>()->activation);
  if (formula.size() > Activation::kMaxTerms) return std::nullopt;
  return Patch::replace(graph, node, Unary{formula}, inner->inputs);
}

// Binary(f(x), g(x))  ->  one Unary of x. Either of f and g may be missing.
std::optional<Patch> merge_branches(const Graph& graph, const Node& node) {
  if (!node.is<Binary>()) return std::nullopt;
  using Branch = std::pair<ValueId, Activation>;
  const auto readings = [&](size_t side) {
    std::vector<Branch> branches = {{node.input(side), {}}};
    const Node* inner = fusible_producer(graph, node, side);
    if (inner != nullptr && inner->is<Unary>())
      branches.emplace_back(inner->input(), inner->as<Unary>()->activation);
    return branches;
  };
  for (const auto& [x, left] : readings(0)) {
    for (const auto& [y, right] : readings(1)) {
      if (x != y) continue;
      const Binary& binary = *node.as<Binary>();
      const Activation formula = Activation::combine(binary.function, left, right).then(binary.activation);
      if (formula.size() <= Activation::kMaxTerms) return Patch::replace(graph, node, Unary{formula}, {x});
    }
  }
  return std::nullopt;
}

}  // namespace headrace
