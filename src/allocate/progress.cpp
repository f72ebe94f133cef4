#include "allocate/progress.h"

#include <algorithm>
#include <string_view>

namespace headrace {
namespace {

constexpr std::string_view kMappingTask = "mapping";
constexpr int64_t kPercent = 100;

}  // namespace

void SearchProgress::report() {
  unreported_ = 0;
  if (reporter_ == nullptr) return;
  has_reported_ = true;
  reporter_->progress(kMappingTask, std::min(static_cast<int64_t>(share_ * kPercent), kPercent - 1),
                      kPercent);
}

void SearchProgress::finish() {
  if (has_reported_) reporter_->progress(kMappingTask, kPercent, kPercent);
}

}  // namespace headrace
