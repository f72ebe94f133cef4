#include "allocate/partition.h"

#include <limits>
#include <numeric>
#include <utility>

#include "allocate/place.h"

namespace headrace {
namespace {

// Quick estimates err by about this much, so an order that is within it of the best is worth building.
constexpr double kEstimateMargin = 1.05;

int64_t long_skip_bytes(const Hardware& device) {
  return ceil_div(device.banks_per_cluster, 8) * device.bank_bytes;
}

}  // namespace

double Goal::cost(const Partition& partition) const {
  double total = 0;
  for (const BuiltContext* context : partition) total += cost(context->estimate);
  return total;
}

Partitioner::Partitioner(const MappingProblem& problem, const Goal& goal)
    : problem_(problem),
      goal_(goal),
      steps_{problem.progress},
      segments_{Segment(problem, steps_, std::numeric_limits<int64_t>::max()),
                Segment(problem, steps_, long_skip_bytes(problem.hardware()))} {}

// Balancing counts only totals. Where the nodes then cannot be placed, slower and smaller ones may be.
std::optional<BuiltContext> Partitioner::build_with(Segment& segment, const std::vector<int>& pieces) {
  segment.clear();
  if (!std::ranges::all_of(pieces, [&](int piece) { return segment.add(piece); })) return std::nullopt;
  if (goal_.stays_loaded) segment.slow_to_streams();
  NpuContext tried;
  for (int failures = 0;; ++failures) {
    NpuContext context = segment.context();
    if (segment.fits() && segment.can_be_drained() && context != std::exchange(tried, context) &&
        place_nodes(problem_.demands, context.nodes, steps_)) {
      const ContextEstimate estimate = estimate_context(problem_.hardware(), wire(problem_.demands, context));
      return BuiltContext{std::move(context), estimate};
    }
    if (!segment.slow_down(1 + failures * failures / 4)) return std::nullopt;
  }
}

const BuiltContext* Partitioner::build(std::vector<int> pieces) {
  std::ranges::sort(pieces);
  const auto [entry, is_new] = built_.try_emplace(pieces);
  std::optional<BuiltContext>& best = entry->second;
  if (is_new) best = build_with(segments_[0], pieces);
  if (is_new && segments_[0].has_skip_over(long_skip_bytes(problem_.hardware()))) {
    std::optional<BuiltContext> other = build_with(segments_[1], pieces);
    if (other && (!best || goal_.cost(other->estimate) < goal_.cost(best->estimate))) best = std::move(other);
  }
  return best ? &*best : nullptr;
}

Partitioner::Sequence Partitioner::sequence_of(const LayerOrder& order) const {
  const Function& function = problem_.function();
  Sequence sequence;
  std::vector<int> last_needed(function.layers.size(), -1);  // for a host layer, of the NPU's pieces
  for (const int layer : order) {
    const bool on_npu = function.layers[layer].device == Device::npu;
    int awaited = -1;
    for (const int value : function.layers[layer].inputs) {
      const int maker = problem_.values[value].maker;
      if (maker >= 0 && (!on_npu || function.layers[maker].device == Device::host))
        awaited = std::max(awaited, last_needed[maker]);
    }
    for (int64_t piece = problem_.pieces_of[layer].first; piece < problem_.pieces_of[layer].end(); ++piece) {
      sequence.pieces.push_back(static_cast<int>(piece));
      sequence.awaited.push_back(awaited);
      sequence.pins.push_back(problem_.pins.of_layer(layer));
    }
    last_needed[layer] = on_npu ? static_cast<int>(sequence.pieces.size()) - 1 : awaited;
  }
  return sequence;
}

std::vector<Partitioner::Choice> Partitioner::choices_from(const Sequence& sequence, int first,
                                                           const std::vector<double>& rest) {
  std::vector<Choice> choices;
  const int least_end = sequence.least_end(first);
  for (Segment& segment : segments_) {
    segment.clear();
    int pin = Pins::kFree;
    for (int at = first;
         at < std::ssize(sequence.pieces) && sequence.awaited[at] < first && segment.add(sequence.pieces[at]);
         ++at) {
      if (pin == Pins::kFree) pin = sequence.pins[at];
      if (sequence.pins[at] != Pins::kFree && sequence.pins[at] != pin) break;
      // A single piece can always be drained, if only at a lower speed, and each pin is known to fit.
      if (sequence.can_cut_before(at + 1) && (segment.can_be_drained() || at + 1 == least_end))
        choices.push_back({goal_.cost(segment.estimate()) + rest[at + 1], at + 1});
    }
    if (!segment.has_skip_over(long_skip_bytes(problem_.hardware()))) break;
  }
  ensure(!choices.empty(),
         describe(problem_.function().layers[problem_.pieces[sequence.pieces[first]].layer]),
         " does not fit an empty context");
  return choices;
}

std::optional<Partition> Partitioner::partition(const LayerOrder& order) {
  // Estimates know nothing of placement. Where that spoils a plan, another is made without what failed.
  constexpr int kMostPlans = 4;
  Sequence sequence = sequence_of(order);
  const int count = static_cast<int>(sequence.pieces.size());
  std::optional<Partition> best;
  for (int plan = 0; plan < kMostPlans; ++plan) {
    std::vector<double> rest(count + 1);  // the least time from each position to the end
    for (int first = count - 1; first >= 0; --first) {
      if (sequence.can_cut_before(first))
        rest[first] = std::ranges::min(choices_from(sequence, first, rest)).cost;
    }
    if (least_cost_ && rest[0] > *least_cost_ * kEstimateMargin) break;
    std::vector<Span> failures;
    const Partition built = follow(sequence, rest, failures);
    if (!best || goal_.cost(built) < goal_.cost(*best)) best = built;
    least_cost_ = std::min(goal_.cost(built), least_cost_.value_or(goal_.cost(built)));
    if (failures.empty() || goal_.cost(built) < rest[0] * kEstimateMargin * kEstimateMargin) break;
    for (const Span& failure : failures) forbid(sequence, failure);
  }
  return best;
}

const BuiltContext* Partitioner::build(const Sequence& sequence, int64_t first, int64_t end) {
  return build({sequence.pieces.begin() + first, sequence.pieces.begin() + end});
}

// Finds the shortest run with the same end that fails too, and lets no context hold all of that.
void Partitioner::forbid(Sequence& sequence, Span failure) {
  int64_t failing = failure.first;
  for (int64_t working = failure.end() - 1; working - failing > 1;) {
    const int64_t middle = std::midpoint(failing, working);
    (build(sequence, middle, failure.end()) == nullptr ? failing : working) = middle;
  }
  // A pin's layers fit on their own, so it takes the piece before them to fail.
  while (sequence.least_end(static_cast<int>(failing)) >= failure.end() && failing > failure.first) --failing;
  int& awaited = sequence.awaited[failure.end() - 1];
  awaited = std::max(awaited, static_cast<int>(failing));
}

Partition Partitioner::follow(const Sequence& sequence, const std::vector<double>& rest,
                              std::vector<Span>& failures) {
  const int count = static_cast<int>(sequence.pieces.size());
  // The likeliest few ends are built, and the one that then turns out best is kept.
  constexpr int kEndsBuilt = 3;
  Partition partition;
  for (int first = 0; first < count;) {
    std::vector<Choice> choices = choices_from(sequence, first, rest);
    std::ranges::sort(choices);
    std::optional<Choice> best;
    const BuiltContext* best_context = nullptr;
    int too_long = count + 1;
    int built = 0;
    for (const Choice& choice : choices) {
      if (best && (choice.cost >= best->cost || built == kEndsBuilt)) break;
      if (choice.end >= too_long) continue;
      const BuiltContext* context = build(sequence, first, choice.end);
      if (context == nullptr) {
        failures.push_back({first, choice.end - first});
        too_long = std::max(choice.end - (choice.end - first) / 16, sequence.least_end(first) + 1);
        continue;
      }
      ++built;
      const Choice outcome = {goal_.cost(context->estimate) + rest[choice.end], choice.end};
      if (!best || outcome < *best) {
        best = outcome;
        best_context = context;
      }
    }
    ensure(best.has_value(), "a context of one piece cannot be built");
    partition.push_back(best_context);
    first = best->end;
  }
  return partition;
}

}  // namespace headrace
