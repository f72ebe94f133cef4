// 3x3 convolution by Winograd's F(4x4, 3x3), exactly: docs/arithmetic.md has the proof.
//
// The output is cut into tiles of 4x4 pixels, and the tiles into blocks. A thread transforms the input under
// a block into its own cache. A task is then one matrix product for each of the 36 points of the transform,
// by one panel of weights, and the way back to pixels. Transformed weights are eight times the size, so they
// are not kept: a task makes them, a line of points at a time, which costs less than fetching them.
#include "runtime/steps/winograd.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/steps/finisher.h"
#include "runtime/steps/panels.h"

namespace headrace {
namespace {

constexpr int64_t kPoints = int64_t{kWinogradSide} * kWinogradSide;
// 64 times a sum of weights times centred bytes must fit in 32 bits.
constexpr int64_t kMostWeightMass = (int64_t{1} << 31) / 64 / 128 - 1;
// Tiles that are finished together, while their sums are in the first-level cache.
constexpr int64_t kTilesPerRun = 5;

// A block's most tiles. The more, the less of its time goes to transforming the weights.
constexpr int64_t kMostTiles = 64;

const DotFamily& family_for(const Kernels& kernels, int64_t inputs, int64_t outputs) {
  // With smaller matrices, finding the row terms costs more than pairing saves.
  constexpr int64_t kLeastPairedWeights = 512;
  const bool pairs =
      kernels.paired_dot.row_terms != nullptr && inputs % 4 == 0 && inputs * outputs >= kLeastPairedWeights;
  return pairs ? kernels.paired_dot.family : kernels.short_dot;
}

class WinogradLayer {
 public:
  WinogradLayer(const Conv& op, const Setup& setup)
      : kernels_(setup.kernels),
        family_(family_for(setup.kernels, setup.input(kData).shape[3], setup.output().shape[3])),
        sweeps_(op.sweeps),
        in_(setup.input(kData).shape),
        out_(setup.output().shape),
        finisher_(op.epilogue, setup),
        panels_(out_[3], family_.lanes, family_.max_vectors),
        steps_(ceil_div(in_[3], 2)),
        across_(ceil_div(out_[2], kWinogradOutputs)),
        down_(ceil_div(out_[1], kWinogradOutputs)),
        weights_(9 * steps_ * panels_.padded_channels() * 2),
        column_terms_(is_paired() ? kPoints * panels_.padded_channels() : 0) {
    const Codec input(setup.kernels, setup.input(kData));
    padding_ = input.encode(0, 0, in_[3]);
    const int8_t* weights = setup.constant(kWeights)->values<int8_t>().data();
    for (int64_t index = 0; index < panels_.count(); ++index) pack(weights, panels_[index]);
    std::vector<int16_t> centred_zeros(in_[3] * 9);
    for (int64_t at = 0; at < std::ssize(centred_zeros); ++at)
      centred_zeros[at] = static_cast<int16_t>(input.zero_point(at / 9) - 128);
    for (int64_t output = 0; output < out_[3]; ++output) {
      offsets_.push_back(
          std::inner_product(centred_zeros.begin(), centred_zeros.end(), weights + output * in_[3] * 9, 0));
    }
    scales_ = setup.input(kWeights).quantization->scales;
    biases_ = setup.constant(kBias)->to_vector<float>();
    offsets_.resize(out_[3] + kMaxLanes), scales_.resize(offsets_.size()), biases_.resize(offsets_.size());
    lay_out_scratch();
  }

  void operator()(Frame& frame) const {
    // Blocks are whole numbers of the kernel's rows, and as many as the threads can share evenly.
    const int64_t tiles = out_[0] * down_ * across_;
    const int64_t groups = ceil_div(tiles, kernel_rows_);
    int64_t blocks = ceil_div(groups, most_tiles_ / kernel_rows_);
    if (blocks * panels_.count() % frame.workers().threads() != 0)
      blocks = std::min(groups, round_up(blocks, frame.workers().threads()));
    frame.workers().for_each(
        blocks * panels_.count(), out_.elements() * steps_, scratch_bytes_,
        [&](int64_t task, std::byte* scratch) {
          const int64_t block = task / panels_.count();
          const int64_t first = block * groups / blocks * kernel_rows_;
          const int64_t count = std::min((block + 1) * groups / blocks * kernel_rows_, tiles) - first;
          // The tag names the block that this thread's scratch holds.
          if (std::exchange(*reinterpret_cast<int64_t*>(scratch), block + 1) != block + 1)
            transform_input(frame.input(kData), first, count, scratch);
          const Panel panel = panels_[task % panels_.count()];
          multiply(panel, count, scratch);
          finish(frame, panel, first, count, scratch);
        });
  }

 private:
  using Rows = std::array<const std::byte*, kMostTiles + DotFamily::kMaxRows>;

  bool is_paired() const { return &family_ == &kernels_.paired_dot.family; }
  std::byte* taps_of(const Panel& panel) const { return weights_.data() + 9 * steps_ * panel.first * 2; }
  int64_t filters_of(const Panel& panel) const { return steps_ * panel.width * 2; }
  static int64_t terms_index(const Panel& panel, int64_t point) {
    return kPoints * panel.first + point * panel.width;
  }
  int32_t* row_terms(int64_t point, std::byte* scratch) const {
    return reinterpret_cast<int32_t*>(scratch + row_terms_at_) + point * kMostTiles;
  }

  // The transformed tiles of a block, at their first point.
  Rows rows_of(int64_t count, const std::byte* scratch) const {
    Rows rows{};
    for (int64_t tile = 0; tile < count; ++tile)
      rows[tile] = scratch + Workers::kTagBytes + tile * steps_ * 4;
    return rows;
  }

  void pack(const int8_t* weights, const Panel& panel) {
    const int64_t filters = filters_of(panel);
    auto* taps = reinterpret_cast<BiasedByte*>(taps_of(panel));
    std::fill_n(taps, 9 * filters, BiasedByte());
    for (int64_t channel = 0; channel < panel.channels; ++channel) {
      const int8_t* from = weights + (panel.first + channel) * in_[3] * 9;
      for (int64_t input = 0, inputs = in_[3]; input < inputs; ++input) {
        BiasedByte* to = taps + (input / 2 * panel.width + channel) * 2 + input % 2;
        for (int64_t tap = 0; tap < 9; ++tap) to[tap * filters] = BiasedByte(*from++);
      }
    }
    if (!is_paired()) return;
    std::vector<int16_t> points(kWinogradSide * filters);
    for (int y = 0; y < kWinogradSide; ++y) {
      kernels_.winograd_weights({taps_of(panel), filters, y, reinterpret_cast<std::byte*>(points.data())});
      for (int x = 0; x < kWinogradSide; ++x)
        add_column_terms(&points[x * filters], panel, steps_,
                         &column_terms_[terms_index(panel, y * kWinogradSide + x)]);
    }
  }

  void lay_out_scratch() {
    kernel_rows_ = family_.tiles[panels_.widest() / family_.lanes - 1][0].rows;
    constexpr int64_t kCacheBytes = 320 << 10;
    constexpr int64_t kLeastTiles = 30;
    const int64_t fitting = kCacheBytes / (kPoints * (steps_ + panels_.widest()) * 4);
    const int64_t tiles = round_up(out_[0] * down_ * across_, kernel_rows_);
    most_tiles_ = std::min(tiles, std::clamp(fitting, kLeastTiles, kMostTiles) / kernel_rows_ * kernel_rows_);
    // An odd number of cache lines apart, so that the 36 points do not all fall in one set.
    const auto spread = [](int64_t bytes) { return round_up(bytes, 128) + 64; };
    input_pitch_ = spread(most_tiles_ * steps_ * 4);
    product_pitch_ = spread((most_tiles_ + DotFamily::kMaxRows) * panels_.widest() * 4);
    const int64_t run = kTilesPerRun * kWinogradOutputs * panels_.widest() * 4;
    row_terms_at_ = Workers::kTagBytes + kPoints * input_pitch_;
    weights_at_ = row_terms_at_ + (kPoints + 1) * kMostTiles * 4;
    products_at_ = weights_at_ + round_up(kWinogradSide * steps_ * panels_.widest() * 4, 64);
    sums_at_ = products_at_ + kPoints * product_pitch_;
    spare_at_ = sums_at_ + kWinogradOutputs * run;
    scratch_bytes_ = spare_at_ + run * finisher_.spare_floats();
  }

  void transform_input(const View& in, int64_t first, int64_t count, std::byte* scratch) const {
    std::array<const std::byte*, kPoints> pixels{};
    const int64_t height = in_[1];
    const int64_t width = in_[2];
    for (int64_t tile = first; tile < first + count; ++tile) {
      const int64_t image = tile / across_ / down_;
      const int64_t top = tile / across_ % down_ * kWinogradOutputs - sweeps_[0].pad_before;
      const int64_t left = tile % across_ * kWinogradOutputs - sweeps_[1].pad_before;
      auto* pixel = pixels.begin();
      for (int64_t y = top; y < top + kWinogradSide; ++y) {
        for (int64_t x = left; x < left + kWinogradSide; ++x) {
          *pixel++ = y >= 0 && y < height && x >= 0 && x < width ? in.row((image * height + y) * width + x)
                                                                 : padding_.data();
        }
      }
      kernels_.winograd_input(
          {pixels.data(), in_[3], scratch + Workers::kTagBytes + (tile - first) * steps_ * 4, input_pitch_});
    }
    const Rows rows = rows_of(count, scratch);
    for (int64_t point = 0; is_paired() && point < kPoints; ++point) {
      const int64_t offset = point * input_pitch_;
      kernels_.paired_dot.row_terms({rows.data(), &offset, 1, steps_}, count, row_terms(point, scratch));
    }
  }

  void multiply(const Panel& panel, int64_t count, std::byte* scratch) const {
    Rows rows = rows_of(count, scratch);
    std::byte* weights = scratch + weights_at_;
    for (int point = 0; point < kPoints; ++point) {
      const int x = point % kWinogradSide;
      if (x == 0)
        kernels_.winograd_weights({taps_of(panel), filters_of(panel), point / kWinogradSide, weights});
      const int64_t offset = point * input_pitch_;
      DotTile tile = {nullptr,
                      &offset,
                      1,
                      steps_,
                      weights + x * filters_of(panel) * 2,
                      scratch + products_at_ + point * product_pitch_};
      if (is_paired()) {
        tile.row_terms = row_terms(point, scratch);
        tile.column_terms = &column_terms_[terms_index(panel, point)];
      }
      multiply_rows(family_, panel, tile, rows.data(), count);
    }
  }

  void finish(const Frame& frame, const Panel& panel, int64_t first, int64_t count,
              std::byte* scratch) const {
    const int64_t pixel_bytes = panel.width * 4;
    const int64_t line_bytes = kTilesPerRun * kWinogradOutputs * pixel_bytes;
    for (int64_t done = 0, run = 0; done < count; done += run) {
      const int64_t tile = first + done;
      run = std::min({kTilesPerRun, count - done, across_ - tile % across_});
      for (int64_t i = 0; i < run; ++i) {
        kernels_.winograd_output({scratch + products_at_ + (done + i) * pixel_bytes, product_pitch_,
                                  panel.vectors, scratch + sums_at_ + i * kWinogradOutputs * pixel_bytes,
                                  line_bytes});
      }
      const int64_t top = tile / across_ % down_ * kWinogradOutputs;
      const int64_t left = tile % across_ * kWinogradOutputs;
      for (int64_t y = top; y < std::min(top + kWinogradOutputs, out_[1]); ++y) {
        const Source sums = {scratch + sums_at_ + (y - top) * line_bytes,
                             pixel_bytes,
                             Format::int32,
                             &offsets_[panel.first],
                             &scales_[panel.first],
                             &biases_[panel.first]};
        finisher_.finish(frame, sums, (tile / across_ / down_ * out_[1] + y) * out_[2] + left,
                         std::min(run * kWinogradOutputs, out_[2] - left), panel.first, panel.channels,
                         reinterpret_cast<float*>(scratch + spare_at_));
      }
    }
  }

  const Kernels& kernels_;
  const DotFamily& family_;
  Sweeps sweeps_;
  Shape in_;
  Shape out_;
  Finisher finisher_;
  PanelSplit panels_;
  int64_t steps_;
  int64_t across_, down_;              // tiles
  Buffer weights_;                     // [panel][tap][step][channel][2], each a byte with 128 added
  std::vector<int32_t> column_terms_;  // [panel][point][channel]
  std::vector<std::byte> padding_;
  std::vector<int32_t> offsets_;
  std::vector<float> scales_;
  std::vector<float> biases_;
  int64_t kernel_rows_ = 0, most_tiles_ = 0;
  int64_t input_pitch_ = 0, product_pitch_ = 0;  // from point to point
  int64_t row_terms_at_ = 0, weights_at_ = 0, products_at_ = 0, sums_at_ = 0, spare_at_ = 0,
          scratch_bytes_ = 0;
};

// By a count of vector instructions.
bool winograd_pays(const Kernels& kernels, const Shape& in, const Shape& out) {
  constexpr int64_t kInputTransform = 150;
  constexpr int64_t kOutputTransform = 170;
  constexpr int64_t kWeightTransform = 90;
  const int64_t bytes_per_lane = 4 / packed_element_bytes(kernels.byte_dot.packing);
  const int64_t lanes = kernels.short_dot.lanes;
  const int64_t tiles = out[0] * ceil_div(out[1], kWinogradOutputs) * ceil_div(out[2], kWinogradOutputs);
  const int64_t vectors = ceil_div(out[3], lanes);
  const int64_t transformed =
      tiles * (vectors * (kPoints * ceil_div(in[3], 2) + kOutputTransform) +
               ceil_div(in[3], 2 * lanes) * kInputTransform) +
      ceil_div(tiles, kMostTiles / 2) * vectors * ceil_div(in[3], 2) * kWeightTransform;
  const int64_t direct = out.rows() * vectors * 9 * in[3] / bytes_per_lane;
  return in[3] >= 2 * lanes && 10 * transformed < 9 * direct;
}

}  // namespace

std::optional<Step> make_winograd_step(const Conv& op, const Setup& setup) {
  const Type& in = setup.input(kData);
  const Tensor* weights = setup.constant(kWeights);
  const auto is_plain = [](const Sweep& sweep) { return sweep.stride == 1 && sweep.dilation == 1; };
  // The step is laid out for these shapes, and an output's type may be wider than what the layer gives.
  const bool is_sized = in.shape.is_fixed() && setup.output().shape.is_fixed();
  const bool applies = setup.kernels.winograd_input != nullptr && weights != nullptr &&
                       setup.constant(kBias) != nullptr && weights->dtype() == DType::int8 &&
                       in.dtype == DType::uint8 && is_sized && weights->shape().slice(2, 4) == Shape{3, 3} &&
                       op.groups == 1 && std::ranges::all_of(op.sweeps, is_plain);
  if (!applies || !winograd_pays(setup.kernels, in.shape, setup.output().shape) ||
      greatest_mass(View::of(*weights)) > kMostWeightMass)
    return std::nullopt;
  return [layer = std::make_shared<const WinogradLayer>(op, setup)](Frame& frame) { (*layer)(frame); };
}

}  // namespace headrace
