// Layers that the user has pinned to contexts. Each Error has the code `constraint`.
#pragma once

#include "allocate/options.h"
#include "base/error.h"
#include "program/program.h"

namespace headrace {

class Pins {
 public:
  static constexpr int kFree = -1;

  Pins() = default;
  // Also pins the layers on any path between two of a context's. Throws if no order can honour the pins.
  // The function must outlive it.
  Pins(const Function& function, std::vector<Pin> pins);

  int count() const { return static_cast<int>(pins_.size()); }
  const Pin& operator[](int pin) const { return pins_[pin]; }
  int of_layer(int layer) const { return pins_.empty() ? kFree : pin_of_[layer]; }

  // A topological order close to the given one, in which each pin's layers are together and ascend.
  std::vector<int> gathered(const std::vector<int>& order) const;

 private:
  void pin_layer(int layer, int pin);
  void pin_paths_within(int pin);

  const Function* function_ = nullptr;
  std::vector<Pin> pins_;
  std::vector<int> pin_of_;
  std::vector<std::vector<int>> makers_;  // of each layer's inputs
};

}  // namespace headrace
