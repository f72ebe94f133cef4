// Combining rows, channel by channel.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/kernels.h"

namespace headrace::generic {

// Takes the channels from `first` in blocks of kBytes, then what is left in blocks a quarter the size.
template <class S, class T, int kBytes>
HEADRACE_INLINE void maximum_from(const Gathered& job, int64_t first) {
  using Block [[gnu::vector_size(kBytes)]] = T;
  const auto total = static_cast<int64_t>(job.channels * sizeof(T));
  for (; first + kBytes <= total; first += kBytes) {
    Block best;
    __builtin_memcpy(&best, job.rows[0] + first, kBytes);
    for (int64_t row = 1; row < job.count; ++row) {
      Block next;
      __builtin_memcpy(&next, job.rows[row] + first, kBytes);
      best = next > best ? next : best;
    }
    __builtin_memcpy(job.out + first, &best, kBytes);
  }
  if constexpr (kBytes > sizeof(T))
    maximum_from<S, T, kBytes / 4 < sizeof(T) ? sizeof(T) : kBytes / 4>(job, first);
}

template <class S>
void maximum(const Gathered& job) {
  switch (job.format) {
    case Format::uint8: return maximum_from<S, uint8_t, 4 * S::kLanes>(job, 0);
    case Format::uint16: return maximum_from<S, uint16_t, 4 * S::kLanes>(job, 0);
    default: return maximum_from<S, float, 4 * S::kLanes>(job, 0);
  }
}

template <class S, class T, class Sum>
void accumulate_as(const Gathered& job) {
  for_each_vector<S>(job.channels, [&](int64_t channel, auto lanes) {
    Sum* out = reinterpret_cast<Sum*>(job.out) + channel;
    auto sum = load<S>(out, lanes);
    for (int64_t row = 0; row < job.count; ++row) {
      sum += load<S>(reinterpret_cast<const T*>(job.rows[row]) + channel, lanes);
    }
    store<S>(out, sum, lanes);
  });
}

template <class S>
void accumulate(const Gathered& job) {
  switch (job.format) {
    case Format::uint8: return accumulate_as<S, uint8_t, int32_t>(job);
    case Format::uint16: return accumulate_as<S, uint16_t, int32_t>(job);
    default: return accumulate_as<S, float, float>(job);
  }
}

}  // namespace headrace::generic
