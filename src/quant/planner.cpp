#include "quant/planner.h"

#include "quant/weights.h"

namespace headrace {

Planner::Planner(const Graph& graph, const Samples& samples, const Workshop& shop, const RangeRules& rules)
    : graph_(graph),
      shop_(shop),
      layers_(weighted_layers(graph)),
      classes_(graph, rules.by_channel),
      statistics_(gather_statistics(graph, values_to_observe(graph, classes_), samples, shop, "calibrating")),
      chooser_(graph, classes_, statistics_, shop.pool, rules) {}

Plan Planner::plan(const Precision& precision, Biases biases) const {
  Plan plan = {chooser_.choose(precision)};
  for (const Node* layer : layers_) plan.weights[layer->id];
  shop_.pool.for_each(std::ssize(layers_), [&](int64_t index, int) {
    const Node& layer = *layers_[index];
    plan.weights.at(layer.id) =
        round_weights(graph_, layer, *plan.grids.at(layer.input()), precision.bits_of_weights(layer.id),
                      statistics_.at(layer.input()));
  });
  return biases == Biases::corrected ? with_corrected_biases(std::move(plan)) : plan;
}

Plan Planner::with_corrected_biases(Plan plan) const {
  shop_.pool.for_each(std::ssize(layers_), [&](int64_t index, int) {
    const Node& layer = *layers_[index];
    correct_bias(plan.weights.at(layer.id), graph_, layer, *plan.grids.at(layer.input()),
                 statistics_.at(layer.input()));
  });
  return plan;
}

}  // namespace headrace
