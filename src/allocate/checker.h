#pragma once

#include <string>
#include <vector>

#include "target/demand.h"

namespace headrace {

// What is wrong with a mapping of the main entry point, a sentence a fault. The program must be valid, but
// the mapping may hold anything. It shares no code with the search, so that a mistake there is not repeated
// here. Whether buffers are deep enough is for the emulator to show.
std::vector<std::string> check_mapping(const Program& program, const Mapping& mapping);

struct ClusterUse {
  Resources resources;
  int64_t ports_in = 0;
  int64_t ports_out = 0;
};

// By cluster. The context's nodes must be well formed.
std::vector<ClusterUse> cluster_use(const Demands& demands, const NpuContext& context);

}  // namespace headrace
