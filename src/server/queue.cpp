#include "server/queue.h"

#include <chrono>

#include "base/text.h"
#include "server/bounds.h"
#include "server/http.h"

namespace headrace {

RequestQueue::Place::Place(RequestQueue& queue) : queue_(queue) {
  const std::lock_guard lock(queue_.mutex_);
  if (queue_.places_.size() > kMaxWaitingRequests) {
    throw Refusal(503, cat("the server is busy: ", kMaxWaitingRequests,
                           " requests are waiting, which is the limit; try again later"));
  }
  queue_.places_.push_back(this);
}

RequestQueue::Place::~Place() {
  const std::lock_guard lock(queue_.mutex_);
  queue_.places_.remove(this);
  queue_.moved_.notify_all();
}

bool RequestQueue::Place::wait(FunctionRef<bool()> is_wanted) const {
  std::unique_lock lock(queue_.mutex_);
  while (is_wanted()) {
    if (queue_.places_.front() == this) return true;
    queue_.moved_.wait_for(lock, std::chrono::milliseconds(100));
  }
  return false;
}

}  // namespace headrace
