// The right-hand side of a product, cut into panels of channels and packed for a family of dot kernels.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "kernels/kernels.h"
#include "runtime/view.h"

namespace headrace {

struct Panel {
  int64_t first;     // channel
  int64_t channels;  // that exist
  int vectors;
  int64_t width;  // channels, with the padding
};

// Cuts channels into the fewest panels that a family can take, as evenly as whole vectors allow.
class PanelSplit {
 public:
  PanelSplit(int64_t channels, int lanes, int max_vectors)
      : channels_(channels),
        lanes_(lanes),
        vectors_(ceil_div(channels, lanes)),
        count_(ceil_div(vectors_, max_vectors)) {}

  int64_t count() const { return count_; }
  int64_t padded_channels() const { return vectors_ * lanes_; }
  int64_t widest() const { return ceil_div(vectors_, count_) * lanes_; }

  Panel operator[](int64_t index) const {
    const int64_t first = index * vectors_ / count_ * lanes_;
    const int64_t width = (index + 1) * vectors_ / count_ * lanes_ - first;
    return {first, std::min(width, channels_ - first), static_cast<int>(width / lanes_), width};
  }

 private:
  int64_t channels_;
  int lanes_;
  int64_t vectors_;
  int64_t count_;
};

constexpr int64_t packed_element_bytes(Packing packing) {
  return packing == Packing::one_float ? 4 : packing == Packing::two_shorts ? 2 : 1;
}

// A weight of Packing::four_biased_bytes.
struct BiasedByte {
  constexpr explicit BiasedByte(int weight = 0) : stored(static_cast<uint8_t>(weight + 128)) {}
  uint8_t stored;
};

// Calls `visit(Element{})` with the type of a packed weight.
template <class Visit>
void visit_packing(Packing packing, Visit visit) {
  switch (packing) {
    case Packing::one_float: return visit(float{});
    case Packing::two_shorts: return visit(int16_t{});
    case Packing::four_bytes: return visit(int8_t{});
    case Packing::four_biased_bytes: return visit(BiasedByte{});
  }
}

// Packs one run of `length` weights for each of a panel's channels, from `weight(channel, index)`.
// The padding is zero, so it does not matter what the kernel reads beside a row's last element.
template <class Element, class Weight>
void pack_run(Element* to, const Panel& panel, int64_t length, Weight weight) {
  constexpr int64_t kPerStep = 4 / sizeof(Element);
  for (int64_t index = 0; index < length; index += kPerStep, to += panel.width * kPerStep) {
    const int64_t count = std::min(kPerStep, length - index);
    if (count < kPerStep || panel.channels < panel.width) std::fill_n(to, panel.width * kPerStep, Element{});
    const auto fill = [&, channels = panel.channels, out = to](auto elements) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t i = 0; i < elements; ++i)
          out[channel * kPerStep + i] = static_cast<Element>(weight(channel, index + i));
      }
    };
    // With a constant count, the loop vectorises.
    count == kPerStep ? fill(std::integral_constant<int64_t, kPerStep>()) : fill(count);
  }
}

// A batch is the rows whose sums are finished together, while they are still in the first-level cache.
inline constexpr int64_t kMaxBatchRows = int64_t{4} * DotFamily::kMaxRows;

inline int64_t batch_rows(const DotFamily& family, const Panel& panel) {
  const int64_t height = family.tiles[panel.vectors - 1][0].rows;
  return kMaxBatchRows / height * height;
}

// Fills `tile.sums` for up to batch_rows rows, with the tallest kernels that fit. The last may compute
// spare rows, so `rows`, the row terms and the sums have room for a whole batch.
void multiply_rows(const DotFamily& family, const Panel& panel, DotTile tile, const std::byte** rows,
                   int64_t count);

// Adds to `terms` the column terms of a PairedDot, for `steps` of a panel's packed weights.
void add_column_terms(const int16_t* weights, const Panel& panel, int64_t steps, int32_t* terms);

// Copies elements of activations into the form that a family reads. A 16-bit activation is multiplied
// as two bytes, and `plane` picks the low one or the high one; or whole, as an int16 that is 32768 less.
struct Stager {
  static constexpr int kWhole = -1;

  const Kernels* kernels;
  Format format;
  int64_t staged_bytes;  // of an element
  int plane = 0;

  bool is_copy() const { return format == Format::float32 || (format == Format::uint8 && staged_bytes == 1); }
  void operator()(const std::byte* from, std::byte* to, int64_t count) const;
};

// Sets the number of planes and their weights, for the sums of each plane of A with each plane of B in turn.
void weigh_planes(PlaneSums& job, int a_planes, int b_planes);

// The largest sum of magnitudes in a row of int8 weights, which bounds the row's sums.
int64_t greatest_mass(const View& weights);

}  // namespace headrace
