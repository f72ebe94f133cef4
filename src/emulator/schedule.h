// Plays a context's tasks out in time. What a task does depends on no value, so this is done once, without
// data.
#pragma once

#include "target/wiring.h"

namespace headrace {

struct Firing {
  int task;
  int64_t row;
};

struct TaskTimes {
  double start = 0;  // of its first row
  double end = 0;    // of its last
};

struct Schedule {
  // Each wave has the firings that those before it allow, so its own can run in any order, or at once.
  std::vector<std::vector<Firing>> waves;
  std::vector<TaskTimes> times;  // by task
  double cycles = 0;
};

// A task starts a row when its inputs are there and every buffer that it writes has room, and frees the rows
// that it has done with when it ends one. Throws Error `deadlock`, which names the tasks that wait for each
// other.
Schedule schedule_rows(const Function& function, std::span<const Task> tasks);

// The first row that a task still needs of an inlet, when `next` is the next of its own.
inline int64_t oldest_needed(const Task& task, const Inlet& inlet, int64_t next) {
  return next < task.rows ? task.needs(inlet, next).first : kMaxElements;
}

}  // namespace headrace
