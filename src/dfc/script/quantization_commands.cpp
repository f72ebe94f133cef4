// The commands that steer quantization.
#include <fmt/format.h>

#include <algorithm>

#include "dfc/script/commands.h"

namespace headrace {
namespace {

// The vendor's compiler does not compress smaller models unless it is given a ratio.
constexpr int64_t kFewestParametersToCompress = 20'000'000;
constexpr int kNoOptimization = -100;
// headrace's levels that stand in for the two trainings.
constexpr int kFinetuneLevel = 2;
constexpr int kAdaroundLevel = 3;

// "a16_w8_a16" has the bits of the input, the weights and the output.
void read_precision_mode(const GivenValue& given, LayerQuantization& settings) {
  const std::string mode = given.choice(
      "a8_w8, a8_w4, a16_w16, a16_w8, a16_w4, a8_w8_a8, a8_w8_a16, a8_w4_a8, a8_w4_a16, a16_w16_a8, "
      "a16_w16_a16, a16_w8_a8, a16_w8_a16, a16_w4_a8, a16_w4_a16");
  settings.input_bits = std::stoi(mode.substr(1));
  settings.weight_bits = std::stoi(mode.substr(mode.find('w') + 1));
  // An 8-bit layer that says nothing of its output may still feed a wide one.
  if (const size_t last = mode.rfind('a'); last > 0 || settings.input_bits == 16)
    settings.output_bits = std::stoi(mode.substr(last + 1));
}

std::vector<ValueRange> ranges_in(const GivenValue& given) {
  const std::vector<float> ends = given.numbers();
  std::vector<ValueRange> ranges;
  for (size_t at = 0; at < ends.size(); at += 2) {
    if (at + 1 == ends.size() || ends[at] >= ends[at + 1])
      throw given.must_be("[low, high], with low below high");
    ranges.push_back({ends[at], ends[at + 1]});
  }
  return ranges;
}

ValueRange range_in(const GivenValue& given) {
  const std::vector<ValueRange> ranges = ranges_in(given);
  if (ranges.size() > 1) throw given.must_be("[low, high]");
  return ranges[0];
}

// Several ranges may come in one list, with a list of their inputs.
std::vector<InputRange> forced_input_ranges(const ScriptCall& call) {
  const std::optional<GivenValue> given = call.keyword("force_range_in");
  const std::optional<GivenValue> index = call.keyword("force_range_index");
  if (!given && index) throw call.missing("force_range_in");
  if (!given) return {};
  std::vector<InputRange> forced;
  for (const ValueRange& range : ranges_in(*given))
    forced.push_back({static_cast<int>(forced.size()), range});
  if (!index) return forced;
  const std::vector<GivenValue> inputs = index->items();
  if (inputs.size() != forced.size())
    throw index->must_be(cat(count_of(std::ssize(forced), "number"), ", one for each range"));
  for (size_t at = 0; at < inputs.size(); ++at)
    forced[at].input = static_cast<int>(inputs[at].integer(0, 255));
  return forced;
}

void quantize_layers(const GivenValue& selector, const LayerQuantization& settings,
                     ScriptTranslation& translation) {
  const std::vector<ScriptLayer> layers = translation.layers.select(selector, translation.reporter);
  std::vector<LayerQuantization>& entries = translation.directives.quantization.layers;
  for (const ScriptLayer& layer : layers) {
    LayerQuantization entry = settings;
    if (layer.role != ScriptLayer::Role::layer) {
      // An input or output layer is only a tensor, so it has no weights, and its input is its output.
      entry = {.output_bits = settings.output_bits,
               .output_range =
                   settings.input_ranges.empty() ? settings.output_range : settings.input_ranges[0].range,
               .output_percentiles = settings.output_percentiles};
    }
    if (entry == LayerQuantization{}) continue;
    const auto is_whole = [&](const ScriptLayer& other) {
      return other.name == layer.name && !other.is_part;
    };
    if (layer.is_part && std::ranges::none_of(layers, is_whole))
      translation.approximate(selector.place(), "a setting for part of a layer applies to all of that layer");
    entry.layer = layer.name;
    std::erase(entries, entry);
    entries.push_back(std::move(entry));
  }
}

// A step is on or off for the whole model, so a policy for some layers can only ask for it.
void read_step_policy(const ScriptCall& call, std::optional<bool>& step, ScriptTranslation& translation) {
  const std::optional<GivenValue> given = call.keyword("policy");
  const std::optional<GivenValue> layers = call.keyword("layers");
  if (!given && !layers) throw call.missing("policy");
  const std::optional<bool> policy = given ? given->policy() : std::nullopt;
  if (!layers || layers->is("*")) {
    step = policy;
    return;
  }
  if (policy == true && !step) step = true;
  translation.approximate(layers->place(),
                          cat(ticked(call.title()), " is on or off for the whole model, so it is ",
                              policy == true ? "not limited to" : "not changed for", " these layers"));
}

GivenValue clipping_values(const ScriptCall& call) {
  const std::optional<GivenValue> values = call.keyword("clipping_values");
  if (!values) throw call.missing("clipping_values");
  return *values;
}

ValueRange percentiles_in(const GivenValue& given) {
  const ValueRange range = range_in(given);
  if (range.low < 0 || range.high > 100) throw given.must_be("percentiles from 0 to 100");
  return range;
}

}  // namespace

void read_quantization_param(ScriptCall& call, ScriptTranslation& translation) {
  const GivenValue layers = call.required("layers");
  LayerQuantization settings = {.input_ranges = forced_input_ranges(call)};
  if (const auto mode = call.keyword("precision_mode")) read_precision_mode(*mode, settings);
  if (const auto range = call.keyword("force_range_out")) settings.output_range = range_in(*range);
  quantize_layers(layers, settings, translation);
}

void read_flavor(ScriptCall& call, ScriptTranslation& translation) {
  if (const auto level = call.optional("optimization_level")) {
    translation.optimization_level = level->is("-100") ? kNoOptimization : level->integer(0, 4);
    if (translation.optimization_level >= kFinetuneLevel) {
      translation.approximate(level->place(),
                              cat("level ", *translation.optimization_level,
                                  " refines each layer's rounding, where the vendor's trains the model"));
    }
  }
  if (const auto level = call.optional("compression_level"))
    translation.compression_level = level->integer(0, 5);
}

void read_calibration(ScriptCall& call, ScriptTranslation& translation) {
  if (const auto size = call.keyword("calibset_size"))
    translation.directives.quantization.calibration_size = size->integer(1, 1 << 30);
}

void read_compression_params(ScriptCall& call, ScriptTranslation& translation) {
  if (const auto ratio = call.keyword("auto_4bit_weights_ratio"))
    translation.directives.quantization.four_bit_share = ratio->number(0, 1);
}

void read_globals(ScriptCall& call, ScriptTranslation& translation) {
  const std::optional<GivenValue> is_wide = call.keyword("output_16bit");
  if (!is_wide || is_wide->policy() != true) return;
  for (const std::string& output : translation.layers.outputs())
    translation.directives.quantization.layers.push_back({.layer = output, .output_bits = 16});
}

void read_equalization(ScriptCall& call, ScriptTranslation& translation) {
  read_step_policy(call, translation.directives.quantization.equalizes, translation);
}

void read_bias_correction(ScriptCall& call, ScriptTranslation& translation) {
  read_step_policy(call, translation.directives.quantization.corrects_bias, translation);
}

void read_finetune(ScriptCall& call, ScriptTranslation& translation) {
  read_step_policy(call, translation.finetunes, translation);
  if (translation.finetunes == true)
    translation.approximate(call.place(),
                            "`finetune` is done by refining each layer's rounding, with no training");
}

void read_adaround(ScriptCall& call, ScriptTranslation& translation) {
  read_step_policy(call, translation.adarounds, translation);
  if (translation.adarounds == true)
    translation.approximate(call.place(),
                            "`adaround` is done by refining each layer's rounding, with no training");
}

void read_activation_clipping(ScriptCall& call, ScriptTranslation& translation) {
  const GivenValue layers = call.required("layers");
  const std::string mode = call.required("mode").choice("percentile, percentile_force, manual, disabled");
  LayerQuantization settings;
  if (mode == "manual") {
    settings.output_range = range_in(clipping_values(call));
  } else {
    settings.output_percentiles =
        mode == "disabled" ? ValueRange{0, 100} : percentiles_in(clipping_values(call));
  }
  quantize_layers(layers, settings, translation);
}

void read_weights_clipping(ScriptCall& call, ScriptTranslation& translation) {
  const GivenValue layers = call.required("layers");
  const GivenValue mode = call.required("mode");
  LayerQuantization settings;
  if (mode.choice("manual, percentile, mmse, mmse_if4b, disabled") == "manual") {
    settings.weight_range = range_in(clipping_values(call));
  } else {
    translation.approximate(
        mode.place(), "the quantizer chooses each channel's range of weights, unless the mode is `manual`");
  }
  quantize_layers(layers, settings, translation);
}

void settle_levels(ScriptTranslation& translation, int64_t parameters) {
  QuantizationSettings& settings = translation.directives.quantization;
  std::optional<int> level = translation.optimization_level;
  if (level == kNoOptimization) {
    level = 0;
    settings.equalizes = settings.equalizes.value_or(false);
    settings.clips_ranges = false;
  }
  if ((level == kFinetuneLevel && translation.finetunes == false) ||
      (level >= kAdaroundLevel && translation.adarounds == false))
    level = 1;
  if (translation.finetunes == true) level = std::max(level.value_or(0), kFinetuneLevel);
  if (translation.adarounds == true) level = std::max(level.value_or(0), kAdaroundLevel);
  settings.opt_level = level;

  const int compression = translation.compression_level.value_or(0);
  if (compression == 0 || settings.four_bit_share) return;
  const float share = static_cast<float>(compression) / 5;
  if (parameters >= kFewestParametersToCompress) {
    settings.four_bit_share = share;
    return;
  }
  translation.reporter.note(
      "compression-dropped",
      fmt::format(
          "the script's compression_level={} is dropped, as in the vendor's compiler: the model has {:.3g}M "
          "parameters, which is below 20M",
          compression, static_cast<double>(parameters) / 1e6),
      cat("to compress it anyway, add model_optimization_config(compression_params, auto_4bit_weights_ratio=",
          share, ")"));
}

}  // namespace headrace
