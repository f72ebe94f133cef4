#pragma once

#include <deque>
#include <memory>

#include "base/thread_pool.h"
#include "emulator/node.h"
#include "emulator/schedule.h"

namespace headrace {

// Threads that each run whole nodes.
class Crew {
 public:
  struct Member {
    Workers workers{1};
    Buffer memory;  // for the row that is on its way, and for a window that must be put together
  };

  explicit Crew(int threads) : pool_(threads), members_(pool_.threads()) {}

  void reserve(int64_t bytes) {
    for (Member& member : members_) member.memory.reserve(bytes);
  }
  void for_each(int64_t count, FunctionRef<void(int64_t, Member&)> task) {
    pool_.for_each(count, [&](int64_t index, int thread) { task(index, members_[thread]); });
  }

 private:
  ThreadPool pool_;
  std::deque<Member> members_;
};

// One context of a mapping, ready to run.
class EmulatedContext {
 public:
  // `made_earlier` has, by value, the regions that earlier contexts wrote. The first three must outlive it.
  EmulatedContext(const Program& program, const Demands& demands, const NpuContext& context,
                  const std::vector<std::vector<Region>>& made_earlier);

  double cycles() const { return schedule_.cycles; }
  int64_t buffer_bytes() const { return buffer_bytes_; }

  // `memory` has buffer_bytes, and holds nothing of an earlier run. `host` has the tensors that the
  // context's streams read and write, by value.
  void run(std::byte* memory, std::span<const View> host, Crew& crew);

 private:
  // A part of each of a task's rows, and the buffer that it goes to.
  struct Delivery {
    Ring* ring;
    Region part;
    int reader;
    const Inlet* inlet;
  };

  struct Sender {
    std::unique_ptr<EmulatedNode> node;  // none for a stream
    std::vector<Delivery> deliveries;
    bool sends_to_host = false;
    int64_t rows_done = 0;
  };

  void connect(int reader, const Inlet& inlet, const std::vector<std::vector<Region>>& made_earlier);
  void fire(const Firing& firing, std::span<const View> host, Crew::Member& member);
  Ring whole_tensor(int value, const View& view) const;

  const Function& function_;
  std::vector<Task> tasks_;
  Schedule schedule_;
  std::vector<Sender> senders_;  // by task
  std::vector<Ring*> rings_;     // all that lie in the device's memory
  int64_t buffer_bytes_ = 0, result_bytes_ = 0, staging_bytes_ = 0;
};

}  // namespace headrace
