#pragma once

#include "allocate/options.h"
#include "base/reporter.h"
#include "program/program.h"

namespace headrace {

// Maps the NPU layers of the main entry point. The result has passed check_mapping, and is the same for the
// same arguments. Throws Error `constraint` only if one of the user's own cannot be met. A long search sends
// its progress to `reporter`, if there is one.
Mapping allocate(const Program& program, const Hardware& hardware, const AllocateOptions& options = {},
                 Reporter* reporter = nullptr);

}  // namespace headrace
