#include <algorithm>
#include <cstring>

#include "runtime/step.h"

namespace headrace {

void Workers::for_each(int64_t count, int64_t work, int64_t scratch_bytes,
                       FunctionRef<void(int64_t, std::byte*)> task) {
  // Below this, handing work to another core costs more than it saves.
  constexpr int64_t kLeastSharedWork = 16384;
  // Untouched pages are free, while each smaller block that a first run outgrew would stay in the heap.
  constexpr int64_t kScratchStep = int64_t{1} << 20U;
  const int used = count > 1 && work >= kLeastSharedWork ? threads() : 1;
  for (int thread = 0; thread < used; ++thread) {
    scratch_[thread].reserve(round_up(std::max(scratch_bytes, kTagBytes), kScratchStep));
    std::memset(scratch_[thread].data(), 0, kTagBytes);
  }
  if (used > 1) {
    pool_.for_each(count, [&](int64_t index, int thread) { task(index, scratch_[thread].data()); });
  } else {
    for (int64_t index = 0; index < count; ++index) task(index, scratch_[0].data());
  }
}

std::byte* Workers::scratch(int64_t bytes) {
  scratch_[0].reserve(bytes);
  return scratch_[0].data();
}

std::byte* Workers::shared(int64_t bytes) {
  shared_.reserve(bytes);
  return shared_.data();
}

}  // namespace headrace
