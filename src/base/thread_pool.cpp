#include "base/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/cgroup.h"

namespace headrace {
namespace {

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins until `ready`, for long enough to bridge a serial layer. Returns whether it became so.
template <class Ready>
bool spin_until(Ready ready) {
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  do {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
      relax_cpu();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

int default_thread_count() {
  cpu_set_t allowed;
  const int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return static_cast<int>(std::min(cores, cgroup_cores().value_or(cores)));
}

ThreadPool::ThreadPool(int threads)
    : shares_(threads > 0 ? threads : default_thread_count()), process_(getpid()) {
  try {
    for (int thread = 1; thread < this->threads(); ++thread)
      workers_.emplace_back([this, thread] { serve(thread); });
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  // A forked child has the handles of its parent's workers, but no workers, and can only abandon them.
  if (getpid() != process_) {
    for (std::thread& worker : workers_) new (&worker) std::thread();
    return;
  }
  stopping_ = true;
  epoch_ += 2;
  epoch_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::for_each(int64_t count, Task task) {
  if (count <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  for (int thread = 0; thread < threads(); ++thread) {
    shares_[thread].next.store(count * thread / threads(), std::memory_order_relaxed);
    shares_[thread].end = count * (thread + 1) / threads();
  }
  task_ = task;
  ++epoch_;
  epoch_.notify_all();
  work(0);
  // Closing the loop first means that we wait only for workers that took part, not for one still waking up.
  ++epoch_;
  while (!spin_until([this] { return joined_ == 0; })) std::this_thread::yield();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::serve(int thread) {
  uint32_t seen = 0;
  while (!stopping_) {
    if (!spin_until([&] { return epoch_ != seen; })) epoch_.wait(seen);
    seen = epoch_;
    if (seen % 2 == 0) continue;
    ++joined_;
    if (epoch_ == seen) work(thread);
    --joined_;
  }
}

void ThreadPool::work(int thread) {
  try {
    for (int offset = 0; offset < threads(); ++offset) {
      Share& share = shares_[(thread + offset) % threads()];
      for (int64_t index = share.next++; index < share.end; index = share.next++) task_(index, thread);
    }
  } catch (...) {
    const std::lock_guard lock(failure_mutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace headrace
