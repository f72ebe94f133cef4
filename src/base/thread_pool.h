#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/function_ref.h"

namespace headrace {

// The cores that this process may use, by its affinity and its cgroup's quota.
int default_thread_count();

// Runs loops on the calling thread and `threads - 1` workers. Workers spin briefly between loops, since
// layers follow each other within microseconds, and then sleep. One loop runs at a time.
class ThreadPool {
 public:
  using Task = FunctionRef<void(int64_t index, int thread)>;

  // 0 means default_thread_count().
  explicit ThreadPool(int threads = 0);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(shares_.size()); }

  // Calls `task` for each index below `count`, without allocating. Each thread starts on its own contiguous
  // share, so it tends to read what it wrote in the layer before, and then helps the others.
  // If tasks throw, one of the exceptions is rethrown here.
  void for_each(int64_t count, Task task);

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  void serve(int thread);
  void work(int thread);
  void stop();

  std::vector<Share> shares_;
  int process_;  // that started the workers
  std::vector<std::thread> workers_;
  Task task_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<uint32_t> epoch_ = 0;  // odd while a loop is open to workers
  alignas(64) std::atomic<int> joined_ = 0;      // workers inside the loop
};

}  // namespace headrace
