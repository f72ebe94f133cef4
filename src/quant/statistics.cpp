#include "quant/statistics.h"

#include <algorithm>
#include <cmath>

namespace headrace {
namespace {

// One sample's figures, with an array for each so that the loop over channels vectorises.
class SampleSummary {
 public:
  SampleSummary() = default;

  explicit SampleSummary(const View& view) : rows_(view.shape.rows()), channels_(view.shape.channels()) {
    add<float>(view);
    const auto is_finite = [](double total) { return std::isfinite(total); };
    if (!std::ranges::all_of(squares_, is_finite)) add<double>(finite_copy(view));
  }

  void merge_into(std::vector<ChannelStatistics>& channels) const {
    channels.resize(channels_);
    for (int64_t c = 0; c < channels_; ++c) {
      ChannelStatistics& channel = channels[c];
      channel.peaks.add(highest_[c]);
      channel.troughs.add(-lowest_[c]);
      channel.count += static_cast<double>(rows_);
      channel.nonzero += nonzero_[c];
      channel.sum += sum_[c];
      channel.squares += squares_[c];
    }
  }

 private:
  View finite_copy(const View& view) {
    copy_ = view.to_tensor().to_vector<float>();
    std::ranges::replace_if(copy_, [](float value) { return !std::isfinite(value); }, 0.0F);
    return View::dense(DType::float32, view.shape, copy_.data());
  }

  template <class Sum>
  static void add_row(const float* __restrict row, int64_t channels, float* __restrict lowest,
                      float* __restrict highest, Sum* __restrict sums) {
    for (int64_t c = 0; c < channels; ++c) {
      lowest[c] = row[c] < lowest[c] ? row[c] : lowest[c];
      highest[c] = row[c] > highest[c] ? row[c] : highest[c];
      sums[c] += row[c];
      sums[channels + c] += Sum{row[c]} * row[c];
      sums[2 * channels + c] += row[c] != 0 ? Sum{1} : Sum{0};
    }
  }

  template <class Sum>
  void add(const View& view) {
    constexpr int64_t kRowsPerPartialSum = 256;
    lowest_.assign(channels_, INFINITY);
    highest_.assign(channels_, -INFINITY);
    for (auto* totals : {&sum_, &squares_, &nonzero_}) totals->assign(channels_, 0);
    std::vector<Sum> partial(3 * channels_);
    for (int64_t first = 0; first < rows_; first += kRowsPerPartialSum) {
      std::ranges::fill(partial, 0);
      for (int64_t row = first; row < std::min(first + kRowsPerPartialSum, rows_); ++row) {
        add_row(reinterpret_cast<const float*>(view.row(row)), channels_, lowest_.data(), highest_.data(),
                partial.data());
      }
      for (int64_t c = 0; c < channels_; ++c) {
        sum_[c] += partial[c];
        squares_[c] += partial[channels_ + c];
        nonzero_[c] += partial[2 * channels_ + c];
      }
    }
  }

  int64_t rows_ = 0;
  int64_t channels_ = 0;
  std::vector<float> lowest_, highest_, copy_;
  std::vector<double> sum_, squares_, nonzero_;
};

}  // namespace

void Extremes::add(float value) {
  if (count_ == kKept && value <= values_.back()) return;
  int at = count_ < kKept ? count_++ : kKept - 1;
  for (; at > 0 && values_[at - 1] < value; --at) values_[at] = values_[at - 1];
  values_[at] = value;
}

void ChannelStatistics::merge(const ChannelStatistics& other) {
  for (const float value : other.peaks.values()) peaks.add(value);
  for (const float value : other.troughs.values()) troughs.add(value);
  count += other.count;
  nonzero += other.nonzero;
  sum += other.sum;
  squares += other.squares;
}

Statistics gather_statistics(const Graph& graph, std::span<const ValueId> values, const Samples& samples,
                             const Workshop& shop, std::string_view task) {
  IdMap<ValueId, std::optional<size_t>> slots(graph);
  for (size_t slot = 0; slot < values.size(); ++slot) slots[values[slot]] = slot;
  const std::vector<const Node*> nodes = graph.nodes();
  SampleRunner runner(graph, shop.pool);

  const auto observe = [&](int64_t sample, int thread) {
    std::vector<SampleSummary> summaries(values.size());
    const auto see = [&](ValueId value, const View& view) {
      if (slots[value]) summaries[*slots[value]] = SampleSummary(view);
    };
    const std::vector<Tensor> inputs = samples.load(sample);
    runner.session(thread).run(inputs, [&](int layer, const Frame& frame) {
      for (int index = 0; index < std::ssize(nodes[layer]->outputs); ++index)
        see(nodes[layer]->outputs[index], frame.output(index));
    });
    for (size_t index = 0; index < inputs.size(); ++index)
      see(graph.inputs()[index].value, View::of(inputs[index]));
    for (const ValueId value : values) {
      if (const Tensor* constant = graph.constant(value))
        see(value, View::of(constant->cast(DType::float32)));
    }
    return summaries;
  };
  Statistics statistics;
  map_in_order(shop, task, samples.count, observe, [&](const std::vector<SampleSummary>& summaries) {
    for (size_t slot = 0; slot < values.size(); ++slot) summaries[slot].merge_into(statistics[values[slot]]);
  });
  return statistics;
}

}  // namespace headrace
