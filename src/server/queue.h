#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "base/function_ref.h"

namespace headrace {

// Gives requests the model one at a time, in the order that they came.
class RequestQueue {
 public:
  // A request's place, and then its turn, until it is destroyed.
  class Place {
   public:
    // Throws Refusal if the queue is full.
    explicit Place(RequestQueue& queue);
    ~Place();
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;

    // Returns true at its turn, or false soon after `is_wanted` does. That is called with the queue locked,
    // so it must not block.
    bool wait(FunctionRef<bool()> is_wanted) const;

   private:
    RequestQueue& queue_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable moved_;
  std::list<const Place*> places_;  // the first has the turn
};

}  // namespace headrace
