#include "runtime/steps/conv_weights.h"

namespace headrace {
namespace {

// Depthwise kernels hold no panel in registers, so their panels are only a unit of work.
constexpr int kDepthwisePanel = 64;

template <class Stored>
auto weight_plane(Stored weight, int plane) {
  if constexpr (std::is_same_v<Stored, int16_t>) {
    const auto low = static_cast<int8_t>(weight);
    return plane == 0 ? low : static_cast<int8_t>((weight - low) / 256);
  } else {
    return weight;
  }
}

const DotFamily& family_for(const Kernels& kernels, const View& weights, const Codec& input, int64_t groups) {
  // With fewer outputs, finding the row terms costs more than pairing saves.
  constexpr int64_t kLeastPairedOutputs = 16;
  if (input.format() == Format::float32) return kernels.float_dot;
  if (kernels.paired_dot.row_terms != nullptr && input.format() == Format::uint8 &&
      weights.dtype == DType::int8 && weights.shape[1] % 4 == 0 &&
      weights.shape[0] / groups >= kLeastPairedOutputs)
    return kernels.paired_dot.family;
  const bool fits = input.format() == Format::uint16 && weights.dtype == DType::int8 &&
                    kernels.short_dot.lanes > 0 && greatest_mass(weights) <= 32768;
  return fits ? kernels.short_dot : kernels.byte_dot;
}

}  // namespace

ConvWeights::ConvWeights(const Kernels& kernels, const Type& type, const View& weights, const View& bias,
                         const Codec& input, int64_t groups, bool dilated_across)
    : kernels_(&kernels),
      family_(&family_for(kernels, weights, input, groups)),
      depthwise_(groups > 1 && weights.shape[0] == groups && weights.shape[1] == 1),
      groups_(depthwise_ ? 1 : groups),
      inputs_(depthwise_ ? groups : weights.shape[1]),
      outputs_(weights.shape[0] / groups_),
      height_(weights.shape[2]),
      width_(weights.shape[3]),
      panels_(outputs_, family_->lanes, depthwise_ ? kDepthwisePanel / family_->lanes : family_->max_vectors),
      runs_across_(dilated_across || depthwise_ ? width_ : 1),
      steps_(depthwise_
                 ? 1
                 : ceil_div(width_ / runs_across_ * inputs_ * packed_element_bytes(family_->packing), 4)),
      planes_(type.dtype == DType::int16 ? 2 : 1),
      kept_narrow_(family_->packing == Packing::two_shorts && !depthwise_),
      packed_(bytes() / (kept_narrow_ ? 2 : 1)),
      column_terms_(is_paired() ? groups_ * panels_.padded_channels() : 0),
      biases_(weights.shape[0] + kMaxLanes) {
  bias.copy_to(reinterpret_cast<std::byte*>(biases_.data()));
  if (!type.is_quantized()) {
    pack_floats(weights);
    return;
  }
  scales_ = type.quantization->scales;
  scales_.resize(biases_.size());
  if (planes_ == 2) {
    pack_integers(weights.as<const int16_t>(), input);
  } else {
    pack_integers(weights.as<const int8_t>(), input);
  }
}

std::byte* ConvWeights::address(int plane, int64_t group, const Panel& panel) const {
  const int64_t channel = (plane * groups_ + group) * panels_.padded_channels() + panel.first;
  return packed_.data() + channel * channel_bytes() / (kept_narrow_ ? 2 : 1);
}

void ConvWeights::keep_narrow(const std::vector<int16_t>& packed, int plane, int64_t group,
                              const Panel& panel) {
  if (is_paired()) {
    add_column_terms(packed.data(), panel, channel_bytes() / 4,
                     &column_terms_[group * panels_.padded_channels() + panel.first]);
  }
  std::transform(packed.begin(), packed.begin() + panel.width * channel_bytes() / 2,
                 address(plane, group, panel),
                 [](int16_t weight) { return static_cast<std::byte>(weight + 128); });
}

void ConvWeights::widen(int64_t group, const Panel& panel, std::byte* room) const {
  const int64_t bytes = panel.width * channel_bytes();
  for (int plane = 0; kept_narrow_ && plane < planes_; ++plane)
    kernels_->widen(address(plane, group, panel), room + plane * bytes, bytes / 2, 128);
}

// `weights` starts at the panel's first channel.
template <class Stored>
void ConvWeights::pack(const Stored* weights, int plane, const Panel& panel, std::byte* packed) const {
  const int64_t taps = height_ * width_;
  visit_packing(family_->packing, [&]<class Element>(Element) {
    constexpr int64_t kPerStep = 4 / sizeof(Element);
    auto* to = reinterpret_cast<Element*>(packed);
    if (depthwise_) {
      const int lanes = family_->lanes;
      for (int64_t channel = 0; channel < panel.channels; ++channel) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          const int64_t lane = (channel / lanes * taps + tap) * lanes + channel % lanes;
          to[lane * kPerStep] = static_cast<Element>(weight_plane(weights[channel * taps + tap], plane));
        }
      }
      return;
    }
    // A run goes pixel by pixel, where the stored weights go channel by channel.
    const int64_t run_pixels = width_ / runs_across_;
    std::vector<int64_t> stored_at;
    for (int64_t pixel = 0; pixel < run_pixels; ++pixel) {
      for (int64_t input = 0; input < inputs_; ++input) stored_at.push_back(input * taps + pixel);
    }
    for (int64_t run = 0; run < height_ * runs_across_; ++run, to += steps_ * panel.width * kPerStep) {
      pack_run(to, panel, std::ssize(stored_at),
               [from = weights + run * run_pixels, row = inputs_ * taps, at = stored_at.data(), plane](
                   int64_t channel, int64_t index) {
                 return weight_plane(from[channel * row + at[index]], plane);
               });
    }
  });
}

void ConvWeights::pack_floats(const View& weights) {
  const int64_t row = weights.shape.elements(1, 4);
  // Half-precision weights are widened a panel at a time.
  std::vector<float> widened(weights.dtype == DType::float32 ? 0 : panels_.widest() * row);
  for (int64_t group = 0; group < groups_; ++group) {
    for (int64_t index = 0; index < panels_.count(); ++index) {
      const Panel panel = panels_[index];
      const std::byte* stored =
          weights.data + (group * outputs_ + panel.first) * row * size_of(weights.dtype);
      if (!widened.empty())
        convert_elements(weights.dtype, stored, DType::float32, widened.data(), panel.channels * row);
      pack(widened.empty() ? reinterpret_cast<const float*>(stored) : widened.data(), 0, panel,
           address(0, group, panel));
    }
  }
}

template <class Stored>
void ConvWeights::pack_integers(const Stored* weights, const Codec& input) {
  const int64_t taps = height_ * width_;
  const int64_t row = depthwise_ ? taps : inputs_ * taps;
  offsets_.resize(biases_.size());
  narrow_offsets_.resize(biases_.size());
  std::vector<int32_t> zero_points(row);
  std::vector<int16_t> wide(room_bytes() / 2);
  for (int64_t group = 0; group < groups_; ++group) {
    for (int64_t index = 0; index < panels_.count(); ++index) {
      const Panel panel = panels_[index];
      for (int plane = 0; plane < planes_; ++plane) {
        pack(weights + (group * outputs_ + panel.first) * row, plane, panel,
             kept_narrow_ ? reinterpret_cast<std::byte*>(wide.data()) : address(plane, group, panel));
        if (kept_narrow_) keep_narrow(wide, plane, group, panel);
      }
    }
    for (int64_t output = group * outputs_; output < (group + 1) * outputs_; ++output) {
      if (depthwise_ || output == group * outputs_) {
        for (int64_t i = 0; i < row; ++i)
          zero_points[i] = input.zero_point(depthwise_ ? output : group * inputs_ + i / taps) -
                           (takes_whole_shorts() ? 32768 : 0);
      }
      int64_t offset = 0;
      for (int64_t i = 0; i < row; ++i) offset += weights[output * row + i] * zero_points[i];
      offsets_[output] = static_cast<double>(-offset);
      narrow_offsets_[output] = static_cast<int32_t>(offset);
    }
  }
}

Source ConvWeights::sums_source(const std::byte* sums, int64_t pitch, int64_t channel) const {
  if (!is_integer()) return {.data = sums, .pitch = pitch, .biases = &biases_[channel]};
  return {sums, pitch, Format::int32, &narrow_offsets_[channel], &scales_[channel], &biases_[channel]};
}

Source ConvWeights::joined_source(PlaneSums job, int64_t channel) const {
  job.column_terms = &offsets_[channel];
  job.scales = &scales_[channel];
  job.biases = &biases_[channel];
  kernels_->join_planes(job);
  return float_source(job.out, job.width);
}

void ConvWeights::write_sums(const PlaneSums& job, int64_t channel, int64_t channels, const View& out,
                             int64_t row) const {
  for (int64_t line = 0; line < job.rows; ++line) {
    double* sums = reinterpret_cast<double*>(out.row(row + line)) + channel;
    std::copy_n(&offsets_[channel], channels, sums);
    for (int plane = 0; plane < job.planes; ++plane) {
      for (int64_t at = 0; at < channels; ++at)
        sums[at] += job.weights[plane] * job.sums[plane * job.plane_size + line * job.width + at];
    }
  }
}

}  // namespace headrace
