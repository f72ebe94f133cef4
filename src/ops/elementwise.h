// Ops that work element by element. Inputs broadcast as in NumPy.
#pragma once

#include "ops/activation.h"
#include "ops/typing.h"

namespace headrace {

// activation(x). With no activation it only changes the type: it quantizes, dequantizes or rescales.
struct Unary {
  Activation activation;
  HEADRACE_OP("unary", arithmetic, activation)
};

// activation(function(a, b)).
struct Binary {
  Math function = Math::add;
  Activation activation;
  HEADRACE_OP("binary", arithmetic, function, activation)
};

// `remainder` takes the dividend's sign and `modulo` the divisor's. Dividing by zero gives zero.
HEADRACE_ENUM(IntegerMath, add, subtract, multiply, divide, remainder, modulo, minimum, maximum, pow, and_,
              or_, xor_, shift_left, shift_right)

// On integers or bools of one type. Results wrap.
struct IntegerBinary {
  IntegerMath function = IntegerMath::add;
  HEADRACE_OP("integer_binary", host, function)
};

HEADRACE_ENUM(Comparison, equal, less, less_equal)

struct Compare {
  Comparison comparison = Comparison::equal;
  HEADRACE_OP("compare", host, comparison)
};

// (condition, then, otherwise).
struct Where {
  HEADRACE_OP("where", host)
};

struct Cast {
  DType to = DType::float32;
  HEADRACE_OP("cast", host, to)
};

}  // namespace headrace
