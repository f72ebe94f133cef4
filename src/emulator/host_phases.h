// The host's layers, in the groups that run before, between and after a mapping's contexts.
#pragma once

#include "program/program.h"

namespace headrace {

struct HostPhase {
  std::string entry;  // none if there is nothing to run
  // The values of the main entry point that it takes and gives.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

struct HostPhases {
  Program program;                // with an entry point for each phase
  std::vector<HostPhase> phases;  // one before each context, and one after the last
};

// Each layer runs as soon as the contexts that it waits for have ended.
HostPhases host_phases(const Program& program, const Mapping& mapping);

}  // namespace headrace
