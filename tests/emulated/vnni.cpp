// The 256-bit VNNI back end, compiled against SIMDe, so that a machine with only AVX2 tests it too.
#if defined(__x86_64__)
#include <immintrin.h>
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/dpwssd.h>

// NOLINTBEGIN(readability-identifier-naming)
#define kAvx2Kernels kUnusedAvx2Kernels
#define kAvxVnniKernels kEmulatedAvxVnniKernels
#define kAvxVnniEvexKernels kUnusedEvexKernels
// NOLINTEND(readability-identifier-naming)
#include "kernels/avx2/avx2.cpp"  // NOLINT(bugprone-suspicious-include)
#endif
