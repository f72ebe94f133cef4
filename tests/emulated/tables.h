// The VNNI back ends, compiled against SIMDe.
#pragma once

#include "kernels/kernels.h"

namespace headrace {

extern const Kernels kEmulatedAvx512Kernels;
extern const Kernels kEmulatedAvxVnniKernels;

// The emulation itself needs AVX2.
inline std::vector<const Kernels*> emulated_kernels() {
#if defined(__x86_64__)
  if (available_kernels().size() > 1) return {&kEmulatedAvxVnniKernels, &kEmulatedAvx512Kernels};
#endif
  return {};
}

}  // namespace headrace
