#include "allocate/orders.h"

#include <queue>

namespace headrace {
namespace {

std::vector<int> makers_of(const MappingProblem& problem, int layer) {
  std::vector<int> makers;
  for (const int value : problem.function().layers[layer].inputs) {
    if (problem.values[value].maker >= 0) makers.push_back(problem.values[value].maker);
  }
  return makers;
}

// Of the layers that are ready, the one with the least key goes next.
LayerOrder sorted_by(const MappingProblem& problem, const std::vector<double>& keys) {
  const int count = static_cast<int>(keys.size());
  std::vector<std::vector<int>> users(count);
  std::vector<size_t> waiting(count);
  std::priority_queue<std::pair<double, int>, std::vector<std::pair<double, int>>, std::greater<>> ready;
  for (int layer = 0; layer < count; ++layer) {
    const std::vector<int> makers = makers_of(problem, layer);
    for (const int maker : makers) users[maker].push_back(layer);
    waiting[layer] = makers.size();
    if (makers.empty()) ready.emplace(keys[layer], layer);
  }
  LayerOrder order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const int user : users[order.back()]) {
      if (--waiting[user] == 0) ready.emplace(keys[user], user);
    }
  }
  return order;
}

// Each layer as late as it can be: a search back from the results, which takes inputs in random order if
// there are dice.
std::vector<double> depth_first_keys(const MappingProblem& problem, Dice* dice) {
  const int count = static_cast<int>(problem.function().layers.size());
  const auto shuffled = [dice](std::vector<int> layers) {
    for (int64_t at = std::ssize(layers) - 1; dice != nullptr && at > 0; --at)
      std::swap(layers[at], layers[dice->below(at + 1)]);
    return layers;
  };
  std::vector<bool> is_read(count);
  std::vector<int> results;
  for (int layer = count - 1; layer >= 0; --layer) {
    if (!is_read[layer]) results.push_back(layer);
    for (const int maker : makers_of(problem, layer)) is_read[maker] = true;
  }
  std::vector<int> stack = shuffled(results);
  std::vector<bool> opened(count);
  std::vector<double> keys(count, -1);
  for (int done = 0; !stack.empty();) {
    const int layer = stack.back();
    if (opened[layer]) {
      if (keys[layer] < 0) keys[layer] = done++;
      stack.pop_back();
      continue;
    }
    opened[layer] = true;
    for (const int maker : shuffled(makers_of(problem, layer))) {
      if (!opened[maker]) stack.push_back(maker);
    }
  }
  return keys;
}

}  // namespace

std::vector<int> round_trips(const MappingProblem& problem) {
  const std::vector<Layer>& layers = problem.function().layers;
  std::vector<int> trips(layers.size());
  for (int layer = 0; layer < std::ssize(layers); ++layer) {
    for (const int maker : makers_of(problem, layer)) {
      const bool leaves = layers[maker].device == Device::npu && layers[layer].device == Device::host;
      trips[layer] = std::max(trips[layer], trips[maker] + (leaves ? 1 : 0));
    }
  }
  return trips;
}

LayerOrder layer_order(const MappingProblem& problem, int attempt, const LayerOrder& best, Dice& dice) {
  const int count = static_cast<int>(problem.function().layers.size());
  std::vector<double> keys(count);
  if (attempt == 0) {
    for (int layer = 0; layer < count; ++layer) keys[layer] = layer;
  } else if (attempt == 2) {
    for (int layer = 0; layer < count; ++layer) {
      for (const int maker : makers_of(problem, layer)) keys[layer] = std::max(keys[layer], keys[maker] + 1);
    }
  } else if (attempt == 1 || attempt % 3 == 0) {
    keys = depth_first_keys(problem, attempt == 1 ? nullptr : &dice);
  } else {
    const double reach = 2 + count * dice.fraction() * dice.fraction();
    for (int at = 0; at < count; ++at)
      keys[best[at]] = at + (dice.below(3) == 0 ? reach * (2 * dice.fraction() - 1) : 0);
  }
  // Each trip through the host ends a context, so two of the fixed orders gather all that share one.
  if (attempt == 1 || attempt == 2) {
    const std::vector<int> trips = round_trips(problem);
    for (int layer = 0; layer < count; ++layer) keys[layer] += static_cast<double>(count) * trips[layer];
  }
  return problem.pins.gathered(sorted_by(problem, keys));
}

}  // namespace headrace
