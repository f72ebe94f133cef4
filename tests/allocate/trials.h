// Seeded trials of the allocator. The tests run a few hundred, and `./dev bench mapping` many more.
#pragma once

#include <cstdint>
#include <string>

#include "program/program.h"

namespace headrace::testing {

// What the mappings of some trials had in them, to show that the trials reach every kind.
struct Variety {
  int64_t several_contexts = 0;
  int64_t split_columns = 0;
  int64_t split_channels = 0;
  int64_t split_inputs = 0;
  int64_t split_between_contexts = 0;
  int64_t spilled_buffers = 0;
  int64_t spilled_weights = 0;
  int64_t interleaved_streams = 0;
  HEADRACE_FIELDS(several_contexts, split_columns, split_channels, split_inputs, split_between_contexts,
                  spilled_buffers, spilled_weights, interleaved_streams)
};

// Maps a random network on a random target, checks the mapping, and plays out its rows. A small network also
// runs on both engines. Gives what went wrong, or nothing.
std::string totality_trial(uint64_t seed, bool small, Variety& variety);

// Whether both engines give the same bits on random inputs.
bool engines_agree(const Program& program, uint64_t seed = 1);

// The allocator's time for a small branching network, over the least that any acyclic partition gives.
double quality_trial(uint64_t seed);

}  // namespace headrace::testing
