// What the stages do around their work.
#pragma once

#include <stdexcept>
#include <string_view>

#include "base/reporter.h"

namespace headrace {

// Progress with no task shows nothing. It only gives the reporter its chance to throw, as Python's does after
// Ctrl-C.
inline void allow_cancelling(Reporter& reporter) { reporter.progress({}, 0, 0); }

// For work whose messages the user gets at another time, or not at all. It can still be cancelled.
class MutedReporter final : public Reporter {
 public:
  explicit MutedReporter(Reporter& heard) : heard_(heard) {}

  void progress(std::string_view /*task*/, int64_t /*done*/, int64_t /*total*/) override {
    allow_cancelling(heard_);
  }

 private:
  Reporter& heard_;
};

// Runs `work`, and names the stage in any bug of ours.
template <class Work>
auto in_stage(std::string_view stage, Work work) {
  try {
    return work();
  } catch (const std::logic_error& bug) {
    throw InternalError(cat("in the ", stage, " stage: ", bug.what()));
  }
}

}  // namespace headrace
