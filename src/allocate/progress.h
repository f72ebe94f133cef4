#pragma once

#include <cstdint>

#include "base/reporter.h"

namespace headrace {

// Tells a Reporter how far the search has come, often enough for it to cancel. It goes by work and not by the
// clock, and says nothing of a search that is over in a moment.
class SearchProgress {
 public:
  // The reporter may be null, and otherwise must outlive it.
  explicit SearchProgress(Reporter* reporter = nullptr) : reporter_(reporter) {}

  // In the search's steps, or as many as would take that long.
  void add_work(int64_t steps) {
    unreported_ += steps;
    if (unreported_ >= kStepsPerReport) report();
  }
  // The share of its budget that the search has spent.
  void set_share(double share) { share_ = share; }
  void finish();

 private:
  static constexpr int64_t kStepsPerReport = 2'000'000;

  void report();

  Reporter* reporter_;
  int64_t unreported_ = 0;
  double share_ = 0;
  bool has_reported_ = false;
};

}  // namespace headrace
