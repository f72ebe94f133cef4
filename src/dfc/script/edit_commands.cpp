// The commands that change a model's inputs and outputs.
#include <algorithm>
#include <array>
#include <cmath>

#include "dfc/script/commands.h"

namespace headrace {
namespace {

struct ColourConversion {
  std::string_view name;
  InputStep step;
  bool goes_on_to_rgb = false;
};

constexpr std::array<ColourConversion, 13> kColourConversions = {{
    {"bgr_to_rgb", InputStep::swap_red_blue},
    {"rgb_to_bgr", InputStep::swap_red_blue},
    {"yuv_to_rgb", InputStep::yuv_to_rgb},
    {"tf_rgbx_to_hailo_rgb", InputStep::rgbx_to_rgb},
    {"rgbx_to_rgb", InputStep::rgbx_to_rgb},
    {"yuy2_to_hailo_yuv", InputStep::yuy2_to_yuv},
    {"nv12_to_hailo_yuv", InputStep::nv12_to_yuv},
    {"nv21_to_hailo_yuv", InputStep::nv21_to_yuv},
    {"i420_to_hailo_yuv", InputStep::i420_to_yuv},
    {"yuy2_to_rgb", InputStep::yuy2_to_yuv, true},
    {"nv12_to_rgb", InputStep::nv12_to_yuv, true},
    {"nv21_to_rgb", InputStep::nv21_to_yuv, true},
    {"i420_to_rgb", InputStep::i420_to_yuv, true},
}};

// A script that was loaded twice repeats its lines, and they apply once.
template <class Edit>
void add_edit_once(std::vector<Edit>& edits, Edit edit) {
  if (std::ranges::count(edits, edit) == 0) edits.push_back(std::move(edit));
}

// With no selector that is one empty name, which stands for all.
std::vector<std::string> edited_layers(const std::optional<GivenValue>& selector,
                                       const ScriptLayers& layers) {
  if (!selector) return {""};
  std::vector<std::string> names;
  for (const ScriptLayer& layer : layers.require(*selector)) names.push_back(layer.name);
  return names;
}

bool is_same_step_of_an_input(const InputEdit& one, const InputEdit& other) {
  return one.step == other.step && (one.input.empty() || other.input.empty() || one.input == other.input);
}

// Two scripts often give one normalization different names.
bool already_does(InputEdit earlier, const InputEdit& edit) {
  if (earlier.step == InputStep::normalize) earlier.name = edit.name;
  if (earlier.input.empty()) earlier.input = edit.input;
  return earlier == edit;
}

// Each command puts its layer straight after the input, so the last line runs first. A layer that is defined
// again keeps its place.
void add_input_edit(InputEdit edit, const std::optional<GivenValue>& selector,
                    ScriptTranslation& translation) {
  std::vector<InputEdit>& edits = translation.directives.edits.inputs;
  for (const std::string& input :
       selector ? translation.layers.require_inputs(*selector) : std::vector<std::string>(1)) {
    edit.input = input;
    if (std::ranges::any_of(edits, [&](const InputEdit& earlier) { return already_does(earlier, edit); }))
      continue;
    const auto namesake = std::ranges::find_if(edits, [&](const InputEdit& earlier) {
      return !edit.name.empty() && earlier.name == edit.name && is_same_step_of_an_input(earlier, edit);
    });
    if (namesake == edits.end()) {
      edits.insert(edits.begin(), edit);
    } else {
      *namesake = edit;
    }
  }
}

// PyTorch's values for a colour image, which it has divided by 255 before.
void warn_of_fractions(const InputEdit& edit, PlacedReporter& reporter) {
  const auto is_fraction = [](float value) { return value >= 0 && value < 1; };
  if (edit.std.size() != 3 || !std::ranges::all_of(edit.std, is_fraction) ||
      !std::ranges::all_of(edit.mean, is_fraction))
    return;
  const auto in_pixels = [](std::vector<float> values) {
    for (float& value : values) value *= 255;
    return join(values);
  };
  reporter.warn("normalization-units", "these values look like fractions of 1, but images come as 0..255",
                cat("unless you give only arrays of 0..1, write normalization([", in_pixels(edit.mean),
                    "], [", in_pixels(edit.std), "])"));
}

}  // namespace

void read_normalization(ScriptCall& call, ScriptTranslation& translation) {
  const GivenValue mean = call.required("mean");
  const GivenValue deviation = call.required("std");
  const InputEdit edit = {.name = call.target(), .mean = mean.numbers(), .std = deviation.numbers()};
  for (const GivenValue& item : deviation.items()) {
    if (!std::isnormal(static_cast<float>(item.number())))
      throw item.must_be("a number to divide by", "the means come first, and then the deviations");
  }
  if (edit.mean.size() != edit.std.size() && edit.mean.size() > 1 && edit.std.size() > 1)
    throw deviation.must_be(cat(edit.mean.size(), " numbers, like `mean`"), "give one for each channel");
  const std::vector<InputEdit>& edits = translation.directives.edits.inputs;
  const size_t count_before = edits.size();
  add_input_edit(edit, call.optional("layer"), translation);
  PlacedReporter reporter(call.place(), translation.reporter);
  warn_of_fractions(edit, reporter);
  const auto follows = [&](const InputEdit& other) { return is_same_step_of_an_input(other, edits[0]); };
  if (edits.size() > count_before && std::ranges::count_if(edits, follows) > 1) {
    reporter.warn("normalized-twice", "an earlier line normalizes this input too, and both apply",
                  "remove one, or give both the same name to keep only the later");
  }
}

void read_input_conversion(ScriptCall& call, ScriptTranslation& translation) {
  const std::optional<GivenValue> input = call.optional_before("layer", "conversion_type");
  std::vector<std::string_view> names;
  for (const ColourConversion& conversion : kColourConversions) names.push_back(conversion.name);
  const std::string name = call.required("conversion_type").choice(join(names));
  const ColourConversion& conversion = *std::ranges::find(kColourConversions, name, &ColourConversion::name);
  if (conversion.goes_on_to_rgb)
    add_input_edit({.step = InputStep::yuv_to_rgb, .name = call.target(1)}, input, translation);
  add_input_edit({.step = conversion.step, .name = call.target()}, input, translation);
}

void read_resize(ScriptCall& call, ScriptTranslation& translation) {
  const std::optional<GivenValue> input = call.optional_before("layer", "resize_shapes");
  const GivenValue shape = call.required("resize_shapes");
  const std::vector<GivenValue> sizes = shape.items();
  if (sizes.size() != 2) throw shape.must_be("[height, width]");
  constexpr int64_t kLongestSide = 16384;
  add_input_edit({.step = InputStep::resize,
                  .name = call.target(),
                  .size = {sizes[0].integer(1, kLongestSide), sizes[1].integer(1, kLongestSide)}},
                 input, translation);
}

void read_output_activation(ScriptCall& call, ScriptTranslation& translation) {
  const std::optional<GivenValue> selector = call.optional_before("layer", "activation");
  const auto activation = call.required("activation").choice<OutputActivation>();
  std::vector<ActivationEdit>& edits = translation.directives.edits.activations;
  for (const std::string& layer : edited_layers(selector, translation.layers)) {
    std::erase_if(edits, [&](const ActivationEdit& earlier) { return earlier.layer == layer; });
    edits.push_back({layer, activation});
  }
}

void read_logits_layer(ScriptCall& call, ScriptTranslation& translation) {
  const std::optional<GivenValue> selector = call.optional_before("layer", "activation");
  LogitsEdit edit = {.function = call.required("activation").choice<LogitsFunction>(), .name = call.target()};
  if (const auto axis = call.optional("axis")) edit.axis = static_cast<int>(axis->integer(-4, 3));
  if (const auto engine = call.optional("engine");
      engine && engine->choice("cpu, nn_core, auto") == "nn_core")
    translation.approximate(engine->place(), "the logits layer runs on the host, whatever its engine");
  for (const std::string& layer : edited_layers(selector, translation.layers)) {
    edit.layer = layer;
    add_edit_once(translation.directives.edits.logits, edit);
  }
}

}  // namespace headrace
