#include <cstdlib>

#include "base/error.h"
#include "kernels/backends.h"

namespace headrace {

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> tables = {&kScalarKernels};
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    tables.push_back(&kAvx2Kernels);
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni")) {
      tables.push_back(&kAvx512Kernels);
    }
  }
#endif
  return tables;
}

const Kernels& best_kernels() {
  std::vector<const Kernels*> tables = available_kernels();
  const char* name = std::getenv("HEADRACE_ISA");
  if (name != nullptr && *name != '\0') {
    const std::optional<Isa> cap = parse_enum<Isa>(name);
    if (!cap) {
      throw Error("usage", cat("HEADRACE_ISA is ", ticked(name), ", which is no instruction set"),
                  cat("use one of: ", enum_names(Isa{})));
    }
    while (tables.back()->isa > *cap) tables.pop_back();
  }
  return *tables.back();
}

}  // namespace headrace
