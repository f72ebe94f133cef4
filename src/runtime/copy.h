#pragma once

#include "runtime/walk.h"

namespace headrace {

// Copies elements of any size between two layouts.
void copy_strided(const Kernels& kernels, Workers& workers, const Shape& shape, int64_t element_bytes,
                  const Strided& from, const Strided& to);

// Copies one block, from its tile 0 to its tile 1.
void copy_block(const Block& block, int64_t element_bytes);

}  // namespace headrace
