// Ops that own subgraphs. A body reads nothing from outside: what it needs is passed in.
#pragma once

#include "ops/typing.h"

namespace headrace {

// (condition, arguments...) runs the first body if the condition holds, and otherwise the second.
struct If {
  std::vector<Type> results;  // admit both bodies' outputs
  HEADRACE_OP("if", host, results)
};

// (int64 most turns, condition, carried..., arguments...) gives (carried..., stacked...).
// Its body takes (int64 turn, condition, carried..., arguments...) and gives (condition, carried...,
// items...). Each item is stacked over the turns along a new axis 0.
struct Loop {
  int carried = 0;
  std::vector<Type> results;
  HEADRACE_OP("loop", host, carried, results)
};

}  // namespace headrace
