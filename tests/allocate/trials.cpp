#include "allocate/trials.h"

#include <limits>

#include "allocate/allocate.h"
#include "allocate/checker.h"
#include "allocate/partition.h"
#include "allocate/random_network.h"
#include "emulator/emulator.h"
#include "program/validate.h"

namespace headrace::testing {
namespace {

void count_variety(const Demands& demands, const Mapping& mapping, Variety& variety) {
  variety.several_contexts += mapping.contexts.size() > 1 ? 1 : 0;
  const auto first_contexts = layer_contexts(mapping, demands.function().layers.size());
  for (int index = 0; index < std::ssize(mapping.contexts); ++index) {
    for (const MappedNode& node : mapping.contexts[index].nodes) {
      variety.split_columns += node.share.output.columns.first > 0 ? 1 : 0;
      variety.split_channels += node.share.output.channels.first > 0 ? 1 : 0;
      variety.split_inputs += node.share.inputs.first > 0 ? 1 : 0;
      variety.split_between_contexts += first_contexts[node.layer] != index ? 1 : 0;
      variety.spilled_buffers += node.spills_buffers() ? 1 : 0;
      variety.spilled_weights += node.spills_weights ? 1 : 0;
    }
    for (const HostStream& stream : mapping.contexts[index].inputs)
      variety.interleaved_streams += stream.values.size() > 1 ? 1 : 0;
  }
}

// Over every chain of sets of pieces in which each set holds all that its members read.
double least_cycles(const MappingProblem& problem, int64_t batch) {
  const int count = static_cast<int>(problem.pieces.size());
  std::vector<uint32_t> needs(count);
  for (int piece = 0; piece < count; ++piece) {
    for (int other = 0; other < piece; ++other) {
      const int made = problem.function().layers[problem.pieces[other].layer].outputs[0];
      if (std::ranges::count(problem.function().layers[problem.pieces[piece].layer].inputs, made) > 0)
        needs[piece] |= 1U << other;
    }
  }
  const auto members = [count](uint32_t set) {
    std::vector<int> pieces;
    for (int piece = 0; piece < count; ++piece) {
      if ((set >> piece & 1U) != 0) pieces.push_back(piece);
    }
    return pieces;
  };
  const Goal goal = {batch};
  Partitioner builder(problem, goal);
  constexpr double kNever = std::numeric_limits<double>::infinity();
  std::vector<double> least(size_t{1} << count, kNever);
  least[0] = 0;
  for (uint32_t done = 1; done < least.size(); ++done) {
    if (std::ranges::any_of(members(done), [&](int piece) { return (needs[piece] & ~done) != 0; })) continue;
    for (uint32_t last = done; last != 0; last = (last - 1) & done) {
      const BuiltContext* context = least[done & ~last] < kNever ? builder.build(members(last)) : nullptr;
      if (context == nullptr) continue;
      const bool is_alone = last + 1 == least.size();
      least[done] = std::min(least[done], is_alone ? context->estimate.interval * static_cast<double>(batch)
                                                   : least[done & ~last] + goal.cost(context->estimate));
    }
  }
  return least.back();
}

}  // namespace

bool engines_agree(const Program& program, uint64_t seed) {
  Numbers numbers(seed);
  Session session(std::make_shared<const Executable>(program), 1);
  Emulator emulator(program, seed % 8 == 2 ? 2 : 1);
  // The second run shows that the first left nothing behind.
  for (int run = 0; run < 2; ++run) {
    std::vector<Tensor> inputs;
    for (const Port& port : program.main().inputs) {
      const Shape& shape = program.main().type(port.value).shape;
      inputs.push_back(Tensor::of(shape, numbers.reals(shape.elements(), -2, 2)));
    }
    if (!std::ranges::equal(session.run(inputs), emulator.run(inputs), {}, &View::to_tensor,
                            &View::to_tensor))
      return false;
  }
  return true;
}

std::string totality_trial(uint64_t seed, bool small, Variety& variety) try {
  Numbers numbers(seed);
  Hardware device = random_target(numbers);
  // Or nearly every layer of a large network would be cut into thousands of pieces.
  if (!small) device.bank_bytes *= 32;
  Program program = random_network(numbers, small);
  validate(program);
  program.mapping =
      allocate(program, device, {.batch = numbers.integer(1, 8), .like_dfc = numbers.integer(0, 3) == 0});
  if (const std::vector<std::string> faults = check_mapping(program, *program.mapping); !faults.empty())
    return faults[0];
  const Demands demands(device, program.main());
  count_variety(demands, *program.mapping, variety);
  if (small) return engines_agree(program, seed) ? "" : "the engines differ";
  for (const NpuContext& context : program.mapping->contexts)
    schedule_rows(program.main(), wire(demands, context));
  return {};
} catch (const std::exception& failure) {
  return failure.what();
}

double quality_trial(uint64_t seed) {
  constexpr size_t kMostPieces = 13;
  Numbers numbers(seed);
  for (;;) {
    Hardware device = *load_target("hailo8");
    device.clusters = 2;
    device.controllers_per_cluster = numbers.integer(2, 4);
    device.subclusters_per_cluster = numbers.integer(8, 16);
    device.banks_per_cluster = 32;
    device.bank_bytes = 4096;
    device.ports_per_cluster = device.streams_in = device.streams_out = 4;
    device.context_switch_ms = numbers.real(0, 0.3F);
    const int64_t batch = numbers.integer(0, 1) == 0 ? 1 : 8;
    const Program program = branching_network(numbers, static_cast<int>(numbers.integer(8, 12)));
    const Demands demands(device, program.main());
    SearchProgress progress;
    const MappingProblem problem(
        demands, {2 * device.controllers_per_cluster, 2 * device.subclusters_per_cluster, 64}, {}, progress);
    if (problem.pieces.size() > kMostPieces) continue;
    const Mapping mapping = allocate(program, device, {.batch = batch});
    return estimate(demands, mapping, batch).frame_cycles * static_cast<double>(batch) /
           least_cycles(problem, batch);
  }
}

}  // namespace headrace::testing
