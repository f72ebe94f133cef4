#pragma once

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
  Isa isa() const { return isa_; }
  const Prepared& prepared(int function) const { return functions_[function]; }

 private:
  Program program_;
  Isa isa_;
  std::vector<Prepared> functions_;
};

}  // namespace headrace
