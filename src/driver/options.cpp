#include "driver/options.h"

#include <algorithm>
#include <cmath>

#include "allocate/options.h"
#include "base/file.h"
#include "base/text_file.h"
#include "driver/check_directives.h"

namespace headrace {

void check_options(const Options& options) {
  if (options.name && options.name->empty())
    throw Error("usage", "--net-name is empty", "give a name, or leave it out for the file's");
  if (options.directives) check_directives(*options.directives);
  expect_within("--opt-level", options.opt_level, 0, 4);
  expect_within("--compression-level", options.compression_level, 0, 5);
  expect_within("--calib-size", options.calibration.size, 1, 1 << 30);
  expect_within("--context-length", options.language.context_length, 2, 1 << 24);
  expect_within("--lora-rank", options.language.lora_rank, 0, 1 << 12);
  if (const int bits = options.language.weight_bits.value_or(4); bits != 4 && bits != 8)
    throw Error("usage", cat("--weight-bits is ", bits, ", but must be 4 or 8"));
  expect_within("--batch", options.mapping.batch, 1, 1 << 16);
  expect_within("--link-lanes", options.mapping.link_lanes, 1, 32);
  expect_within("--effort", options.mapping.effort, 0, AllocateOptions::kMostEffort);
  expect_within("--max-contexts", options.mapping.max_contexts, 1, 1 << 30);
  if (const auto fps = options.mapping.fps; fps && !(std::isfinite(*fps) && *fps > 0))
    throw Error("usage", "--fps must be a positive number");
  if (const auto cap = options.mapping.max_utilization; cap && !(*cap > 0 && *cap <= 1))
    throw Error("usage", cat("--max-utilization is ", *cap, ", but must be above 0 and at most 1"),
                "it is a share: 0.6 for 60%");
  expect_within("--threads", std::optional(options.threads), 0, 1024);
  if (options.min_snr && !std::isfinite(*options.min_snr))
    throw Error("usage", "--min-snr must be a number of decibels");
  if (!std::ranges::all_of(options.image.mean, [](float mean) { return std::isfinite(mean); }))
    throw Error("usage", "--mean must be finite numbers");
  if (!std::ranges::all_of(options.image.std, [](float std) { return std::isnormal(std) && std > 0; }))
    throw Error("usage", "--std must be positive numbers");
  for (const auto& [name, sizes] : options.parse.input_shapes) {
    if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }))
      throw Error("usage", cat("--input-shape has a negative size: ", join(sizes, ",")),
                  "headrace needs every size, even that of the batch");
  }
}

size_t choice_index(std::string_view flag, std::string name, std::string_view choices) {
  std::string shown(choices);
  std::ranges::replace(shown, '_', '-');
  const std::string given = name;
  std::ranges::replace(name, '-', '_');
  for (int64_t index = 0; index <= std::ranges::count(choices, ','); ++index) {
    if (list_item(choices, index) == name) return index;
  }
  throw Error("usage", cat(flag, " cannot be ", ticked(given)), cat("the choices are ", shown));
}

std::string utf8_text(const Bytes& file) { return as_utf8(file.text()); }

std::vector<std::string> text_lines(const Bytes& file) {
  const std::string text = utf8_text(file);
  std::vector<std::string> lines;
  for (size_t begin = 0; (begin = text.find_first_not_of(" \t\r\n", begin)) != std::string::npos;) {
    const size_t end = std::min(text.find_first_of("\r\n", begin), text.size());
    lines.push_back(text.substr(begin, text.find_last_not_of(" \t", end - 1) + 1 - begin));
    begin = end;
  }
  return lines;
}

std::vector<std::string> read_labels(const std::string& path) {
  std::vector<std::string> labels = text_lines(read_file(path));
  for (std::string& label : labels) label.erase(0, label.rfind('\t') + 1);
  if (labels.empty())
    throw Error("labels", cat(ticked(path), " has no class names"),
                "write one name a line, in the order of the classes");
  return labels;
}

}  // namespace headrace
