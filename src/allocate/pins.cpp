#include "allocate/pins.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace headrace {

Pins::Pins(const Function& function, std::vector<Pin> pins) : function_(&function), pins_(std::move(pins)) {
  std::erase_if(pins_, [](const Pin& pin) { return pin.layers.empty(); });
  if (pins_.empty()) return;
  std::vector<int> maker_of(function.values.size(), -1);
  for (const Layer& layer : function.layers) {
    std::vector<int>& makers = makers_.emplace_back();
    for (const int value : layer.inputs) {
      if (maker_of[value] >= 0) makers.push_back(maker_of[value]);
    }
    for (const int value : layer.outputs) maker_of[value] = static_cast<int>(makers_.size()) - 1;
  }
  pin_of_.assign(makers_.size(), kFree);
  for (int pin = 0; pin < count(); ++pin) {
    for (const int layer : pins_[pin].layers) pin_layer(layer, pin);
  }
  for (int pin = 0; pin < count(); ++pin) pin_paths_within(pin);

  std::vector<int> order(makers_.size());
  std::iota(order.begin(), order.end(), 0);
  gathered(order);  // throws for contexts that wait for each other
}

void Pins::pin_layer(int layer, int pin) {
  if (pin_of_[layer] != kFree && pin_of_[layer] != pin) {
    throw Error("constraint",
                cat(describe(function_->layers[layer]), " is pinned to both ",
                    ticked(pins_[pin_of_[layer]].context), " and ", ticked(pins_[pin].context)),
                "pin each layer to one context");
  }
  pin_of_[layer] = pin;
}

void Pins::pin_paths_within(int pin) {
  const int layers = static_cast<int>(makers_.size());
  std::vector<bool> follows(layers);
  std::vector<bool> precedes(layers);
  for (int layer = 0; layer < layers; ++layer) {
    follows[layer] = pin_of_[layer] == pin ||
                     std::ranges::any_of(makers_[layer], [&](int maker) { return follows[maker]; });
  }
  pins_[pin].layers.clear();
  for (int layer = layers - 1; layer >= 0; --layer) {
    if (!precedes[layer] && pin_of_[layer] != pin) continue;
    for (const int maker : makers_[layer]) precedes[maker] = true;
    if (!follows[layer]) continue;
    const bool on_host = function_->layers[layer].device == Device::host;
    if (on_host || (pin_of_[layer] != kFree && pin_of_[layer] != pin)) {
      throw Error(
          "constraint",
          cat("the layers pinned to ", ticked(pins_[pin].context),
              " cannot share a context: ", describe(function_->layers[layer]), " comes between them, and ",
              on_host ? "runs on the host" : cat("belongs to ", ticked(pins_[pin_of_[layer]].context))),
          "pin the layers before it and those after it to different contexts");
    }
    pin_of_[layer] = pin;
    pins_[pin].layers.push_back(layer);
  }
  std::ranges::reverse(pins_[pin].layers);
}

std::vector<int> Pins::gathered(const std::vector<int>& order) const {
  if (pins_.empty()) return order;
  // A block is a free layer or all of a pin's, and goes by its first layer.
  const auto block_of = [this](int layer) {
    return pin_of_[layer] == kFree ? layer : pins_[pin_of_[layer]].layers[0];
  };
  std::vector<size_t> place(order.size());
  std::vector<int> waiting(order.size());
  std::vector<std::vector<int>> readers(order.size());
  for (size_t at = 0; at < order.size(); ++at) {
    const int block = block_of(order[at]);
    place[order[at]] = at;
    for (const int maker : makers_[order[at]]) {
      if (block_of(maker) == block) continue;
      readers[block_of(maker)].push_back(block);
      ++waiting[block];
    }
  }
  std::set<size_t> ready;
  for (const int layer : order) {
    if (block_of(layer) == layer && waiting[layer] == 0) ready.insert(place[layer]);
  }
  std::vector<int> result;
  while (!ready.empty()) {
    const int block = order[ready.extract(ready.begin()).value()];
    const std::vector<int> layers =
        pin_of_[block] == kFree ? std::vector{block} : pins_[pin_of_[block]].layers;
    result.insert(result.end(), layers.begin(), layers.end());
    for (const int reader : readers[block]) {
      if (--waiting[reader] == 0) ready.insert(place[reader]);
    }
  }
  if (result.size() == order.size()) return result;
  std::vector<std::string> stuck;
  for (const Pin& pin : pins_) {
    if (waiting[pin.layers[0]] > 0) stuck.push_back(ticked(pin.context));
  }
  throw Error("constraint",
              cat("the contexts ", join(stuck), " cannot run in any order: some need each other's results"),
              "move layers so that data passes between two contexts in one direction");
}

}  // namespace headrace
