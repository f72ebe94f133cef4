#pragma once

#include <string>
#include <vector>

#include "base/fields.h"
#include "kernels/math.h"

namespace headrace {

// One step of an Activation. Operand 0 is the activation's input, and operand i is the result of step i - 1.
struct Term {
  Math function = Math::affine;
  float alpha = 0;
  float beta = 0;
  int a = 0;
  int b = 0;
  HEADRACE_FIELDS(function, alpha, beta, a, b)
};

// Any function of one number, as a short straight-line formula. Whatever an exporter spells out for GELU or
// hard swish becomes one of these without being recognised, and is rounded once. No terms is the identity.
struct Activation {
  static constexpr int kMaxTerms = 16;

  std::vector<Term> terms;
  HEADRACE_FIELDS(terms)

  static Activation of(Math function, float alpha = 0, float beta = 0) { return {{{function, alpha, beta}}}; }
  static Activation relu() { return of(Math::clip, 0, __builtin_inff()); }
  // function(left(x), right(x)).
  static Activation combine(Math function, const Activation& left, const Activation& right);

  // next(this(x)).
  Activation then(const Activation& next) const;
  Activation then(Math function, float alpha = 0, float beta = 0) const {
    return then(of(function, alpha, beta));
  }

  bool empty() const { return terms.empty(); }
  int size() const { return static_cast<int>(terms.size()); }
  // Whether it is exactly one such term.
  bool is(Math function) const { return size() == 1 && terms[0].function == function; }
  bool is_reproducible() const;

  // Throws Error `shape` if it is too long or reads a result that does not exist yet.
  void check() const;
};

// "silu", or "affine(0.7,0)>erf>affine(0.5,0.5)>multiply".
std::string to_string(const Activation& activation);

}  // namespace headrace
