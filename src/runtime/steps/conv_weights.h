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

  const Kernels& kernels() const { return *kernels_; }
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
  // As the kernels read them.
  int64_t bytes() const { return planes_ * groups_ * panels_.padded_channels() * channel_bytes(); }

  // A line of the window is one run if its pixels are adjacent, and otherwise a run for each pixel.
  int64_t runs_across() const { return runs_across_; }
  int64_t steps() const { return steps_; }
  // Whether 16-bit inputs are multiplied whole, which needs weights small enough for 32-bit sums.
  bool takes_whole_shorts() const { return family_ == &kernels_->short_dot; }
  // A 16-bit weight is 256 * high + low, both signed bytes.
  int planes() const { return planes_; }
  // Whether the family is the table's PairedDot.
  bool is_paired() const { return family_ == &kernels_->paired_dot.family; }
  const int32_t* column_terms(int64_t group, const Panel& panel) const {
    return is_paired() ? &column_terms_[group * panels_.padded_channels() + panel.first] : nullptr;
  }

  // Weights that the kernels read as int16 are kept as bytes, which halves their memory and its traffic. A
  // thread widens a panel into `room` of its own, which has room_bytes, and `packed` then points there.
  int64_t room_bytes() const { return kept_narrow_ ? planes_ * panels_.widest() * channel_bytes() : 0; }
  void widen(int64_t group, const Panel& panel, std::byte* room) const;
  const std::byte* packed(int plane, int64_t group, const Panel& panel, const std::byte* room) const {
    return kept_narrow_ ? room + plane * panel.width * channel_bytes() : address(plane, group, panel);
  }

  // Sums of a single plane, as real values.
  Source sums_source(const std::byte* sums, int64_t pitch, int64_t channel) const;
  // The same from the sums of several planes, which `job` has.
  Source joined_source(PlaneSums job, int64_t channel) const;
  // The same sums as exact doubles, at `row` and `channel` of `out`.
  void write_sums(const PlaneSums& job, int64_t channel, int64_t channels, const View& out,
                  int64_t row) const;

 private:
  int64_t channel_bytes() const { return height_ * runs_across_ * steps_ * 4; }
  std::byte* address(int plane, int64_t group, const Panel& panel) const;
  template <class Stored>
  void pack(const Stored* weights, int plane, const Panel& panel, std::byte* packed) const;
  void keep_narrow(const std::vector<int16_t>& packed, int plane, int64_t group, const Panel& panel);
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
  bool kept_narrow_;
  Buffer packed_;
  std::vector<int32_t> column_terms_;
  std::vector<float> biases_;
  std::vector<float> scales_;
  std::vector<double> offsets_;  // -Σ weight * zero point
  std::vector<int32_t> narrow_offsets_;
};

}  // namespace headrace
