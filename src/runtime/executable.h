#pragma once

#include <mutex>

#include "runtime/memory_plan.h"
#include "runtime/step.h"

namespace headrace {

// A program specialised for this CPU. It never changes, so any number of sessions may run it at once.
class Executable {
 public:
  struct Prepared {
    MemoryPlan plan;
    std::vector<Step> steps;    // by layer
    std::vector<bool> dynamic;  // by layer
  };

  // The program must be valid: lowered from a graph, or read by parse_program.
  explicit Executable(Program program, const Kernels& kernels = best_kernels());
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const Program& program() const { return program_; }
  Isa isa() const { return kernels_.isa; }
  // Entry points other than the main one are prepared when they are first asked for.
  const Prepared& prepared(int function) const;

 private:
  Program program_;
  const Kernels& kernels_;
  bool keeps_packed_weights_;
  mutable std::vector<std::once_flag> once_;
  mutable std::vector<Prepared> functions_;
};

// Whether an Executable would leave some of the constants that it reads in the program's file.
bool runs_from_its_file(const Program& program);

}  // namespace headrace
