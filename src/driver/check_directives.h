#pragma once

#include "formats/archive/directives.h"

namespace headrace {

// Throws Error `usage` for a value that is out of range for any model.
void check_directives(const Directives& directives);

}  // namespace headrace
