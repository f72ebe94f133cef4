#include "quant/precision.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace headrace {
namespace {

constexpr double kWideShareOfMacs = 0.1;
constexpr double kCheapShareOfMacs = 0.02;
// Measuring a tensor takes two runs of the float graph. This much work goes on it, within limits.
constexpr int64_t kMacsForMeasuring = 60'000'000'000;
constexpr int64_t kLeastMeasured = 6;
constexpr int64_t kMostMeasured = 48;

// The SNRs, in dB, below which a tensor gets 16 bits. One that nothing multiplies costs only memory, and one
// that would ruin the model is widened even beyond the budget.
struct Thresholds {
  float if_free;
  float if_cheap;
  float within_budget;
  float at_any_cost;
};
constexpr Thresholds kForMeasured = {45, 40, 33, 20};  // at the cut
constexpr Thresholds kForExpected = {34, 26, 24, 12};  // in its readers

// The multiply-accumulates that read each family.
std::vector<int64_t> macs_by_family(const Graph& graph, const ScaleClasses& classes) {
  std::vector<int64_t> macs(classes.family_count());
  for (const Node* node : rounding_layers(graph)) {
    if (node->is<Conv, Dense, MatMul>()) macs[classes.family(node->input(0))] += macs_of(graph, *node);
    if (node->is<MatMul>()) macs[classes.family(node->input(1))] += macs_of(graph, *node);
  }
  return macs;
}

// Indices below `count`, by ascending key.
template <class Key>
std::vector<size_t> order_by(size_t count, Key key) {
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return std::pair(key(index), index); });
  return order;
}

struct Suspect {
  float snr;
  const Thresholds* thresholds;
};

// The noise model cannot know how much later layers amplify an error, and the first tensors have the most
// layers after them. So those are measured, along with the ones that it expects to be worst.
std::vector<Suspect> find_suspects(const Planner& planner, const NoiseMeter& meter,
                                   const Precision& precision, int64_t measurements) {
  const Grids grids = planner.grids().choose(precision);
  const std::vector<double> expected = planner.grids().expected_noise(grids);
  std::vector<Suspect> suspects;
  for (const double noise : expected) suspects.push_back({decibels(noise), &kForExpected});

  const std::vector<size_t> worst_first =
      order_by(expected.size(), [&](size_t family) { return -expected[family]; });
  std::map<size_t, std::vector<ValueId>> chosen;
  for (size_t turn = 0; turn < 2 * expected.size() && std::ssize(chosen) < measurements; ++turn) {
    const size_t family = turn % 2 == 0 ? turn / 2 : worst_first[turn / 2];
    if (expected[family] > 0 && !precision.wide_families.contains(static_cast<int>(family))) chosen[family];
  }
  for (const ValueId value : planner.classes().values()) {
    const auto found = chosen.find(planner.classes().family(value));
    if (found != chosen.end() && !is_moved(planner.graph(), value)) found->second.push_back(value);
  }
  std::vector<std::vector<ValueId>> sets;
  for (const auto& [family, values] : chosen) sets.push_back(values);
  const std::vector<double> measured = meter.measure_rounding(grids, sets);
  auto noise = measured.begin();
  for (const auto& [family, values] : chosen) {
    // A model's inputs have no layer to be measured after.
    const auto is_computed = [&](ValueId value) { return planner.graph().producer(value) != nullptr; };
    if (std::ranges::any_of(values, is_computed)) suspects[family] = {decibels(*noise), &kForMeasured};
    ++noise;
  }
  return suspects;
}

std::vector<const Node*> inner_weighted_layers(const Graph& graph) {
  const LayerDepths depths(graph);
  std::vector<const Node*> layers = weighted_layers(graph);
  std::erase_if(
      layers, [&](const Node* node) { return depths.before[node->id] == 0 || depths.after[node->id] == 0; });
  return layers;
}

// One layer's move to a16_w8, or on to a16_w16.
struct Upgrade {
  const Node* layer;
  bool widens_weights;
  double gain_per_cost;
};

void apply_upgrade(Precision& precision, const Planner& planner, const Upgrade& upgrade) {
  const Node& layer = *upgrade.layer;
  precision.wide_families.insert(planner.classes().family(layer.output()));
  for (size_t index = 0; index < layer.inputs.size(); ++index) {
    if (reads_integers(planner.graph(), layer, index))
      precision.wide_families.insert(planner.classes().family(layer.input(index)));
  }
  if (upgrade.widens_weights) precision.weight_bits[layer.id] = 16;
}

std::vector<Upgrade> rank_upgrades(const Planner& planner, const NoiseMeter& meter,
                                   const Precision& precision, Biases biases) {
  const Graph& graph = planner.graph();
  const std::vector<const Node*> layers = rounding_layers(graph);
  Precision wide = precision;
  for (const Node* layer : layers) apply_upgrade(wide, planner, {layer, false});
  const std::vector<double> now =
      meter.measure_alone(planner.plan(precision, biases), layers, "measuring layers in 8 bits");
  const std::vector<double> widened =
      meter.measure_alone(planner.plan(wide, biases), layers, "measuring layers in 16 bits");

  std::vector<Upgrade> upgrades;
  for (size_t index = 0; index < layers.size(); ++index) {
    const Node& layer = *layers[index];
    const auto cost = static_cast<double>(macs_of(graph, layer) + graph.shape(layer.output()).elements());
    upgrades.push_back({&layer, false, (now[index] - widened[index]) / cost});
    if (!layer.is<Conv, Dense>() || precision.bits_of_weights(layer.id) != 8 ||
        precision.fixed_weights.contains(layer.id) ||
        precision.narrow_families.contains(planner.classes().family(layer.input())))
      continue;
    // The second step doubles the work again, and cannot be taken without the first.
    upgrades.push_back({&layer, true, std::min(widened[index] / (2 * cost), now[index] / (3 * cost))});
  }
  std::vector<Upgrade> ranked;
  for (const size_t index : order_by(upgrades.size(), [&](size_t at) { return -upgrades[at].gain_per_cost; }))
    ranked.push_back(upgrades[index]);
  return ranked;
}

}  // namespace

Precision widen_noisy_tensors(const Planner& planner, const NoiseMeter& meter, Precision precision) {
  const Graph& graph = planner.graph();
  const std::vector<int64_t> macs = macs_by_family(graph, planner.classes());
  // What decoding makes of an error is unknown: it may take an exponential, or rank values that nearly tie.
  for (const ValueId value : meter.cut()) {
    if (const int family = planner.classes().family(value); macs[family] == 0)
      precision.wide_families.insert(family);
  }
  int64_t all_macs = 1;
  double budget = 0;
  for (const Node* node : graph.nodes()) {
    all_macs += macs_of(graph, *node);
    budget += static_cast<double>(macs_of(graph, *node)) *
              (node->device == Device::npu ? kWideShareOfMacs : kWideShareOfMacs - 1);
  }
  const std::vector<Suspect> suspects =
      find_suspects(planner, meter, precision,
                    std::clamp(kMacsForMeasuring / (2 * all_macs), kLeastMeasured, kMostMeasured));
  const auto urgency = [&](size_t family) {
    return std::pow(10, (suspects[family].thresholds->within_budget - suspects[family].snr) / 10);
  };
  for (const size_t family :
       order_by(macs.size(), [&](size_t at) { return -urgency(at) / static_cast<double>(macs[at] + 1); })) {
    if (precision.narrow_families.contains(static_cast<int>(family))) continue;
    const auto [snr, thresholds] = suspects[family];
    const auto cost = static_cast<double>(macs[family]);
    const bool is_cheap = cost <= kCheapShareOfMacs * static_cast<double>(all_macs);
    if (snr >= (cost == 0       ? thresholds->if_free
                : cost > budget ? thresholds->at_any_cost
                : is_cheap      ? thresholds->if_cheap
                                : thresholds->within_budget))
      continue;
    precision.wide_families.insert(static_cast<int>(family));
    budget -= cost;
  }
  return precision;
}

Precision compress_weights(const Planner& planner, const NoiseMeter& meter, Precision precision,
                           double share) {
  const Graph& graph = planner.graph();
  const auto size_of_layer = [&](const Node* layer) {
    return graph.shape(layer->input(kWeights)).elements();
  };
  std::vector<const Node*> layers = inner_weighted_layers(graph);
  std::erase_if(layers, [&](const Node* layer) { return precision.fixed_weights.contains(layer->id); });
  int64_t all = 0;
  int64_t wanted = 0;
  for (const Node* layer : weighted_layers(graph)) {
    all += size_of_layer(layer);
    if (precision.bits_of_weights(layer->id) == 4) wanted -= size_of_layer(layer);
  }
  wanted += std::llround(share * static_cast<double>(all));

  Precision everywhere = precision;
  int64_t available = 0;
  for (const Node* layer : layers) {
    everywhere.weight_bits[layer->id] = 4;
    available += size_of_layer(layer);
  }
  if (wanted >= available) return everywhere;
  const std::vector<double> noise =
      meter.measure_alone(planner.plan(everywhere, Biases::corrected), layers, "measuring layers in 4 bits");
  for (const size_t index : order_by(layers.size(), [&](size_t at) {
         return noise[at] / static_cast<double>(size_of_layer(layers[at]));
       })) {
    if (wanted <= 0) break;
    precision.weight_bits[layers[index]->id] = 4;
    wanted -= size_of_layer(layers[index]);
  }
  return precision;
}

Precision widen_to_reach(const Planner& planner, const NoiseMeter& meter, const Precision& precision,
                         Biases biases, float snr) {
  const auto reaches = [&](const Precision& candidate) {
    return meter.measure(planner.plan(candidate, biases)).snr() >= snr;
  };
  if (reaches(precision)) return precision;
  const std::vector<Upgrade> upgrades = rank_upgrades(planner, meter, precision, biases);
  const auto with_first = [&](size_t count) {
    Precision upgraded = precision;
    for (const Upgrade& upgrade : std::span(upgrades).first(count)) apply_upgrade(upgraded, planner, upgrade);
    return upgraded;
  };
  size_t too_few = 0;
  size_t enough = upgrades.size();
  while (enough - too_few > 1) {
    const size_t middle = (too_few + enough) / 2;
    (reaches(with_first(middle)) ? enough : too_few) = middle;
  }
  return with_first(enough);
}

std::vector<const Node*> unquantizable_layers(const Planner& planner, const NoiseMeter& meter) {
  constexpr float kRuinousSnr = 20;
  std::vector<const Node*> layers = rounding_layers(planner.graph());
  // What a range of the user's ruins is not the layer's fault.
  const auto is_ruled = [&](const Node& layer) {
    for (size_t index = 0; index < layer.inputs.size(); ++index) {
      if (reads_integers(planner.graph(), layer, index) && planner.grids().is_ruled(layer.input(index)))
        return true;
    }
    return planner.grids().is_ruled(layer.output());
  };
  std::erase_if(layers, [&](const Node* layer) { return layer->is<Conv, Dense>() || is_ruled(*layer); });
  if (layers.empty()) return {};
  Precision wide;
  for (const Node* layer : layers) apply_upgrade(wide, planner, {layer, false});
  const std::vector<double> noise =
      meter.measure_alone({planner.grids().choose(wide)}, layers, "looking for what ruins the model");
  std::vector<const Node*> ruinous;
  for (size_t index = 0; index < layers.size(); ++index) {
    if (decibels(noise[index]) < kRuinousSnr) ruinous.push_back(layers[index]);
  }
  return ruinous;
}

}  // namespace headrace
