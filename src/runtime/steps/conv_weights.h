#pragma once

#include "runtime/codec.h"
#include "runtime/steps/panels.h"

namespace headrace {

// The weights of a Conv or a Dense as the kernels read them, with what turns their sums into real values.
class ConvWeights {
 public:
  // `weights` is [outputs, inputs of a group, height, width], of type `type`.
  ConvWeights(const Kernels& kernels, const Type& type, const View& weights, const View& bias,
              const Codec& input, int64_t groups, bool dilated_across);

  const DotFamily& family() const { return *family_; }
  bool is_integer() const { return family_->packing != Packing::one_float; }
  // Each channel reads its own input alone. All channels then count as one group.
  bool is_depthwise() const { return depthwise_; }
  int64_t groups() const { return groups_; }
  int64_t inputs() const { return inputs_; }    // of a group
  int64_t outputs() const { return outputs_; }  // of a group
  int64_t height() const { return height_; }
  int64_t width() const { return width_; }
  const PanelSplit& panels() const { return panels_; }
  int64_t bytes() const { return static_cast<int64_t>(packed_.size()); }

  // A line of the window is one run if its pixels are adjacent, and otherwise a run for each pixel.
  int64_t runs_across() const { return runs_across_; }
  int64_t steps() const { return steps_; }
  // Whether 16-bit inputs are multiplied whole, which needs weights small enough for 32-bit sums.
  bool takes_whole_shorts() const { return family_ == &kernels_->short_dot; }
  // A 16-bit weight is 256 * high + low, both signed bytes.
  int planes() const { return planes_; }
  const std::byte* packed(int plane, int64_t group, const Panel& panel) const {
    return address(plane, group, panel);
  }

  // Sums of a single plane, as real values.
  Source sums_source(const std::byte* sums, int64_t pitch, int64_t channel) const;
  // The same from the sums of several planes, which `job` has.
  Source joined_source(PlaneSums job, int64_t channel) const;

 private:
  std::byte* address(int plane, int64_t group, const Panel& panel) const;
  template <class Stored>
  void pack(const Stored* weights, int plane, int64_t group, const Panel& panel);
  template <class Stored>
  void pack_integers(const Stored* weights, const Codec& input);
  void pack_floats(const View& weights);

  const Kernels* kernels_;
  const DotFamily* family_;
  bool depthwise_;
  int64_t groups_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t height_;
  int64_t width_;
  PanelSplit panels_;
  int64_t runs_across_;
  int64_t steps_;
  int planes_;
  Buffer packed_;
  std::vector<float> biases_;
  std::vector<float> scales_;
  std::vector<double> offsets_;  // -Σ weight * zero point
  std::vector<int32_t> narrow_offsets_;
};

}  // namespace headrace
