#pragma once

#include "kernels/generic/vectors.h"

namespace headrace::generic {

template <class S>
void widen(const std::byte* from, std::byte* to, int64_t count, int16_t less) {
  int64_t at = 0;
  if constexpr (requires { typename S::Shorts; }) {
    for (; at + 2 * S::kLanes <= count; at += 2 * S::kLanes) {
      const typename S::Shorts wide = S::load_shorts(from + at) - less;
      __builtin_memcpy(to + 2 * at, &wide, sizeof wide);
    }
  }
  for (; at < count; ++at) {
    const auto wide = static_cast<int16_t>(static_cast<uint8_t>(from[at]) - less);
    __builtin_memcpy(to + 2 * at, &wide, sizeof wide);
  }
}

}  // namespace headrace::generic
