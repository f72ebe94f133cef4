#include "allocate/allocate.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <set>

#include "allocate/checker.h"
#include "allocate/constraints.h"
#include "allocate/partition.h"

namespace headrace {
namespace {

// What the vendor's compiler allows itself by default, from its logs. Memory goes higher than the other two.
constexpr UtilisationCaps kVendorCapsAlone = {0.75, 0.75, 0.85};
constexpr UtilisationCaps kVendorCapsInTurn = {0.6, 0.6, 0.85};
// It is not told the batch, so its mapping must not depend on it.
constexpr int64_t kVendorBatch = 8;

// By effort. The first orders are always tried, and the others while there are steps left.
struct Budget {
  int least_orders;
  int most_orders;
  int64_t steps;

  bool allows(int orders_tried, int64_t steps_taken) const {
    return orders_tried < least_orders || (orders_tried < most_orders && steps_taken < steps);
  }
  // It reaches 1 where `allows` ends.
  double share_spent(int orders_tried, int64_t steps_taken) const {
    const auto share = [](int64_t part, int64_t whole) {
      return static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
    };
    return std::min(share(orders_tried, least_orders),
                    std::max(share(orders_tried, most_orders), share(steps_taken, steps)));
  }
};
constexpr std::array<Budget, AllocateOptions::kMostEffort + 1> kBudgets = {
    {{1, 1, 0}, {2, 96, 1'000'000}, {3, 768, 16'000'000}, {3, 6144, 128'000'000}}};

struct Solution {
  std::vector<NpuContext> contexts;
  Estimate estimate;
};

Solution solution_of(const Partition& partition, int64_t batch) {
  Solution solution;
  std::vector<ContextEstimate> estimates;
  for (const BuiltContext* built : partition) {
    solution.contexts.push_back(built->context);
    estimates.push_back(built->estimate);
  }
  solution.estimate = estimate(std::move(estimates), batch);
  return solution;
}

std::optional<Solution> in_one_context(const MappingProblem& problem, int64_t batch) {
  const std::vector<int> trips = round_trips(problem);
  if (problem.pins.count() > 1 ||
      std::ranges::any_of(problem.pieces, [&](const Piece& piece) { return trips[piece.layer] > 0; }))
    return std::nullopt;
  std::vector<int> all(problem.pieces.size());
  std::iota(all.begin(), all.end(), 0);
  Partitioner partitioner(problem, {.stays_loaded = true});
  const BuiltContext* built = partitioner.build(all);
  return built == nullptr ? std::nullopt : std::optional(solution_of({built}, batch));
}

void check_pins_fit(const MappingProblem& problem, Partitioner& partitioner) {
  for (int pin = 0; pin < problem.pins.count(); ++pin) {
    std::vector<int> pieces;
    for (const int layer : problem.pins[pin].layers) {
      const Span own = problem.pieces_of[layer];
      for (int64_t piece = own.first; piece < own.end(); ++piece) pieces.push_back(static_cast<int>(piece));
    }
    if (partitioner.build(pieces) == nullptr) throw pin_too_large(problem, pin);
  }
}

// The first order gives a valid mapping, and each further one can only improve on it.
Solution in_turns(const MappingProblem& problem, const Goal& goal, const Budget& budget) {
  Partitioner partitioner(problem, goal);
  check_pins_fit(problem, partitioner);
  Dice dice;
  Partition best;
  LayerOrder best_order;
  std::set<LayerOrder> tried;
  for (int attempt = 0; budget.allows(attempt, partitioner.steps()); ++attempt) {
    problem.progress.set_share(budget.share_spent(attempt, partitioner.steps()));
    const LayerOrder order = layer_order(problem, attempt, best_order, dice);
    // An order that was tried before takes no steps, but it did take time.
    problem.progress.add_work(std::ssize(order));
    LayerOrder on_npu = order;
    std::erase_if(on_npu, [&](int layer) { return problem.pieces_of[layer].count == 0; });
    if (!tried.insert(std::move(on_npu)).second) continue;
    const std::optional<Partition> found = partitioner.partition(order);
    if (found && (best.empty() || goal.cost(*found) <= goal.cost(best))) {
      best = *found;
      best_order = order;
    }
  }
  return solution_of(best, goal.batch);
}

// Charges more and more for each context, until there are few enough.
Solution in_few_turns(const MappingProblem& problem, Goal goal, const Budget& budget, int64_t most) {
  Solution solution = in_turns(problem, goal, budget);
  const double cycles = solution.estimate.latency_cycles;
  for (const double share : {0.01, 0.04, 0.16, 1.0, 1e6}) {
    if (std::ssize(solution.contexts) <= most) break;
    goal.context_penalty = share * cycles;
    Solution fewer = in_turns(problem, goal, budget);
    if (fewer.contexts.size() < solution.contexts.size()) solution = std::move(fewer);
  }
  return solution;
}

Solution solve(const Demands& demands, const AllocateOptions& options, SearchProgress& progress) {
  const Pins pins(demands.function(), options.pins);
  // Pins may take all that the user's caps allow.
  const auto room_within = [&](const UtilisationCaps& vendor) {
    return room_under(demands, options.caps,
                      options.like_dfc && pins.count() == 0 ? vendor : UtilisationCaps());
  };
  const MappingProblem problem(demands, room_within(kVendorCapsAlone), pins, progress);
  if (problem.pieces.empty()) return {};
  const int64_t most = options.max_contexts.value_or(std::numeric_limits<int64_t>::max());
  std::optional<Solution> best = in_one_context(problem, options.batch);
  // Several contexts cannot beat one whose whole batch takes less time than two switches.
  const bool several_may_win = best && !options.like_dfc && most > 1 && pins.count() == 0 &&
                               best->estimate.frame_cycles * static_cast<double>(options.batch) >
                                   2 * load_cycles(demands.hardware(), 0);
  if (!best || several_may_win) {
    const Budget& budget = kBudgets[options.effort];
    Solution several = options.like_dfc
                           ? in_few_turns({demands, room_within(kVendorCapsInTurn), pins, progress},
                                          {kVendorBatch}, budget, most)
                           : in_few_turns(problem, {options.batch}, budget, most);
    if (!best ||
        (std::ssize(several.contexts) <= most && several.estimate.frame_cycles < best->estimate.frame_cycles))
      best = std::move(several);
  }
  progress.finish();
  best->estimate = estimate(best->estimate.contexts, options.batch);
  if (std::ssize(best->contexts) > most) throw too_many_contexts(problem, most, std::ssize(best->contexts));
  if (options.fps > frames_per_second(demands.hardware(), best->estimate))
    throw too_slow(problem, *options.fps, options.batch, best->estimate);
  return *std::move(best);
}

}  // namespace

Mapping allocate(const Program& program, const Hardware& hardware, const AllocateOptions& options,
                 Reporter* reporter) {
  const Demands demands(hardware, program.main());
  SearchProgress progress(reporter);
  Mapping mapping = {hardware, solve(demands, options, progress).contexts, options.batch, options.like_dfc};
  const std::vector<std::string> faults = check_mapping(program, mapping);
  ensure(faults.empty(), "the allocator's mapping is wrong: ", join(faults, "; "));
  return mapping;
}

}  // namespace headrace
