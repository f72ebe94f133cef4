#include <array>
#include <cstdlib>

#include "base/error.h"
#include "kernels/backends.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace headrace {
namespace {

// A back end of this architecture, with its table if this CPU can run it.
struct BackEnd {
  Isa isa;
  const Kernels* table;
};

#if defined(__x86_64__)

// Not every compiler's __builtin_cpu_supports knows it.
bool has_avx_vnni() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & bit_AVXVNNI) != 0;
}

std::array<BackEnd, 4> find_back_ends() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
  const Kernels* vnni = avx512 ? &kAvxVnniEvexKernels : nullptr;
  if (avx2 && has_avx_vnni()) vnni = &kAvxVnniKernels;
  return {{{Isa::scalar, &kScalarKernels},
           {Isa::avx2, avx2 ? &kAvx2Kernels : nullptr},
           {Isa::avx_vnni, vnni},
           {Isa::avx512, avx512 ? &kAvx512Kernels : nullptr}}};
}

#elif defined(__aarch64__)

std::array<BackEnd, 3> find_back_ends() {
  const bool dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  return {{{Isa::scalar, &kScalarKernels},
           {Isa::neon, &kNeonKernels},
           {Isa::neon_dot, dot ? &kNeonDotKernels : nullptr}}};
}

#else

std::array<BackEnd, 1> find_back_ends() { return {{{Isa::scalar, &kScalarKernels}}}; }

#endif

// Slowest first. They are found once, since a virtual machine takes microseconds over each cpuid.
const auto& back_ends() {
  static const auto found = find_back_ends();
  return found;
}

}  // namespace

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> tables;
  for (const BackEnd& back_end : back_ends()) {
    if (back_end.table != nullptr) tables.push_back(back_end.table);
  }
  return tables;
}

const Kernels& best_kernels() {
  const char* variable = std::getenv("HEADRACE_ISA");
  const std::string_view cap = variable != nullptr ? variable : "";
  const Kernels* best = &kScalarKernels;
  std::string names;
  for (const auto& [isa, table] : back_ends()) {
    if (table != nullptr) best = table;
    if (cap == to_string(isa)) return *best;
    names += cat(names.empty() ? "" : ", ", isa);
  }
  if (cap.empty()) return *best;
  throw Error("usage",
              cat("HEADRACE_ISA is ", ticked(cap), ", which is no instruction set of this architecture"),
              cat("use one of: ", names));
}

}  // namespace headrace
