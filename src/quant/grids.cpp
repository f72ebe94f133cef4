#include "quant/grids.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "quant/weights.h"

namespace headrace {
namespace {

// A channel that causes less than this share of its neighbours' usual noise can be widened for next to
// nothing, which is insurance in case calibration has not seen it at its largest.
constexpr double kNegligibleShare = 0.5;
constexpr double kMostInsurance = 4;
// With 16 bits, a clipped value would cost far more than the coarser steps do.
constexpr double kHeadroom = 2;

// Never quite zero, so that a constant channel is no special case.
double signal_of(const ChannelStatistics& channel) {
  return channel.variance() + 1e-4 * channel.power() + 1e-60;
}

double median_of(std::vector<double> values, double otherwise) {
  if (values.empty()) return otherwise;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// For each input channel of a row, the sum of its squared weights.
std::vector<double> squares_by_input(const LayerWeights& weights, int64_t output) {
  std::vector<double> squares(weights.inputs());
  const float* weight = weights.row(output).data();
  const int64_t taps = weights.taps();
  for (double& sum : squares) {
    for (int64_t tap = 0; tap < taps; ++tap, ++weight) sum += double{*weight} * *weight;
  }
  return squares;
}

// A grid may be wider than its channel's range. The spare room goes where the family's other channels reach.
int32_t zero_point_for(const Interval& range, const Interval& family, double scale, int32_t highest_code) {
  const double below = range.lowest - family.lowest - range.lowest / 8;
  const double above = family.highest - range.highest + range.highest / 8;
  const double spare = std::max(0.0, scale * highest_code - range.width());
  const double lowest = range.lowest - (below + above > 0 ? below / (below + above) : 0.5) * spare;
  return static_cast<int32_t>(std::lrint(std::clamp<double>(-lowest / scale, 0, highest_code)));
}

}  // namespace

// What the rounding of weights asks of one class's scale s.
struct GridChooser::Pressure {
  double noise = 0;           // their noise is this over s²
  double ceiling = INFINITY;  // above it, some row's largest weight grows, and with it that row's step
};

GridChooser::GridChooser(const Graph& graph, const ScaleClasses& classes, const Statistics& statistics,
                         ThreadPool& pool, const RangeRules& rules)
    : graph_(graph),
      classes_(classes),
      statistics_(statistics),
      pool_(pool),
      clips_(rules.clips),
      facts_(classes.class_count()) {
  const LayerDepths depths(graph);
  for (const ValueId value : classes.values()) {
    const Node* producer = graph.producer(value);
    const std::span<const int> members = classes.classes(value);
    for (size_t c = 0; c < members.size(); ++c) {
      Class& facts = facts_[members[c]];
      facts.family = classes.family(value);
      if (is_moved(graph, value)) {
        if (const auto* pad = producer->as<Pad>()) facts.padding.include({pad->value, pad->value});
        continue;
      }
      facts.depth = producer == nullptr ? 0 : depths.fraction(*producer);
      facts.seen.merge(statistics.at(value)[c]);
      facts.possible.include(possible_range(producer));
      facts.is_chance |= ends_in_sigmoid(producer);
      facts.holds_pixels |= members.size() <= 4 && graph.rank(value) == 4 &&
                            (producer == nullptr || producer->device == Device::host);
    }
  }
  for (const ValueId value : cut_values(graph)) {
    for (const int member : classes.classes(value)) facts_[member].is_result = true;
  }
  follow(rules);
  weigh_readers();
}

void GridChooser::follow(const RangeRules& rules) {
  for (const auto& [value, bounds] : rules.bounds) {
    for (const int member : classes_.classes(value)) {
      Interval& possible = facts_[member].possible;
      possible = {std::max(possible.lowest, bounds.lowest), std::min(possible.highest, bounds.highest)};
      facts_[member].is_bounded = true;
    }
  }
  for (const auto& [value, range] : rules.forced) {
    for (const int member : classes_.classes(value)) {
      Class& facts = facts_[member];
      facts.forced = facts.forced.value_or(facts.padding);
      facts.forced->include(range);
    }
  }
}

bool GridChooser::is_ruled(ValueId value) const {
  return std::ranges::any_of(classes_.classes(value), [this](int member) {
    return facts_[member].forced || facts_[member].is_bounded;
  });
}

Interval GridChooser::Class::limited(const Interval& range) const {
  if (forced) return *forced;
  Interval within = {std::max(range.lowest, possible.lowest), std::min(range.highest, possible.highest)};
  // A class that calibration never shows has chances near 0, which no headroom would take to 1.
  if (is_result && is_chance) within.include({0, std::min(possible.highest, 1.0)});
  within.include(padding);
  return within;
}

void GridChooser::weigh_readers() {
  const std::vector<const Node*> layers = weighted_layers(graph_);
  readers_.resize(layers.size());
  std::vector<std::vector<double>> shares(layers.size());
  pool_.for_each(std::ssize(layers), [&](int64_t index, int) {
    const LayerWeights weights(graph_, *layers[index]);
    const std::vector<ChannelStatistics>& channels = statistics_.at(layers[index]->input());
    std::vector<double> signals(channels.size());
    std::ranges::transform(channels, signals.begin(), signal_of);
    readers_[index].node = layers[index];
    shares[index].resize(channels.size());
    for (int64_t output = 0; output < weights.outputs(); ++output) {
      const std::vector<double> squares = squares_by_input(weights, output);
      const int64_t first = weights.first_channel(output);
      const double power = std::inner_product(squares.begin(), squares.end(), signals.begin() + first, 0.0);
      const double inverse = readers_[index].inverse_powers.emplace_back(
          power > 0 ? 1 / power / static_cast<double>(weights.outputs()) : 0);
      for (size_t i = 0; i < squares.size(); ++i) shares[index][first + i] += squares[i] * inverse;
    }
  });
  for (size_t index = 0; index < layers.size(); ++index) {
    const std::span<const int> members = classes_.classes(layers[index]->input());
    for (size_t c = 0; c < members.size(); ++c) facts_[members[c]].sensitivity += shares[index][c];
  }
  std::erase_if(readers_,
                [this](const Reader& reader) { return graph_.shape(reader.node->input(kWeights))[1] == 1; });

  // Any other reader is taken to pass on the tensor's own relative error. A softmax makes absolute error
  // relative.
  for (const ValueId value : classes_.values()) {
    const std::span<const int> members = classes_.classes(value);
    double power = 0;
    for (const int member : members)
      power += facts_[member].seen.count > 0 ? signal_of(facts_[member].seen) : 1e-60;
    double share = graph_.is_output(value) ? 1 / power : 0;
    for (const NodeId id : graph_.value(value).users) {
      const Node& user = graph_.node(id);
      const bool is_weighed =
          user.device == Device::npu &&
          (op_role(user.op) == Role::movement || (user.is<Conv, Dense>() && user.input() == value));
      if (is_weighed) continue;
      share += user.is<Softmax>()
                   ? std::pow(user.as<Softmax>()->scale, 2) / static_cast<double>(members.size())
                   : 1 / power;
    }
    for (const int member : members) facts_[member].sensitivity += share;
  }
}

std::vector<GridChooser::Pressure> GridChooser::weight_pressure(const std::vector<double>& scales,
                                                                const Precision& precision) const {
  std::vector<std::vector<Pressure>> by_reader(readers_.size());
  pool_.for_each(std::ssize(readers_), [&](int64_t index, int) {
    const Node& node = *readers_[index].node;
    const LayerWeights weights(graph_, node);
    const std::span<const int> members = classes_.classes(node.input());
    const double highest = highest_weight_code(precision.bits_of_weights(node.id));
    const int64_t taps = weights.taps();
    std::vector<Pressure>& pressures = by_reader[index];
    pressures.resize(members.size());
    std::vector<double> peaks(weights.inputs());
    for (int64_t output = 0; output < weights.outputs(); ++output) {
      const int64_t first = weights.first_channel(output);
      const float* weight = weights.row(output).data();
      double largest = 0;
      for (size_t i = 0; i < peaks.size(); ++i) {
        peaks[i] = 0;
        for (int64_t tap = 0; tap < taps; ++tap, ++weight)
          peaks[i] = std::max<double>(peaks[i], std::fabs(*weight));
        largest = std::max(largest, peaks[i] * scales[members[first + i]]);
      }
      const double noise = std::pow(largest / highest, 2) / 12 * static_cast<double>(taps) *
                           readers_[index].inverse_powers[output];
      for (size_t i = 0; i < peaks.size() && largest > 0; ++i) {
        pressures[first + i].noise += noise;
        if (peaks[i] * pressures[first + i].ceiling > largest)
          pressures[first + i].ceiling = largest / peaks[i];
      }
    }
  });
  std::vector<Pressure> by_class(facts_.size());
  for (size_t index = 0; index < readers_.size(); ++index) {
    const ValueId input = readers_[index].node->input();
    for (size_t c = 0; c < by_reader[index].size(); ++c) {
      Pressure& total = by_class[classes_.classes(input)[c]];
      total.noise += by_reader[index][c].noise * statistics_.at(input)[c].variance();
      total.ceiling = std::min(total.ceiling, by_reader[index][c].ceiling);
    }
  }
  return by_class;
}

std::vector<double> GridChooser::widen(const std::vector<double>& finest, const Precision& precision) const {
  std::vector<std::vector<double>> family_scales(classes_.family_count());
  std::vector<std::vector<double>> family_noises(classes_.family_count());
  for (size_t index = 0; index < facts_.size(); ++index) {
    if (finest[index] == 0) continue;
    family_scales[facts_[index].family].push_back(finest[index]);
    family_noises[facts_[index].family].push_back(facts_[index].sensitivity * finest[index] * finest[index]);
  }
  std::vector<double> usual_scales;
  std::vector<double> usual_noises;
  for (int family = 0; family < classes_.family_count(); ++family) {
    usual_scales.push_back(
        median_of(family_scales[family], std::ldexp(1.0, -precision.bits_of_family(family))));
    usual_noises.push_back(median_of(family_noises[family], 0));
  }

  const std::vector<Pressure> pressures = weight_pressure(finest, precision);
  std::vector<double> scales = finest;
  for (size_t index = 0; index < facts_.size(); ++index) {
    const Class& facts = facts_[index];
    double wanted = usual_scales[facts.family];
    if (finest[index] > 0) {
      // Pixels are whole numbers already, and a grid that fits them has no error at all.
      if (facts.forced || facts.holds_pixels || !(facts.sensitivity > 0)) continue;
      const double balanced = std::pow(12 * pressures[index].noise / facts.sensitivity, 0.25);
      const double insured = std::sqrt(kNegligibleShare * usual_noises[facts.family] / facts.sensitivity);
      const double whole_range =
          facts.possible.width() / (std::ldexp(1.0, precision.bits_of_family(facts.family)) - 1);
      wanted = std::max(
          balanced,
          std::min({insured,
                    std::max(kMostInsurance * finest[index], pressures[index].noise > 0 ? wanted : 0),
                    whole_range}));
      if (facts.is_bounded) wanted = std::min(wanted, whole_range);
    }
    scales[index] = std::max(finest[index], std::min(wanted, pressures[index].ceiling));
  }
  return scales;
}

Grids GridChooser::choose(const Precision& precision) const {
  std::vector<Interval> ranges;
  std::vector<Interval> family_ranges(classes_.family_count());
  for (const Class& facts : facts_) {
    const int bits = precision.bits_of_family(facts.family);
    Interval range;
    if (facts.seen.count > 0)
      range = clips_ ? choose_range(facts.seen, bits, facts.depth) : seen_range(facts.seen);
    if (bits > 8) range = {range.lowest * kHeadroom, range.highest * kHeadroom};
    family_ranges[facts.family].include(ranges.emplace_back(facts.limited(range)));
  }
  std::vector<double> finest;
  for (size_t index = 0; index < facts_.size(); ++index) {
    const Class& facts = facts_[index];
    const int bits = precision.bits_of_family(facts.family);
    if (facts.is_result) {
      const double reach = ranges[index].width() * (bits > 8 ? 16 : 2);
      const Interval& family = family_ranges[facts.family];
      ranges[index].include(facts.limited(
          reach == 0 ? family
                     : Interval{std::max(family.lowest, -reach),
                                std::min(std::max(family.highest, bits > 8 ? -family.lowest : 0), reach)}));
    }
    finest.push_back(ranges[index].width() / (std::ldexp(1.0, bits) - 1));
  }
  const std::vector<double> scales = widen(finest, precision);

  Grids grids;
  for (const ValueId value : classes_.values()) {
    Quantization grid = {Scaling::per_channel, precision.bits_of_family(classes_.family(value))};
    const std::span<const int> members = classes_.classes(value);
    if (std::ranges::count(members, members[0]) == std::ssize(members)) grid.scaling = Scaling::per_tensor;
    for (const int member : members.first(grid.scaling == Scaling::per_tensor ? 1 : members.size())) {
      grid.scales.push_back(usable_scale(scales[member]));
      grid.zero_points.push_back(zero_point_for(ranges[member], family_ranges[classes_.family(value)],
                                                grid.scales.back(), grid.highest()));
    }
    grids[value] = std::make_shared<const Quantization>(std::move(grid));
  }
  return grids;
}

std::vector<double> GridChooser::expected_noise(const Grids& grids) const {
  std::vector<double> scales(facts_.size());
  for (const ValueId value : classes_.values()) {
    const std::span<const int> members = classes_.classes(value);
    for (int64_t c = 0; c < std::ssize(members); ++c) scales[members[c]] = grids.at(value)->scale(c);
  }
  std::vector<double> noise(classes_.family_count());
  for (size_t index = 0; index < facts_.size(); ++index) {
    const Class& facts = facts_[index];
    if (facts.seen.nonzero == 0 || facts.holds_pixels) continue;
    // Zeros are exact, and no error is larger than the value itself.
    const double error = std::min(scales[index] * scales[index] / 12 * facts.seen.nonzero / facts.seen.count,
                                  signal_of(facts.seen));
    noise[facts.family] += facts.sensitivity * error;
  }
  // Small probabilities all round down, so over many keys their errors add up instead of cancelling.
  for (const ValueId value : classes_.values()) {
    const Node* producer = graph_.producer(value);
    if (producer == nullptr || !producer->is<Softmax>() || producer->as<Softmax>()->logarithm) continue;
    const double lost_mass =
        0.1 * static_cast<double>(graph_.shape(value).channels()) * grids.at(value)->scale(0);
    noise[classes_.family(value)] += lost_mass * lost_mass;
  }
  return noise;
}

std::vector<ValueId> values_to_observe(const Graph& graph, const ScaleClasses& classes) {
  std::vector<ValueId> values;
  for (const ValueId value : classes.values()) {
    const auto multiplies = [&](NodeId user) { return graph.node(user).is<Conv, Dense>(); };
    if (!is_moved(graph, value) || std::ranges::any_of(graph.value(value).users, multiplies))
      values.push_back(value);
  }
  return values;
}

}  // namespace headrace
