#pragma once

#include "program/program.h"

namespace headrace {

// Checks every index, type and size, so that the engine can trust them. Throws Error `program-invalid`.
void validate(const Program& program);

}  // namespace headrace
