// What a layer asks of a target. It is all that the allocator and its checker have in common.
#pragma once

#include <string>

#include "ops/op.h"
#include "program/mapping.h"
#include "target/target.h"

namespace headrace {

// Why the layer cannot be mapped, or nothing if it can. Size is never a reason, since a layer can be split or
// spilled. Nor is precision, so the answer for a float layer still holds once it is quantized.
std::string obstacle(const Target& target, const Op& op, const Operands& in, const Type& output);

// The needs of a layer that has no obstacle, at its shapes' bounds. Floats count as 8 bits, which is what
// they will most likely become.
class LayerDemand {
 public:
  // `target` must outlive it.
  LayerDemand(const Target& target, const Op& op, const Operands& in, const Type& output);

  int64_t channels() const { return channels_; }
  // Whether a node can compute some of the output channels without the others.
  bool divisible() const { return divisible_; }

  // What a node needs in order to compute `count` consecutive output channels.
  NodeResources of(int64_t count) const;
  // The most channels whose node fits an empty cluster. Any fewer fit as well, and there is room for one.
  int64_t widest_node() const;

 private:
  // The memory that a node holds: some whichever channels it computes, and the rest for each group of them.
  struct Footprint {
    int64_t shared_bits = 0;
    int64_t bits_per_group = 0;
    int64_t group_size = 1;
    bool spilled = false;
  };

  void hold_operand(const Op& op, const Operands& in, int index, const Type& output);
  void spill_what_cannot_fit();
  int64_t banks(const Footprint& footprint, int64_t count) const;
  bool fits(int64_t count) const { return of(count).banks() <= target_->banks_per_cluster; }

  const Target* target_;
  int64_t channels_;
  bool divisible_;
  bool is_wire_;
  double products_per_channel_ = 0;  // of 8 by 8 bits
  Footprint weights_;
  Footprint buffers_;
};

}  // namespace headrace
