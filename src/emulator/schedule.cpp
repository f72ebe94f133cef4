#include "emulator/schedule.h"

namespace headrace {
namespace {

class Scheduler {
 public:
  Scheduler(const Function& function, std::span<const Task> tasks)
      : function_(function), tasks_(tasks), outlets_(tasks.size()), finished_(tasks.size()) {
    schedule_.times.resize(tasks.size());
    for (int task = 0; task < std::ssize(tasks); ++task) {
      // A stream out writes to the host's memory, which has room for all.
      if (tasks[task].node == nullptr) continue;
      for (const Inlet& inlet : tasks[task].inlets) {
        for (const int source : inlet.sources)
          outlets_[source].push_back({task, &inlet, tasks[task].node->buffers[inlet.buffer].rows});
      }
    }
  }

  Schedule run() {
    for (std::vector<Firing> wave = ready_firings(); !wave.empty(); wave = ready_firings()) {
      for (const Firing& firing : wave) fire(firing.task);
      schedule_.waves.push_back(std::move(wave));
    }
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      if (!is_done(task)) throw deadlock(task);
    }
    return std::move(schedule_);
  }

 private:
  // A buffer, from the side of a task that writes it.
  struct Outlet {
    int reader;
    const Inlet* inlet;
    int64_t depth;
    // The rows that the reader must have ended, for there to be room for the writer's last.
    int64_t freed_by = 0;
  };

  struct Wait {
    int task;
    int64_t full_rows;  // the depth of that task's buffer, if it is room that is lacking; otherwise 0
  };

  int64_t done(int task) const { return std::ssize(finished_[task]); }
  bool is_done(int task) const { return done(task) == tasks_[task].rows; }
  double time_of(int task, int64_t rows) const { return rows > 0 ? finished_[task][rows - 1] : 0; }

  std::optional<Wait> wait_of(int task) const {
    for (const Inlet& inlet : tasks_[task].inlets) {
      const int64_t end = tasks_[task].needs(inlet, done(task)).end();
      for (const int source : inlet.sources) {
        if (done(source) < end) return Wait{source, 0};
      }
    }
    for (const Outlet& outlet : outlets_[task]) {
      if (done(task) >=
          oldest_needed(tasks_[outlet.reader], *outlet.inlet, done(outlet.reader)) + outlet.depth)
        return Wait{outlet.reader, outlet.depth};
    }
    return std::nullopt;
  }

  std::vector<Firing> ready_firings() const {
    std::vector<Firing> ready;
    for (int task = 0; task < std::ssize(tasks_); ++task) {
      if (!is_done(task) && !wait_of(task)) ready.push_back({task, done(task)});
    }
    return ready;
  }

  void fire(int task) {
    const int64_t row = done(task);
    double start = time_of(task, row);
    for (const Inlet& inlet : tasks_[task].inlets) {
      for (const int source : inlet.sources)
        start = std::max(start, time_of(source, tasks_[task].needs(inlet, row).end()));
    }
    for (Outlet& outlet : outlets_[task]) {
      while (row >= oldest_needed(tasks_[outlet.reader], *outlet.inlet, outlet.freed_by) + outlet.depth)
        ++outlet.freed_by;
      start = std::max(start, time_of(outlet.reader, outlet.freed_by));
    }
    TaskTimes& times = schedule_.times[task];
    if (row == 0) times.start = start;
    times.end = start + tasks_[task].row_cycles();
    finished_[task].push_back(times.end);
    schedule_.cycles = std::max(schedule_.cycles, times.end);
  }

  // Every task that has not ended waits for another such, so following the waits leads into a cycle.
  Error deadlock(int task) const {
    for (size_t step = 0; step < tasks_.size(); ++step) task = wait_of(task).value().task;
    Diagnostic report = {Severity::error,
                         "deadlock",
                         "the mapping deadlocks: these wait for each other in a cycle",
                         {},
                         "a buffer that is full is too shallow; compile the model again"};
    int at = task;
    do {
      const Wait wait = wait_of(at).value();
      const std::string other = describe(function_, tasks_[wait.task]);
      report.details.push_back(cat(describe(function_, tasks_[at]), ", at row ", done(at), ", waits for ",
                                   wait.full_rows > 0 ? cat("room in the full buffer of ",
                                                            count_of(wait.full_rows, "row"), " of ", other)
                                                      : cat("a row from ", other)));
      at = wait.task;
    } while (at != task);
    return Error(std::move(report));
  }

  const Function& function_;
  std::span<const Task> tasks_;
  std::vector<std::vector<Outlet>> outlets_;   // by task
  std::vector<std::vector<double>> finished_;  // by task and row
  Schedule schedule_;
};

}  // namespace

Schedule schedule_rows(const Function& function, std::span<const Task> tasks) {
  return Scheduler(function, tasks).run();
}

}  // namespace headrace
