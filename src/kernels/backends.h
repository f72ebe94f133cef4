#pragma once

#include "kernels/kernels.h"

namespace headrace {

// Constant data: naming a table runs none of its instructions.
extern const Kernels kScalarKernels;
#if defined(__x86_64__)
extern const Kernels kAvx2Kernels;
extern const Kernels kAvxVnniKernels;
extern const Kernels
    kAvxVnniEvexKernels;  // the same instructions, as a CPU with only AVX-512 VNNI takes them
extern const Kernels kAvx512Kernels;
#elif defined(__aarch64__)
extern const Kernels kNeonKernels;
extern const Kernels kNeonDotKernels;
#endif

// Math that is not reproducible, for all back ends.
void apply_library_math(Math function, const float* a, const float* b, float* out, int64_t count);

}  // namespace headrace
