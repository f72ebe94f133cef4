// What a layer asks of a device. It is all that the allocator and its checker have in common.
#pragma once

#include <string>

#include "target/flow.h"

namespace headrace {

// Why no device can take the layer, or nothing if any can. Size is never a reason, since a layer can be split
// or spilled. Nor is precision, so the answer for a float layer still holds once it is quantized.
std::string obstacle(const Function& function, const Layer& layer);

// Floats count as 8 bits, which is what they will most likely become.
int64_t bytes_on_device(const Type& type, int64_t elements);

// A frame's work for one node.
struct Work {
  double products = 0;  // the cycles that one subcluster would take over them
  double passing = 0;   // the cycles that no number of subclusters shortens

  double cycles(int64_t subclusters) const {
    return std::max({products / static_cast<double>(subclusters), passing, 1.0});
  }
};

// The needs of a layer that has no obstacle, at its shapes' bounds.
class LayerDemand : public LayerFlow {
 public:
  // All three must outlive it.
  LayerDemand(const Hardware& hardware, const Function& function, const Layer& layer)
      : LayerFlow(function, layer), hardware_(&hardware) {}

  Work work(const Share& share) const;
  int64_t controllers(const Share& share) const;
  int64_t weight_bytes(const Share& share) const;

  // A node's buffers are numbered as in MappedNode. A joining node has its partial sums in that of kData.
  int buffer_count() const { return input_count() + 1; }
  // The rows that pass through a buffer in a frame: none if the node does not need it.
  int64_t rows_through(int buffer, const Share& share) const;
  // Of a row of a buffer. A joining node has a row of sums from each of `partials`.
  int64_t row_bytes(int buffer, const Share& share, int64_t partials) const;

 private:
  Work products(const Share& share) const;

  const Hardware* hardware_;
};

int64_t weight_banks(const Hardware& hardware, int64_t bytes, int64_t subclusters, bool spilled);
// For the bytes of a node's buffers that are not spilled. Even spilled rows pass through a bank.
int64_t buffer_banks(const Hardware& hardware, int64_t bytes);

// The demands of a function's layers: none for those on the host.
class Demands {
 public:
  Demands(const Hardware& hardware, const Function& function);

  const Hardware& hardware() const { return *hardware_; }
  const Function& function() const { return *function_; }
  const LayerDemand& operator[](int layer) const { return *layers_[layer]; }
  // Whether the host computes or reads a value, as opposed to only keeping it between contexts.
  bool faces_host(int value) const { return faces_host_[value]; }

 private:
  const Hardware* hardware_;
  const Function* function_;
  std::vector<std::optional<LayerDemand>> layers_;
  std::vector<bool> faces_host_;
};

}  // namespace headrace
