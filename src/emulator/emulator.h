// Runs a program as its mapping says: context by context, with split layers split, and with rows moving
// through buffers of exactly the allocated depth. Its results have the CPU engine's bits.
#pragma once

#include <deque>

#include "emulator/context.h"
#include "emulator/host_phases.h"
#include "runtime/session.h"

namespace headrace {

// One thread uses an emulator at a time.
class Emulator {
 public:
  // Throws Error `no-mapping`, `mapping-invalid` or `deadlock`.
  explicit Emulator(Program program, int threads = 0);
  Emulator(const Emulator&) = delete;
  Emulator& operator=(const Emulator&) = delete;

  const Program& program() const { return program_; }

  // As Session::run.
  std::span<const View> run(std::span<const Tensor> inputs);

  // Of one frame, from the rows' costs and stalls, and with the loading of contexts if there are several.
  double cycles() const { return cycles_; }
  // All that it holds of the tensors inside a context: the buffers of the largest.
  int64_t buffer_bytes() const { return buffer_bytes_; }

 private:
  void run_phase(const HostPhase& phase);

  Program program_;
  const Mapping& mapping_;
  Demands demands_;
  Crew crew_;
  std::deque<EmulatedContext> contexts_;
  Buffer device_memory_;
  std::vector<HostPhase> phases_;
  std::unique_ptr<Session> host_;
  std::vector<View> tensors_;     // by value: those in the host's memory
  std::vector<Buffer> streamed_;  // for those that contexts write
  std::vector<View> arguments_;
  double cycles_ = 0;
  int64_t buffer_bytes_ = 0;
};

}  // namespace headrace
