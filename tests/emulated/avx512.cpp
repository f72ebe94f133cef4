// The AVX-512 back end, compiled against SIMDe, so that a machine with only AVX2 tests it too.
#if defined(__x86_64__)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#include <simde/x86/avx512.h>

namespace {

template <class T, int kLanes>
using Lanes [[gnu::vector_size(sizeof(T) * kLanes)]] = T;

template <class From, class To, class Result, class Vector>
Result converted(Vector value) {
  return __builtin_bit_cast(
      Result, __builtin_convertvector(__builtin_bit_cast(Lanes<From, sizeof value / sizeof(From)>, value),
                                      Lanes<To, sizeof value / sizeof(From)>));
}

// Copies the elements whose bits are set in `mask`, and touches no other.
template <class T>
void copy_masked(void* to, const void* from, unsigned mask) {
  for (size_t at = 0; mask != 0; at += sizeof(T), mask >>= 1U) {
    if ((mask & 1U) != 0)
      __builtin_memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, sizeof(T));
  }
}
template <class T, class Vector>
Vector load_masked(unsigned mask, const void* from) {
  Vector value = {};
  copy_masked<T>(&value, from, mask);
  return value;
}
template <class T, class Vector>
void store_masked(void* to, unsigned mask, Vector value) {
  copy_masked<T>(to, &value, mask);
}

}  // namespace

// Those that Debian 12's SIMDe lacks, whichever version this is. The names are Intel's.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, bugprone-macro-parentheses)
#undef _mm512_cvtepi32_epi8
#undef _mm512_cvtepi32_epi16
#undef _mm512_cvtepu8_epi16
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtps_epi32
#undef _mm_maskz_loadu_epi8
#undef _mm256_maskz_loadu_epi16
#undef _mm512_maskz_loadu_epi32
#undef _mm512_maskz_loadu_ps
#undef _mm_mask_storeu_epi8
#undef _mm256_mask_storeu_epi16
#undef _mm512_mask_storeu_epi32
#undef _mm512_mask_storeu_ps
#undef _mm_storeu_epi8
#undef _mm256_storeu_epi16
#define _mm512_cvtepi32_epi8 converted<uint32_t, uint8_t, __m128i>
#define _mm512_cvtepi32_epi16 converted<uint32_t, uint16_t, __m256i>
#define _mm512_cvtepu8_epi16 converted<uint8_t, uint16_t, __m512i>
#define _mm512_cvtepu8_epi32 converted<uint8_t, uint32_t, __m512i>
#define _mm512_cvtepu16_epi32 converted<uint16_t, uint32_t, __m512i>
#define _mm512_cvtps_epi32(a) \
  converted<float, int32_t, __m512i>(_mm512_roundscale_ps(a, _MM_FROUND_TO_NEAREST_INT))
#define _mm_maskz_loadu_epi8 load_masked<uint8_t, __m128i>
#define _mm256_maskz_loadu_epi16 load_masked<uint16_t, __m256i>
#define _mm512_maskz_loadu_epi32 load_masked<int32_t, __m512i>
#define _mm512_maskz_loadu_ps load_masked<float, __m512>
#define _mm_mask_storeu_epi8 store_masked<uint8_t>
#define _mm256_mask_storeu_epi16 store_masked<uint16_t>
#define _mm512_mask_storeu_epi32 store_masked<int32_t>
#define _mm512_mask_storeu_ps store_masked<float>
#define _mm_storeu_epi8(to, value) store_masked<uint8_t>(to, 0xffff, value)
#define _mm256_storeu_epi16(to, value) store_masked<uint16_t>(to, 0xffff, value)

#define kAvx512Kernels kEmulatedAvx512Kernels
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, bugprone-macro-parentheses)
#include "kernels/avx512/avx512.cpp"  // NOLINT(bugprone-suspicious-include)
#endif
