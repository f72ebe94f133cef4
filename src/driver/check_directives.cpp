#include "driver/check_directives.h"

#include <algorithm>
#include <cmath>

#include "allocate/options.h"

namespace headrace {
namespace {

void check_edits(const ModelEdits& edits) {
  for (const InputEdit& edit : edits.inputs) {
    for (const int64_t size : edit.size) {
      if (edit.step == InputStep::resize)
        expect_within("a size to resize from", std::optional(size), 1, 16384);
    }
    if (edit.step == InputStep::normalize &&
        (edit.mean.empty() || edit.std.empty() ||
         !std::ranges::all_of(edit.mean, [](float mean) { return std::isfinite(mean); }) ||
         !std::ranges::all_of(edit.std, [](float deviation) { return std::isnormal(deviation); })))
      throw Error("usage", "a normalization needs finite means, and finite deviations that are not zero");
  }
  if (!edits.detector) return;
  if (!Postprocessing{.head = edits.detector->head}.detects())
    throw Error("usage", cat(edits.detector->head, " is no family of detectors"));
  expect_within("the class count", edits.detector->classes, 1, 100000);
  expect_within("the score threshold", edits.detector->score_threshold, 0, 1);
  expect_within("the IoU threshold", edits.detector->iou_threshold, 0, 1);
  expect_within("the number of boxes for a class", edits.detector->max_per_class, 1, 100000);
}

void check_layer_quantization(const LayerQuantization& entry) {
  const auto expect_bits = [&](std::string_view what, std::optional<int> bits, std::vector<int> choices) {
    if (bits && std::ranges::count(choices, *bits) == 0)
      throw Error("usage", cat(ticked(entry.layer), " cannot have ", what, " of ", *bits, " bits"),
                  cat("the choices are ", join(choices)));
  };
  expect_bits("inputs", entry.input_bits, {8, 16});
  expect_bits("weights", entry.weight_bits, {4, 8, 16});
  expect_bits("an output", entry.output_bits, {8, 16});

  const auto expect_range = [&](const std::optional<ValueRange>& range) {
    if (range && !(range->low < range->high && std::isfinite(range->high - range->low)))
      throw Error("usage", cat(ticked(entry.layer), " cannot have the range ", range->low, "..", range->high),
                  "give two finite numbers, the lower first");
  };
  for (const InputRange& input : entry.input_ranges) expect_range(input.range);
  for (const auto& range : {entry.output_range, entry.output_percentiles, entry.weight_range})
    expect_range(range);
  if (const std::optional<ValueRange>& percentiles = entry.output_percentiles) {
    for (const float end : {percentiles->low, percentiles->high})
      expect_within("a percentile", std::optional(end), 0, 100);
  }
}

void check_mapping_settings(const MappingSettings& mapping) {
  expect_within("the mapper's effort", mapping.effort, 0, AllocateOptions::kMostEffort);
  expect_within("the batch", mapping.batch, 1, 65536);
  expect_within("the frame rate", mapping.fps, 0, 1e9);
  expect_within("the number of contexts", mapping.max_contexts, 1, 100000);
  for (const auto& cap : {mapping.max_controllers, mapping.max_subclusters, mapping.max_banks})
    expect_within("a utilisation cap", cap, 0, 1);
}

}  // namespace

void check_directives(const Directives& directives) {
  check_edits(directives.edits);
  const QuantizationSettings& quantization = directives.quantization;
  expect_within("the optimization level", quantization.opt_level, 0, 4);
  expect_within("the number of calibration samples", quantization.calibration_size, 1, 1'000'000'000);
  expect_within("the share of weights in 4 bits", quantization.four_bit_share, 0, 1);
  std::ranges::for_each(quantization.layers, check_layer_quantization);
  check_mapping_settings(directives.mapping);
}

}  // namespace headrace
