// The last step of every layer: scale, activate, add, round. See Transfer for the contract.
#pragma once

#include "kernels/generic/functions.h"
#include "kernels/kernels.h"

namespace headrace::generic {

// One vector of a Source's channels, with its scales in registers, walked down the rows.
template <class S, class T>
class ColumnReader {
 public:
  HEADRACE_INLINE ColumnReader(const Source& source, int64_t channel)
      : data_(source.data + channel * sizeof(T)), pitch_(source.pitch) {
    if (source.uniform) channel = 0;
    if (source.biases != nullptr) bias_ = S::load(source.biases + channel);
    if constexpr (!std::is_same_v<T, float>) {
      zero_point_ = S::load(source.zero_points + channel);
      scale_ = S::load(source.scales + channel);
    }
  }

  template <class Lanes>
  HEADRACE_INLINE Floats<S> next(Lanes lanes) {
    const auto value = load<S>(reinterpret_cast<const T*>(data_), lanes);
    data_ += pitch_;
    if constexpr (std::is_same_v<T, float>) {
      return value + bias_;
    } else {
      return S::fma(to_floats<S>(value - zero_point_), scale_, bias_);
    }
  }

 private:
  const std::byte* data_;
  int64_t pitch_;
  Ints<S> zero_point_{};
  Floats<S> scale_{};
  Floats<S> bias_ = S::splat(-0.0F);  // adding it changes nothing, not even the sign of a zero
};

template <class S, class T>
class ColumnWriter {
 public:
  HEADRACE_INLINE ColumnWriter(const Sink& sink, int64_t channel)
      : data_(sink.data + channel * sizeof(T)), pitch_(sink.pitch) {
    if (sink.uniform) channel = 0;
    if constexpr (!std::is_same_v<T, float>) {
      zero_point_ = to_floats<S>(S::load(sink.zero_points + channel));
      inverse_scale_ = S::load(sink.inverse_scales + channel);
    }
  }

  // Codes rise with their values, so for integers a clip can join the clamp that follows it, at no cost.
  HEADRACE_INLINE void clip_to(float lowest, float highest) {
    const Floats<S> top = code_of(S::splat(highest));
    lowest_ = code_of(S::splat(lowest));
    highest_ = top;
  }

  template <class Lanes>
  HEADRACE_INLINE void put(Floats<S> value, Lanes lanes) {
    if constexpr (std::is_same_v<T, float>) {
      store<S>(reinterpret_cast<T*>(data_), value, lanes);
    } else {
      store<S>(reinterpret_cast<T*>(data_), S::to_ints(code_of(value)), lanes);
    }
    data_ += pitch_;
  }

 private:
  HEADRACE_INLINE Floats<S> code_of(Floats<S> value) const {
    return clamp<S>(S::fma(value, inverse_scale_, zero_point_), lowest_, highest_);
  }

  Floats<S> lowest_ = S::splat(0.0F);
  Floats<S> highest_ = S::splat(sizeof(T) == 1 ? 255.0F : 65535.0F);
  std::byte* data_;
  int64_t pitch_;
  Floats<S> zero_point_{};
  Floats<S> inverse_scale_{};
};

template <class S, Fused kActivation>
HEADRACE_INLINE Floats<S> activate(Floats<S> x, float alpha, float beta) {
  if constexpr (kActivation == Fused::clip) return Functions<S>::clip(x, alpha, beta);
  if constexpr (kActivation == Fused::leaky_relu) return Functions<S>::leaky_relu(x, S::splat(alpha));
  if constexpr (kActivation == Fused::silu) return Functions<S>::silu(x);
  return x;
}

// An addend has the output's format.
template <class S, class In, class Out, Fused kActivation>
void transfer_columns(const Transfer& job) {
  const int64_t rows = job.rows;
  const float alpha = job.alpha;
  const float beta = job.beta;
  for_each_vector<S>(job.channels, [&](int64_t channel, auto lanes) {
    ColumnReader<S, In> in(job.in, channel);
    ColumnWriter<S, Out> out(job.out, channel);
    // A float input could be a NaN, which must pass through the clip.
    constexpr bool kClipsInCodes = std::is_same_v<In, int32_t> && !std::is_same_v<Out, float>;
    if (job.addend.data == nullptr) {
      constexpr bool kJoins = kClipsInCodes && kActivation == Fused::clip;
      if constexpr (kJoins) out.clip_to(alpha, beta);
      for (int64_t row = 0; row < rows; ++row)
        out.put(activate<S, kJoins ? Fused::none : kActivation>(in.next(lanes), alpha, beta), lanes);
      return;
    }
    ColumnReader<S, Out> addend(job.addend, channel);
    const float lowest = job.lowest;
    const float highest = job.highest;
    if constexpr (kClipsInCodes) out.clip_to(lowest, highest);
    for (int64_t row = 0; row < rows; ++row) {
      const Floats<S> sum = activate<S, kActivation>(in.next(lanes), alpha, beta) + addend.next(lanes);
      out.put(kClipsInCodes ? sum : Functions<S>::clip(sum, lowest, highest), lanes);
    }
  });
}

template <class S, class In, class Out>
void transfer_between(const Transfer& job) {
  switch (job.activation) {
    case Fused::none: return transfer_columns<S, In, Out, Fused::none>(job);
    case Fused::clip: return transfer_columns<S, In, Out, Fused::clip>(job);
    case Fused::leaky_relu: return transfer_columns<S, In, Out, Fused::leaky_relu>(job);
    case Fused::silu: return transfer_columns<S, In, Out, Fused::silu>(job);
  }
}

template <class S, class In>
void transfer_from(const Transfer& job) {
  switch (job.out.format) {
    case Format::uint8: return transfer_between<S, In, uint8_t>(job);
    case Format::uint16: return transfer_between<S, In, uint16_t>(job);
    default: return transfer_between<S, In, float>(job);
  }
}

template <class S>
void transfer(const Transfer& job) {
  switch (job.in.format) {
    case Format::float32: return transfer_from<S, float>(job);
    case Format::uint8: return transfer_from<S, uint8_t>(job);
    case Format::uint16: return transfer_from<S, uint16_t>(job);
    case Format::int32: return transfer_from<S, int32_t>(job);
  }
}

}  // namespace headrace::generic
