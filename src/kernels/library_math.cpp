#include <cmath>

#include "base/error.h"
#include "kernels/backends.h"

namespace headrace {

void apply_library_math(Math function, const float* a, const float* b, float* out, int64_t count) {
  const auto each = [&](float (*one)(float)) {
    for (int64_t i = 0; i < count; ++i) out[i] = one(a[i]);
  };
  const auto each_pair = [&](float (*two)(float, float)) {
    for (int64_t i = 0; i < count; ++i) out[i] = two(a[i], b[i]);
  };
  switch (function) {
    case Math::pow: return each_pair(powf);
    case Math::fmod: return each_pair(fmodf);
    case Math::tan: return each(tanf);
    case Math::asin: return each(asinf);
    case Math::acos: return each(acosf);
    case Math::atan: return each(atanf);
    case Math::sinh: return each(sinhf);
    case Math::cosh: return each(coshf);
    case Math::asinh: return each(asinhf);
    case Math::acosh: return each(acoshf);
    case Math::atanh: return each(atanhf);
    default: throw InternalError(cat(function, " is not library math"));
  }
}

}  // namespace headrace
