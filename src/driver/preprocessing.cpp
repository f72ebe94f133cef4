#include "driver/preprocessing.h"

#include <algorithm>

#include "driver/edits/input_steps.h"

namespace headrace {
namespace {

Preprocessing preset_of(ImagePreset preset) {
  switch (preset) {
    case ImagePreset::ultralytics: return {ResizeMode::letterbox, false, {0}, {255}};
    case ImagePreset::imagenet:
      return {ResizeMode::crop, false, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}};
    case ImagePreset::raw: break;
  }
  return {ResizeMode::stretch, false, {0}, {1}};
}

void fit_channels(std::vector<float>& values, std::string_view flag, int64_t channels) {
  if (values.size() == 1) values.resize(channels, values[0]);
  if (std::ssize(values) != channels) {
    throw Error("preprocess",
                cat("the normalization has ", values.size(), " values for ", flag, ", but the model takes ",
                    count_of(channels, "channel")),
                cat("give ", flag, " one value, or one for each channel"));
  }
}

void warn_of_unit_scale(const ImageOptions& options, Reporter& reporter) {
  const auto is_fraction = [](float value) { return value > 0 && value < 1; };
  if (!std::ranges::any_of(options.mean, is_fraction) && !std::ranges::any_of(options.std, is_fraction))
    return;
  const auto in_pixels = [](std::string_view flag, std::vector<float> values) {
    for (float& value : values) value *= 255;
    return values.empty() ? "" : cat(" ", flag, " ", join(values, ","));
  };
  reporter.warn("normalization-units",
                "--mean and --std are in 0..255 pixel units, but these look like fractions of 1",
                cat("you probably want", in_pixels("--mean", options.mean), in_pixels("--std", options.std)));
}

std::string channel_values(const std::vector<float>& values) {
  return std::ranges::count(values, values[0]) == std::ssize(values) ? cat(values[0])
                                                                     : cat("(", join(values), ")");
}

}  // namespace

std::optional<bool> has_image_channels_last(const Shape& shape) {
  if (shape.rank() != 4 || !shape.is_fixed() || shape.elements() == 0) return std::nullopt;
  for (const int64_t channels : {3, 1}) {
    if (shape[1] == channels || shape[3] == channels) return shape[1] != channels;
  }
  return std::nullopt;
}

bool sets_normalization(const ImageOptions& options) {
  return options.preset || !options.mean.empty() || !options.std.empty();
}

std::optional<Preprocessing> preprocessing_in_metadata(const std::map<std::string, std::string>& metadata) {
  const auto entry = [&](const std::string& key) { return metadata.contains(key) ? metadata.at(key) : ""; };
  if (const auto preset = parse_enum<ImagePreset>(entry("preprocess"))) return preset_of(*preset);
  // YOLOv5's exporter does not sign its files, but writes these two keys.
  if (entry("author") != "Ultralytics" && !(metadata.contains("stride") && metadata.contains("names")))
    return std::nullopt;
  Preprocessing preprocessing = preset_of(ImagePreset::ultralytics);
  if (entry("task") == "classify") preprocessing.resize_mode = ResizeMode::crop;
  return preprocessing;
}

std::optional<Preprocessing> choose_preprocessing(const ImageOptions& options,
                                                  const std::optional<Preprocessing>& known,
                                                  const Shape& input, Reporter& reporter) {
  const std::optional<bool> channels_last = has_image_channels_last(input);
  if (options == ImageOptions{} && !(known && channels_last)) return std::nullopt;
  if (!channels_last) {
    throw Error(
        "preprocess",
        cat("image settings were given, but the model's first input is ", input, ", which is no image"),
        "leave them out, and give arrays in the model's own units");
  }
  Preprocessing chosen =
      options.preset ? preset_of(*options.preset) : known.value_or(preset_of(ImagePreset::raw));
  if (options.preset && options.bgr) {
    std::ranges::reverse(chosen.mean);
    std::ranges::reverse(chosen.std);
  }
  if (!options.mean.empty()) chosen.mean = options.mean;
  if (!options.std.empty()) chosen.std = options.std;
  chosen.bgr = chosen.bgr || options.bgr;
  chosen.resize_mode = options.resize_mode.value_or(chosen.resize_mode);
  chosen.channels_last = *channels_last;
  fit_channels(chosen.mean, "--mean", input[*channels_last ? 3 : 1]);
  fit_channels(chosen.std, "--std", input[*channels_last ? 3 : 1]);
  warn_of_unit_scale(options, reporter);
  if (!known && !sets_normalization(options)) {
    reporter.warn("preprocess-assumed", "no normalization is set, so the model gets pixels as 0..255",
                  "say so with --preprocess raw; or pass another --preprocess, or --mean and --std");
  }
  return chosen;
}

std::optional<Preprocessing> choose_preprocessing(const ImageOptions& options,
                                                  std::optional<Preprocessing> known, const Shape& input,
                                                  std::span<const InputEdit> steps, Reporter& reporter) {
  if (const auto raw = std::ranges::find_if(steps, takes_raw_frames, &InputEdit::step); raw != steps.end()) {
    if (options == ImageOptions{.resize_mode = options.resize_mode}) return std::nullopt;
    throw Error(
        "preprocess",
        cat("image settings were given, but the input step ", raw->step, " takes a camera's raw frames"),
        cat("leave them out, and give arrays of ", input));
  }
  if (known && std::ranges::count(steps, InputStep::swap_red_blue, &InputEdit::step) % 2 == 1) {
    known->bgr = !known->bgr;
    std::ranges::reverse(known->mean);
    std::ranges::reverse(known->std);
  }
  if (std::ranges::count(steps, InputStep::normalize, &InputEdit::step) == 0)
    return choose_preprocessing(options, known, input, reporter);

  std::optional<Preprocessing> chosen =
      choose_preprocessing(options, known.value_or(preset_of(ImagePreset::raw)), input, reporter);
  if (!chosen) return chosen;
  const Preprocessing asked = *chosen;
  std::ranges::fill(chosen->mean, 0.0F);
  std::ranges::fill(chosen->std, 1.0F);
  if (sets_normalization(options) && asked != *chosen) {
    reporter.warn(
        "normalized-once",
        "the model is edited to normalize its input, so the image settings' normalization is not used",
        "leave out one of them; --resize-mode sets how images are fitted");
  }
  return chosen;
}

Error preprocessing_needed(const std::string& input_name, const Shape& input) {
  if (!has_image_channels_last(input)) {
    return {"preprocess", cat("input ", ticked(input_name), " is ", input, ", so the model takes no images"),
            "give an .npy or .npz file instead"};
  }
  return Error({Severity::error,
                "preprocess-needed",
                "the model does not say how its images are scaled, and a wrong guess would ruin it",
                {cat("input ", ticked(input_name), " is ", input)},
                "pass --preprocess ultralytics (0..1), imagenet or raw (0..255); or --mean and --std, with "
                "--bgr and --resize-mode"});
}

std::string to_string(const Preprocessing& preprocessing) {
  const std::string mean = channel_values(preprocessing.mean);
  const std::string deviation = channel_values(preprocessing.std);
  std::string formula = mean == "0" ? "pixel" : cat("pixel - ", mean);
  if (deviation != "1") formula = cat(mean == "0" ? formula : cat("(", formula, ")"), " / ", deviation);
  std::string mode(to_string(preprocessing.resize_mode));
  std::ranges::replace(mode, '_', '-');
  return cat(preprocessing.mean.size() == 1 ? "grey"
             : preprocessing.bgr            ? "BGR"
                                            : "RGB",
             ", ", mode, ", ", formula == "pixel" ? "pixels as 0..255" : formula);
}

}  // namespace headrace
