#include "quant/clipping.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace headrace {
namespace {

// Calls `see(index, elements)` for each of the values in each sample.
void scan_values(const Graph& graph, std::span<const ValueId> values, const Samples& samples,
                 const Workshop& shop, FunctionRef<void(size_t, std::span<const float>)> see) {
  if (values.empty()) return;
  SampleRunner runner(assemble(graph, {}, values), shop.pool);
  map_in_order(
      shop, "measuring ranges", samples.count,
      [&](int64_t sample, int thread) { return runner.run(thread, samples.load(sample)); },
      [&](const std::vector<Tensor>& tensors) {
        for (size_t index = 0; index < values.size(); ++index) see(index, tensors[index].values<float>());
      });
}

// Counts floats by their leading bits, so it needs no range beforehand.
class FloatHistogram {
 public:
  void add(std::span<const float> values) {
    for (const float value : values) {
      if (std::isfinite(value)) ++counts_[rank_of(value) >> kDroppedBits];
    }
  }

  // Both round outwards.
  Interval between(ValueRange percentiles) const {
    const auto total = static_cast<double>(std::accumulate(counts_.begin(), counts_.end(), int64_t{0}));
    if (total == 0) return {};
    const auto bins_within = [&](auto bin, double percent) {
      const double outside = std::min(total * percent / 100, total - 1);
      uint32_t bins = 0;
      for (int64_t passed = *bin; static_cast<double>(passed) <= outside; passed += *++bin) ++bins;
      return bins << kDroppedBits;
    };
    return {std::min(0.0F, value_of(bins_within(counts_.begin(), percentiles.low))),
            std::max(0.0F, value_of(~bins_within(counts_.rbegin(), 100.0 - percentiles.high)))};
  }

 private:
  static constexpr uint32_t kDroppedBits = 16;
  static constexpr uint32_t kSign = 1U << 31U;

  // Unsigned numbers in the order of the floats.
  static uint32_t rank_of(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  }
  static float value_of(uint32_t rank) {
    return std::bit_cast<float>((rank & kSign) != 0 ? rank ^ kSign : ~rank);
  }

  std::vector<int64_t> counts_ = std::vector<int64_t>(size_t{1} << (32 - kDroppedBits));
};

std::string percent_text(int64_t part, int64_t whole) {
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return percent < 0.01 ? "under 0.01%" : cat(std::round(percent * 100) / 100, "%");
}

}  // namespace

std::map<ValueId, Interval> measure_percentiles(const Graph& graph,
                                                const std::map<ValueId, ValueRange>& percentiles,
                                                const Samples& samples, const Workshop& shop) {
  std::vector<ValueId> values;
  for (const auto& [value, ends] : percentiles) values.push_back(value);
  std::vector<FloatHistogram> histograms(values.size());
  scan_values(graph, values, samples, shop,
              [&](size_t index, std::span<const float> elements) { histograms[index].add(elements); });
  std::map<ValueId, Interval> ranges;
  for (size_t index = 0; index < values.size(); ++index)
    ranges[values[index]] = histograms[index].between(percentiles.at(values[index]));
  return ranges;
}

void report_clipping(const Graph& graph, std::span<const ForcedRange> ranges, const Samples& samples,
                     const Workshop& shop) {
  struct Tally {
    int64_t all = 0;
    int64_t clipped = 0;
    Interval seen;
  };
  std::vector<ValueId> values;
  for (const ForcedRange& range : ranges) values.push_back(range.value);
  std::vector<Tally> tallies(ranges.size());
  scan_values(graph, values, samples, shop, [&](size_t index, std::span<const float> elements) {
    const Interval kept = ranges[index].with_zero();
    Tally& tally = tallies[index];
    tally.all += std::ssize(elements);
    for (const float element : elements) {
      tally.clipped += element < kept.lowest || element > kept.highest ? 1 : 0;
      tally.seen.include({element, element});
    }
  });
  for (size_t index = 0; index < ranges.size(); ++index) {
    const ForcedRange& range = ranges[index];
    const auto& [all, clipped, seen] = tallies[index];
    const bool is_widened = range.asked.low > 0 || range.asked.high < 0;
    const std::string subject = cat(
        "the range ", range.with_zero().lowest, "..", range.with_zero().highest, " forced on ", range.subject,
        is_widened ? cat(", widened from ", range.asked.low, "..", range.asked.high, " to include zero,")
                   : "");
    if (clipped == 0) {
      shop.reporter.note("forced-range", cat(subject, " clips none of the calibration values"));
    } else {
      shop.reporter.warn("forced-range",
                         cat(subject, " clips ", percent_text(clipped, all), " of the calibration values"),
                         cat("they lie within ", seen.lowest, "..", seen.highest,
                             "; headrace needs no forced range, and chooses one if it is left out"));
    }
  }
}

}  // namespace headrace
