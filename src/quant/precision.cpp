#include "quant/precision.h"

#include <algorithm>
#include <numeric>

namespace headrace {
namespace {

// A tensor that nothing multiplies costs only memory in 16 bits, so less noise justifies that.
constexpr float kWideningFreeBelow = 38;
constexpr float kWideningBelow = 28;
// Such a tensor ruins the model, so it is widened even beyond the budget.
constexpr float kRuinousBelow = 12;
constexpr double kWideShareOfMacs = 0.1;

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

std::vector<const Node*> inner_weighted_layers(const Graph& graph) {
  const std::vector<const Node*> nodes = graph.nodes();
  IdMap<NodeId, bool> follows(graph);
  IdMap<NodeId, bool> precedes(graph);
  const auto link = [&](const Node& user, auto visit) {
    for (const ValueId input : user.inputs) {
      if (const Node* producer = graph.producer(input)) visit(*producer);
    }
  };
  const auto is_weighted = [](const Node& node) {
    return node.device == Device::npu && node.is<Conv, Dense>();
  };
  for (const Node* node : nodes) {
    link(*node, [&](const Node& producer) {
      follows[node->id] = follows[node->id] || follows[producer.id] || is_weighted(producer);
    });
  }
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    link(**node, [&](const Node& producer) {
      precedes[producer.id] = precedes[producer.id] || precedes[(*node)->id] || is_weighted(**node);
    });
  }
  std::vector<const Node*> layers = weighted_layers(graph);
  std::erase_if(layers, [&](const Node* node) { return !follows[node->id] || !precedes[node->id]; });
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
    if (!layer.is<Conv, Dense>() || precision.bits_of_weights(layer.id) != 8) continue;
    // The second step doubles the work again, and cannot be taken without the first.
    upgrades.push_back({&layer, true, std::min(widened[index] / (2 * cost), now[index] / (3 * cost))});
  }
  std::vector<Upgrade> ranked;
  for (const size_t index : order_by(upgrades.size(), [&](size_t at) { return -upgrades[at].gain_per_cost; }))
    ranked.push_back(upgrades[index]);
  return ranked;
}

}  // namespace

Precision widen_noisy_tensors(const Planner& planner, Precision precision) {
  const Graph& graph = planner.graph();
  const std::vector<double> noise = planner.grids().expected_noise(planner.grids().choose(precision));
  const std::vector<int64_t> macs = macs_by_family(graph, planner.classes());
  double budget = 0;
  for (const Node* node : graph.nodes()) {
    budget += static_cast<double>(macs_of(graph, *node)) *
              (node->device == Device::npu ? kWideShareOfMacs : kWideShareOfMacs - 1);
  }
  // What decoding makes of an error is unknown: it may take an exponential, or rank values that nearly tie.
  for (const ValueId value : cut_values(graph)) {
    if (const int family = planner.classes().family(value); macs[family] == 0)
      precision.wide_families.insert(family);
  }
  for (const size_t family :
       order_by(noise.size(), [&](size_t at) { return -noise[at] / static_cast<double>(macs[at] + 1); })) {
    const float snr = decibels(noise[family]);
    const auto cost = static_cast<double>(macs[family]);
    if (snr >= (cost == 0 ? kWideningFreeBelow : cost <= budget ? kWideningBelow : kRuinousBelow)) continue;
    precision.wide_families.insert(static_cast<int>(family));
    budget -= cost;
  }
  return precision;
}

Precision compress_weights(const Planner& planner, const NoiseMeter& meter, Precision precision, int fifths) {
  const Graph& graph = planner.graph();
  const auto size_of_layer = [&](const Node* layer) {
    return graph.shape(layer->input(kWeights)).elements();
  };
  const std::vector<const Node*> layers = inner_weighted_layers(graph);
  int64_t wanted = 0;
  for (const Node* layer : weighted_layers(graph)) wanted += size_of_layer(layer) * fifths;
  wanted /= 5;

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

}  // namespace headrace
