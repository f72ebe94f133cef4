// Convolution, and Dense as its 1x1 case.
//
// The output is cut into bands of pixels. A thread first stages the input under a band: it copies it, padded
// and in the form that the kernels read, into its own cache. Every window is then a few runs at fixed offsets
// from its first pixel, with no edge cases. A task is some of a band's pixels times one panel of weights.
#include <algorithm>
#include <utility>

#include "base/grouped.h"
#include "runtime/steps/conv_weights.h"
#include "runtime/steps/finisher.h"
#include "runtime/steps/grouped.h"
#include "runtime/steps/partial_sums.h"
#include "runtime/steps/winograd.h"

namespace headrace {
namespace {

// A multiple of every kernel's height.
constexpr int64_t kTaskPixels = 120;

// Whole output rows, or part of a single one. Either way its pixels are consecutive in the output.
struct Band {
  int64_t image, y, x, rows, columns;
};

// What a layer keeps from load to run.
struct ConvLayer {
  Sweeps sweeps;
  Codec input;
  Finisher finisher;
  std::vector<std::byte> padding;  // a pixel of real zeros
  bool gives_sums;                 // as they are, in place of the output
};

class ConvRun {
 public:
  ConvRun(const ConvLayer& layer, const ConvWeights& weights, Frame& frame)
      : layer_(layer), weights_(weights), frame_(frame), in_(frame.input(kData)), sweeps_(layer.sweeps) {
    const Shape& out = frame.output(0).shape;
    const bool pointwise = weights.height() * weights.width() == 1 && sweeps_ == Sweeps{};
    in_size_ = pointwise ? Size{1, 1, out.rows()} : Size{in_.shape[0], in_.shape[1], in_.shape[2]};
    out_size_ = pointwise ? in_size_ : Size{out[0], out[1], out[2]};
    const Format format = layer.input.format();
    input_planes_ = format == Format::uint16 && !weights.takes_whole_shorts() ? 2 : 1;
    stager_ = {&weights.kernels(), format,
               weights.is_depthwise() && weights.is_integer() && !weights.takes_whole_shorts()
                   ? 1
                   : packed_element_bytes(weights.family().packing)};
    pixel_bytes_ = weights.inputs() * stager_.staged_bytes;
    staged_ = !pointwise || weights.is_depthwise() || !stager_.is_copy() || pixel_bytes_ % 4 != 0;
    choose_bands();
    lay_out_scratch();
  }

  void run() const {
    const int64_t stages = out_size_.images * bands_down_ * bands_across_ * weights_.groups();
    const int64_t parts = ceil_div(band_rows_ * band_columns_, kTaskPixels);
    const int64_t work = frame_.output(0).shape.elements() * (1 + runs() * weights_.steps() / 16);
    const int64_t panels = weights_.panels().count();
    const auto task = [&](int64_t index, std::byte* scratch) {
      run_task(index / (panels * parts), weights_.panels()[index / parts % panels], index % parts, scratch);
    };
    frame_.workers().for_each(stages * panels * parts, work, scratch_bytes_, task);
  }

 private:
  struct Size {
    int64_t images, rows, columns;
  };

  // The scratch's tag: what a thread has there from its last task, or zeros.
  struct Held {
    int64_t stage, panel;
  };

  using Rows = std::array<const std::byte*, kMaxBatchRows>;

  int64_t runs() const { return weights_.height() * weights_.runs_across(); }

  // A stage is one group of one band, and a part is kTaskPixels of its pixels.
  void run_task(int64_t stage, const Panel& panel, int64_t part, std::byte* scratch) const {
    const int64_t group = stage % weights_.groups();
    const Band band = band_at(stage / weights_.groups());
    const int64_t first = part * kTaskPixels;
    const int64_t end = std::min(first + kTaskPixels, band.rows * band.columns);
    if (first >= end) return;
    auto& held = *reinterpret_cast<Held*>(scratch);
    if (held.stage == 0) write_run_offsets(scratch);
    if (std::exchange(held.stage, stage + 1) != stage + 1) prepare_input(band, group, scratch);
    const int64_t panel_tag = group * weights_.outputs() + panel.first + 1;
    if (std::exchange(held.panel, panel_tag) != panel_tag) weights_.widen(group, panel, scratch + room_at_);
    compute(band, group, panel, first, end, scratch);
  }

  // A band is staged once and read by every panel, so it should stay in cache. Heavy weights are read once
  // for each band, so for them bands are larger, and threads share out the panels instead.
  void choose_bands() {
    const bool heavy = weights_.bytes() > in_.shape.rows() * pixel_bytes_;
    const int64_t budget = (heavy ? 384 : 48) << 10;
    const int64_t fitting = budget / (pixel_bytes_ * input_planes_) / (sweeps_[0].stride * sweeps_[1].stride);
    const int64_t pixels = std::clamp(fitting, kTaskPixels, 8 * kTaskPixels) / kTaskPixels * kTaskPixels;
    band_columns_ = out_size_.columns > 2 * pixels ? pixels : out_size_.columns;
    bands_across_ = ceil_div(out_size_.columns, band_columns_);
    bands_down_ =
        bands_across_ > 1 ? out_size_.rows : ceil_div(out_size_.rows, ceil_div(pixels, band_columns_));
    band_rows_ = ceil_div(out_size_.rows, bands_down_);
    line_bytes_ = sweeps_[1].span(weights_.width(), band_columns_) * pixel_bytes_;
  }

  Band band_at(int64_t index) const {
    const int64_t x = index % bands_across_ * band_columns_;
    const int64_t down = index / bands_across_ % bands_down_;
    const int64_t y = down * out_size_.rows / bands_down_;
    return {index / bands_across_ / bands_down_, y, x, (down + 1) * out_size_.rows / bands_down_ - y,
            std::min(band_columns_, out_size_.columns - x)};
  }

  void lay_out_scratch() {
    const auto take = [this](int64_t bytes) {
      return std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, 64));
    };
    const int64_t batch = kMaxBatchRows * weights_.panels().widest();
    take(Workers::kTagBytes);
    offsets_at_ = take(runs() * 8);
    sums_at_ = take(batch * 4 * input_planes_ * weights_.planes());
    reals_at_ = take(input_planes_ * weights_.planes() > 1 ? batch * 4 : 0);
    spare_at_ = take(batch * 4 * layer_.finisher.spare_floats());
    room_at_ = take(weights_.room_bytes());
    row_terms_at_ = take(weights_.is_paired() ? (band_rows_ * band_columns_ + kMaxBatchRows) * 4 : 0);
    plane_bytes_ =
        staged_ ? Shape{sweeps_[0].span(weights_.height(), band_rows_), line_bytes_}.elements() : 0;
    stage_at_ = take(plane_bytes_ * input_planes_);
  }

  void write_run_offsets(std::byte* scratch) const {
    auto* offset = reinterpret_cast<int64_t*>(scratch + offsets_at_);
    for (int64_t y = 0; y < weights_.height(); ++y) {
      for (int64_t x = 0; x < weights_.runs_across(); ++x) {
        *offset++ = y * sweeps_[0].dilation * line_bytes_ + x * sweeps_[1].dilation * pixel_bytes_;
      }
    }
  }

  void stage_input(const Band& band, int64_t group, std::byte* to) const {
    const int64_t channels = weights_.inputs();
    const int64_t skipped = group * channels * layer_.input.element_bytes();
    const int64_t top = band.y * sweeps_[0].stride - sweeps_[0].pad_before;
    const int64_t left = band.x * sweeps_[1].stride - sweeps_[1].pad_before;
    const int64_t columns = sweeps_[1].span(weights_.width(), band.columns);
    const int64_t first = std::clamp<int64_t>(-left, 0, columns);
    const int64_t end = std::clamp(in_size_.columns - left, first, columns);
    const bool contiguous = in_.pitch == channels * layer_.input.element_bytes();
    Stager stage = stager_;
    for (int plane = 0; plane < input_planes_; ++plane) {
      stage.plane = weights_.takes_whole_shorts() ? Stager::kWhole : plane;
      for (int64_t row = 0; row < sweeps_[0].span(weights_.height(), band.rows); ++row) {
        std::byte* line = to + plane * plane_bytes_ + row * line_bytes_;
        const auto pad = [&](int64_t from, int64_t until) {
          for (int64_t x = from; x < until; ++x)
            stage(layer_.padding.data() + skipped, line + x * pixel_bytes_, channels);
        };
        const int64_t y = top + row;
        if (y < 0 || y >= in_size_.rows || first == end) {
          pad(0, columns);
          continue;
        }
        pad(0, first);
        const std::byte* from =
            in_.row((band.image * in_size_.rows + y) * in_size_.columns + left + first) + skipped;
        if (contiguous) {
          stage(from, line + first * pixel_bytes_, (end - first) * channels);
        } else {
          for (int64_t x = first; x < end; ++x, from += in_.pitch)
            stage(from, line + x * pixel_bytes_, channels);
        }
        pad(end, columns);
      }
    }
  }

  int64_t pixel_step() const { return staged_ ? sweeps_[1].stride * pixel_bytes_ : in_.pitch; }

  // Calls `visit(first window, windows before it, windows)` for each line of `count` of a band's pixels.
  template <class Visit>
  void for_each_line(const Band& band, const std::byte* input, int64_t first, int64_t count,
                     Visit visit) const {
    int64_t y = first / band.columns;
    for (int64_t done = 0, x = first % band.columns; done < count; x = 0, ++y) {
      const int64_t pixels = std::min(count - done, band.columns - x);
      visit(input + y * sweeps_[0].stride * line_bytes_ + x * pixel_step(), done, pixels);
      done += pixels;
    }
  }

  DotTile windows(const Band& band, const std::byte* input, int64_t first, int64_t count,
                  const std::byte* scratch, Rows& rows) const {
    for_each_line(band, input, first, count,
                  [&, step = pixel_step()](const std::byte* from, int64_t done, int64_t pixels) {
                    for (int64_t i = 0; i < pixels; ++i) rows[done + i] = from + i * step;
                  });
    return {rows.data(), reinterpret_cast<const int64_t*>(scratch + offsets_at_), runs(), weights_.steps()};
  }

  void prepare_input(const Band& band, int64_t group, std::byte* scratch) const {
    if (staged_) stage_input(band, group, scratch + stage_at_);
    const int64_t pixels = weights_.is_paired() ? band.rows * band.columns : 0;
    Rows rows;
    for (int64_t first = 0; first < pixels; first += kMaxBatchRows) {
      const int64_t count = std::min(kMaxBatchRows, pixels - first);
      weights_.kernels().paired_dot.row_terms(windows(band, scratch + stage_at_, first, count, scratch, rows),
                                              count,
                                              reinterpret_cast<int32_t*>(scratch + row_terms_at_) + first);
    }
  }

  // The raw sums of one plane of the input and one of the weights, for `count` of a band's pixels.
  void multiply(const Band& band, const std::byte* input, int plane, int64_t group, const Panel& panel,
                int64_t first, int64_t count, const std::byte* scratch, std::byte* sums) const {
    const std::byte* weights = weights_.packed(plane, group, panel, scratch + room_at_);
    if (weights_.is_depthwise()) {
      const auto* offsets = reinterpret_cast<const int64_t*>(scratch + offsets_at_);
      return for_each_line(
          band, input, first, count, [&](const std::byte* from, int64_t done, int64_t pixels) {
            weights_.family().depthwise({from + panel.first * stager_.staged_bytes, pixel_step(), pixels,
                                         offsets, runs(), panel.vectors, weights,
                                         sums + done * panel.width * 4});
          });
    }
    Rows rows;
    DotTile tile = windows(band, input, first, count, scratch, rows);
    tile.weights = weights;
    tile.sums = sums;
    tile.column_terms = weights_.column_terms(group, panel);
    if (weights_.is_paired())
      tile.row_terms = reinterpret_cast<const int32_t*>(scratch + row_terms_at_) + first;
    multiply_rows(weights_.family(), panel, tile, rows.data(), count);
  }

  void compute(const Band& band, int64_t group, const Panel& panel, int64_t first, int64_t end,
               std::byte* scratch) const {
    const int64_t out_row = (band.image * out_size_.rows + band.y) * out_size_.columns + band.x;
    const int64_t channel = group * weights_.outputs() + panel.first;
    const std::byte* input = staged_ ? scratch + stage_at_ : in_.row(out_row) + group * pixel_bytes_;
    std::byte* sums = scratch + sums_at_;
    const int64_t batch = weights_.is_depthwise() ? kMaxBatchRows : batch_rows(weights_.family(), panel);
    for (; first < end; first += batch) {
      const int64_t count = std::min(batch, end - first);
      Source source;
      if (input_planes_ * weights_.planes() == 1 && !layer_.gives_sums) {
        multiply(band, input, 0, group, panel, first, count, scratch, sums);
        source = weights_.sums_source(sums, panel.width * 4, channel);
      } else {
        PlaneSums job = {.sums = reinterpret_cast<const int32_t*>(sums),
                         .plane_size = kMaxBatchRows * panel.width,
                         .rows = count,
                         .width = panel.width,
                         .out = reinterpret_cast<float*>(scratch + reals_at_)};
        weigh_planes(job, input_planes_, weights_.planes());
        for (int plane = 0; plane < job.planes; ++plane) {
          multiply(band, input + plane / weights_.planes() * plane_bytes_, plane % weights_.planes(), group,
                   panel, first, count, scratch, sums + plane * job.plane_size * 4);
        }
        if (layer_.gives_sums) {
          weights_.write_sums(job, channel, panel.channels, frame_.output(0), out_row + first);
          continue;
        }
        source = weights_.joined_source(job, channel);
      }
      layer_.finisher.finish(frame_, source, out_row + first, count, channel, panel.channels,
                             reinterpret_cast<float*>(scratch + spare_at_));
    }
  }

  const ConvLayer& layer_;
  const ConvWeights& weights_;
  Frame& frame_;
  const View& in_;
  const Sweeps& sweeps_;
  Size in_size_{};
  Size out_size_{};
  Stager stager_{};
  bool staged_ = true;  // false if the kernels can read the input where it is
  int input_planes_ = 1;
  int64_t band_rows_ = 0, band_columns_ = 0, bands_down_ = 0, bands_across_ = 0;
  int64_t pixel_bytes_ = 0, line_bytes_ = 0, plane_bytes_ = 0;  // of the staged input
  int64_t scratch_bytes_ = 0, offsets_at_ = 0, sums_at_ = 0, reals_at_ = 0, spare_at_ = 0;
  int64_t room_at_ = 0, row_terms_at_ = 0, stage_at_ = 0;
};

Step make_conv_step(const Sweeps& sweeps, int64_t groups, const Epilogue& epilogue, const Setup& setup,
                    bool gives_sums = false) {
  const Type& type = setup.input(kWeights);
  const Shape shape = type.shape.rank() == 4 ? type.shape : type.shape.followed_by({1, 1});
  const Codec input(setup.kernels, setup.input(kData));
  const auto layer = std::make_shared<const ConvLayer>(
      ConvLayer{sweeps, input, Finisher(epilogue, setup), input.encode(0, 0, shape[1] * groups), gives_sums});
  const auto pack = [&kernels = setup.kernels, &type, shape, layer, groups](const std::byte* weights,
                                                                            const View& bias) {
    return ConvWeights(kernels, type, View::dense(type.dtype, shape, weights), bias, layer->input, groups,
                       layer->sweeps[1].dilation > 1);
  };
  if (setup.constant(kWeights) == nullptr || setup.constant(kBias) == nullptr ||
      !setup.keeps_packed_weights) {
    return [layer, pack](Frame& frame) {
      const Tensor weights = frame.input(kWeights).to_tensor();
      ConvRun(*layer, pack(weights.bytes().data(), frame.input(kBias)), frame).run();
    };
  }
  const auto weights = std::make_shared<const ConvWeights>(
      pack(setup.constant(kWeights)->bytes().data(), View::of(*setup.constant(kBias))));
  return [layer, weights](Frame& frame) { ConvRun(*layer, *weights, frame).run(); };
}

}  // namespace

Step make_partial_sums_step(const Setup& setup) {
  static const Epilogue kNoEpilogue;
  const auto* conv = setup.layer.op.as<Conv>();
  return make_conv_step(conv != nullptr ? conv->sweeps : Sweeps(), 1, kNoEpilogue, setup, true);
}

template <>
Step make_step(const Conv& op, const Setup& setup) {
  if (std::optional<Step> step = make_winograd_step(op, setup)) return *std::move(step);
  return make_conv_step(op.sweeps, op.groups, op.epilogue, setup);
}

template <>
Step make_step(const Dense& op, const Setup& setup) {
  if (is_grouped(setup.input(kWeights))) return make_grouped_step(op, setup);
  return make_conv_step({}, 1, op.epilogue, setup);
}

}  // namespace headrace
