#pragma once

#include "program/program.h"
#include "target/target.h"

namespace headrace {

// Maps the NPU layers of the main entry point, none of which may have an `obstacle`. Each context is a run of
// consecutive NPU layers, as long as the target allows, so data only ever flows to the same or a later one.
// There is always an answer, it is the same every time, and it has passed `check_mapping`.
Mapping allocate(const Program& program, const Target& target);

}  // namespace headrace
