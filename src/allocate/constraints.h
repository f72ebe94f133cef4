// The user's constraints, and what to say when one cannot be met. Each Error has the code `constraint`, and
// names the resource, the need, the capacity and the largest consumers.
#pragma once

#include "allocate/options.h"
#include "allocate/problem.h"
#include "target/estimate.h"

namespace headrace {

// What a context may take under both caps. Throws if the user's leave no room for some layer.
Resources room_under(const Demands& demands, const UtilisationCaps& users, const UtilisationCaps& vendors);

Error too_many_contexts(const MappingProblem& problem, int64_t allowed, int64_t found);
Error pin_too_large(const MappingProblem& problem, int pin);
Error too_slow(const MappingProblem& problem, double fps, int64_t batch, const Estimate& found);

}  // namespace headrace
