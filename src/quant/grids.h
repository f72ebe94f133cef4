#pragma once

#include <set>

#include "quant/classes.h"
#include "quant/plan.h"
#include "quant/ranges.h"

namespace headrace {

// Where a graph departs from 8 bits.
struct Precision {
  std::set<int> wide_families;  // whose activations have 16
  std::map<NodeId, int> weight_bits;
  // What the user has fixed, and no search may change.
  std::set<int> narrow_families;
  std::set<NodeId> fixed_weights;

  int bits_of_family(int family) const {
    return wide_families.contains(family) && !narrow_families.contains(family) ? 16 : 8;
  }
  int bits_of_weights(NodeId node) const { return weight_bits.contains(node) ? weight_bits.at(node) : 8; }
};

// What the user says about ranges. Each includes zero.
struct RangeRules {
  bool by_channel = true;
  bool clips = true;  // or else a range is that of the extremes
  std::map<ValueId, Interval> forced;
  std::map<ValueId, Interval> bounds;  // which no channel's range may pass
};

// Chooses activations' scales, by a model of the noise that each causes in the layers that read it. Noise is
// a power, relative to the signal of such a layer.
//
// A channel's scale is folded into its readers' weights. A fine scale therefore makes small weights, which
// then round badly beside the rest of their row. So scales start as fine as the ranges allow, and are made
// coarser wherever that saves more noise in the weights than it adds in the activations.
class GridChooser {
 public:
  // All of these must outlive it.
  GridChooser(const Graph& graph, const ScaleClasses& classes, const Statistics& statistics, ThreadPool& pool,
              const RangeRules& rules = {});

  Grids choose(const Precision& precision) const;

  // Whether the user has forced or bounded the range of any of its channels.
  bool is_ruled(ValueId value) const;

  // The noise that rounding is expected to add, by family.
  std::vector<double> expected_noise(const Grids& grids) const;

 private:
  struct Class {
    ChannelStatistics seen;
    Interval possible;
    Interval padding;
    double sensitivity = 0;  // the noise caused by a unit of error power in this class
    double depth = 0;
    int family = 0;
    bool holds_pixels = false;
    // A class that calibration has never shown may yet score as high as those that it has.
    bool is_result = false;
    bool is_chance = false;
    bool is_bounded = false;
    std::optional<Interval> forced;

    Interval limited(const Interval& range) const;
  };
  // A Conv or a Dense that mixes channels.
  struct Reader {
    const Node* node;
    std::vector<double> inverse_powers;  // by output
  };
  struct Pressure;

  void follow(const RangeRules& rules);
  void weigh_readers();
  std::vector<Pressure> weight_pressure(const std::vector<double>& scales, const Precision& precision) const;
  std::vector<double> widen(const std::vector<double>& finest, const Precision& precision) const;

  const Graph& graph_;
  const ScaleClasses& classes_;
  const Statistics& statistics_;
  ThreadPool& pool_;
  bool clips_;
  std::vector<Class> facts_;
  std::vector<Reader> readers_;
};

// The values whose statistics a GridChooser needs.
std::vector<ValueId> values_to_observe(const Graph& graph, const ScaleClasses& classes);

}  // namespace headrace
