#include "ops/activation.h"

#include <algorithm>

#include "ops/typing.h"

namespace headrace {
namespace {

// Appends `formula` applied to operand `input` of `terms`, reusing equal terms. Returns the result's operand.
int append_terms(std::vector<Term>& terms, const Activation& formula, int input) {
  std::vector<int> operands = {input};
  for (Term term : formula.terms) {
    term.a = operands[term.a];
    term.b = takes_two(term.function) ? operands[term.b] : 0;
    const auto index = std::find(terms.begin(), terms.end(), term) - terms.begin();
    if (index == std::ssize(terms)) terms.push_back(term);
    operands.push_back(static_cast<int>(index) + 1);
  }
  return operands.back();
}

}  // namespace

Activation Activation::combine(Math function, const Activation& left, const Activation& right) {
  const bool gates_itself =
      (left.empty() && right.is(Math::sigmoid)) || (right.empty() && left.is(Math::sigmoid));
  if (function == Math::multiply && gates_itself) return of(Math::silu);
  Activation result = left;
  const int second = append_terms(result.terms, right, 0);
  result.terms.push_back({.function = function, .a = left.size(), .b = second});
  return result;
}

Activation Activation::then(const Activation& next) const {
  Activation result = *this;
  append_terms(result.terms, next, size());
  return result;
}

bool Activation::is_reproducible() const {
  return std::ranges::all_of(terms,
                             [](const Term& term) { return headrace::is_reproducible(term.function); });
}

void Activation::check() const {
  expect(size() <= kMaxTerms, "its activation has ", size(), " terms");
  for (int i = 0; i < size(); ++i) {
    expect(terms[i].a >= 0 && terms[i].a <= i && terms[i].b >= 0 && terms[i].b <= i, "term ", i,
           " of its activation reads a later one");
  }
}

std::string to_string(const Activation& activation) {
  if (activation.empty()) return "none";
  if (activation == Activation::relu()) return "relu";
  std::vector<std::string> terms;
  for (const Term& term : activation.terms) {
    const bool two_constants = term.function == Math::affine || term.function == Math::clip;
    const bool one_constant = term.function <= Math::elu;
    terms.push_back(cat(term.function, two_constants  ? cat("(", term.alpha, ",", term.beta, ")")
                                       : one_constant ? cat("(", term.alpha, ")")
                                                      : ""));
  }
  return join(terms, ">");
}

}  // namespace headrace
