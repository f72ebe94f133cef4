// The groups of flags that commands share. Only for the sources that parse arguments: CLI11 is slow to
// compile.
#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>

#include "cli/arguments.h"
#include "target/target.h"

namespace headrace {

// Numbers with commas, spaces or an x between them, in brackets or not.
template <class Number>
std::vector<Number> parse_numbers(std::string_view flag, std::string_view text) {
  constexpr std::string_view kSeparators = ",x []()";
  const auto refusal = [&] {
    return Error("usage", cat(flag, " takes ", std::is_integral_v<Number> ? "whole " : "",
                              "numbers with commas between them, not ", ticked(text)));
  };
  // No sizes are the shape of a scalar, but no other list may be empty.
  if (!std::is_integral_v<Number> && text.find_first_not_of(kSeparators) == std::string_view::npos)
    throw refusal();
  std::vector<Number> numbers;
  for (size_t at = 0; (at = text.find_first_not_of(kSeparators, at)) != std::string_view::npos;) {
    const size_t end = std::min(text.find_first_of(kSeparators, at), text.size());
    const auto [stop, fault] = std::from_chars(text.data() + at, text.data() + end, numbers.emplace_back());
    if (fault != std::errc() || stop != text.data() + end) throw refusal();
    at = end;
  }
  return numbers;
}

// Adds groups of flags to one command.
class Flags {
 public:
  Flags(CLI::App& program, Arguments& arguments, const std::string& name, Command command,
        const std::string& purpose)
      : app_(*program.add_subcommand(name, purpose)), arguments_(arguments), options_(arguments.options) {
    app_.footer("");  // or it would show its parent's example
    app_.callback([&arguments, command] { arguments.command = command; });
  }

  template <class Value>
  Flags& option(const std::string& name, Value& value, const std::string& kind, const std::string& help) {
    add(name, value, help)->type_name(kind)->group(group_);
    return *this;
  }

  // Unlike `option`, it takes an empty text.
  Flags& text(const std::string& name, std::optional<std::string>& value, const std::string& kind,
              const std::string& help) {
    app_.add_option_function<std::string>(
            name, [&value](const std::string& given) { value = given; }, help)
        ->type_name(kind)
        ->group(group_);
    return *this;
  }

  Flags& flag(const std::string& name, bool& value, const std::string& help) {
    app_.add_flag(name, value, help)->group(group_);
    return *this;
  }

  template <class Value>
  Flags& required(const std::string& name, Value& value, const std::string& help,
                  const std::string& kind = "FILE") {
    add(name, value, help)->type_name(name.starts_with('-') ? kind : "")->required();
    return *this;
  }

  Flags& example(const std::string& line) {
    app_.footer("Example:\n  " + line);
    return *this;
  }

  Flags& target() {
    return option("--target,--hw-arch", options_.target, "NAME",
                  cat(join(target_names()), " or a YAML file; hailo8 by default"));
  }

  Flags& net_name() {
    return option("--net-name", options_.name, "NAME", "The network's name; the file's by default");
  }

  Flags& script() {
    each("--script,--model-script", "FILE", "A model script (.alls); flags override what it says",
         [&scripts = options_.scripts](const std::string& path) { scripts.push_back({path}); });
    return *this;
  }

  Flags& edges() {
    group_ = "Graph";
    each("--input-shape", "NAME=1,3,640,640", "An input's sizes; repeat it for several inputs",
         [&shapes = options_.parse.input_shapes](const std::string& text) {
           const size_t equals = text.rfind('=');
           shapes[equals == std::string::npos ? "" : text.substr(0, equals)] =
               parse_numbers<int64_t>("--input-shape", text.substr(equals + 1));
         });
    node_list("--start-node-names", options_.parse.start_nodes, "NAME",
              "Start at these ONNX nodes or tensors");
    node_list("--end-node-names", options_.parse.end_nodes, "NAME",
              "End at these, instead of at the cut that headrace finds");
    return *this;
  }

  Flags& graph() {
    return edges().option("--dump-dir", options_.dump_dir, "DIR", "Write the IR there after each pass");
  }

  Flags& preprocessing() {
    group_ = "Images";
    choice("--preprocess", options_.image.preset, "How images become inputs");
    numbers("--mean", options_.image.mean, "Subtracted from pixels of 0..255, in the model's channel order");
    numbers("--std", options_.image.std, "What they are then divided by");
    flag("--bgr", options_.image.bgr, "The model takes blue first");
    choice("--resize-mode", options_.image.resize_mode, "How images are fitted");
    return *this;
  }

  Flags& images() {
    preprocessing();
    choice("--postprocess", options_.output.head, "How outputs are read, instead of by what the graph shows");
    each("--labels", "FILE", "Class names, one a line",
         [&labels = options_.output.labels](const std::string& path) { labels = read_labels(path); });
    return *this;
  }

  Flags& calibration() {
    group_ = "Quantization";
    option("--calib", options_.calibration.path, "PATH",
           "A folder of images, an .npy or .npz file, or a list of files; for a language model, a text");
    return option("--calib-size", options_.calibration.size, "N",
                  "The most samples, or windows of text, to use, spread evenly; 64 by default");
  }

  Flags& quantization(const std::string& levels = "Higher is more accurate and slower; 1 by default") {
    calibration();
    option("--opt-level", options_.opt_level, "0..4", levels);
    option("--compression-level", options_.compression_level, "0..5",
           "Put this many fifths of the weights in 4 bits");
    option("--min-snr", options_.min_snr, "DB", "Give layers 16 bits until the outputs reach this SNR");
    return *this;
  }

  Flags& language() {
    group_ = "Language models";
    LanguageOptions& language = options_.language;
    option("--context-length", language.context_length, "N",
           "The tokens that the cache holds; 2048 by default");
    option("--weight-bits", language.weight_bits, "4|8", "4 by default");
    option("--merge-lora", language.merged_lora, "DIR", "A LoRA adapter to make part of the weights");
    return option("--lora-rank", language.lora_rank, "N",
                  "The rank that the mapping has room for; 32 by default, and 0 for no adapters");
  }

  Flags& adapters() {
    each("--lora", "[NAME=]DIR", "A LoRA adapter, as PEFT saves it",
         [&adapters = arguments_.adapters](const std::string& text) {
           adapters.push_back(parse_adapter_source(text));
         });
    return *this;
  }

  Flags& sampling() {
    group_ = "Sampling";
    GenerationOptions& generation = arguments_.chat.generation;
    Sampling& how = generation.sampling;
    const auto with_default = [&](const std::string& name, auto& value, const std::string& kind,
                                  std::string_view help) {
      option(name, value, kind, cat(help, "; ", value, " by default"));
    };
    with_default("--temperature", how.temperature, "T", "0 takes the likeliest token");
    with_default("--top-k", how.top_k, "N", "Draw from this many tokens, or with 0 from all");
    with_default("--top-p", how.top_p, "0..1", "Of those, from the fewest that have this probability");
    with_default("--repeat-penalty", how.repeat_penalty, "X", "Above 1, recent tokens are less likely");
    with_default("--repeat-last-n", how.repeat_last_n, "N", "How many are recent, or -1 for all");
    with_default("--frequency-penalty", how.frequency_penalty, "X", "Off a logit for each use in the reply");
    with_default("--presence-penalty", how.presence_penalty, "X", "Off a logit for any use");
    // Elsewhere -1 asks for a random seed, and here it would wrap around to a fixed one.
    add("--seed", how.seed, "Makes replies repeatable")
        ->type_name("N")
        ->check([](const std::string& text) {
          return text.starts_with('-') ? "for a random one, leave it out" : "";
        })
        ->group(group_);
    each("--stop", "TEXT", "End a reply before this text; repeat it for several",
         [&stops = generation.stop](const std::string& text) { stops.push_back(text); });
    return option("--max-tokens", generation.max_tokens, "N",
                  "The longest reply; by default, what the context holds");
  }

  Flags& noise_analysis() {
    return flag("--analyze-noise", options_.analyses_noise, "Measure each layer's noise, and name the worst");
  }

  Flags& engine() {
    choice("--engine", arguments_.engine, "What runs the model; the second emulates its mapping");
    return *this;
  }

  Flags& mapping() {
    group_ = "Mapping";
    MappingOptions& mapping = options_.mapping;
    option("--batch", mapping.batch, "N", "The frames that each context takes in its turn; 1 by default");
    option("--link-lanes", mapping.link_lanes, "N", "PCIe lanes to the host; a Raspberry Pi 5 has 1");
    flag("--like-dfc", mapping.like_dfc, "Keep the utilisation caps of the vendor's compiler");
    option("--effort", mapping.effort, "0..3", "How long to search for a faster mapping; 1 by default");
    option("--max-contexts", mapping.max_contexts, "N", "Fail rather than use more contexts");
    option("--fps", mapping.fps, "N",
           "Fail if this mapping's estimate is lower; add --like-dfc for a chip's");
    return option("--max-utilization", mapping.max_utilization, "0..1",
                  "The share of each resource that a context may take");
  }

  Flags& dfc_export() {
    group_ = "For DFC";
    flag("--approximate", arguments_.dfc_export.allows_approximations,
         "Also make the repairs that change results slightly");
    option("--time-axis", arguments_.dfc_export.time_axis, "NAME",
           "Where a 1-D signal lies in the chip's maps: width (the default) or height");
    node_list("--split-at", arguments_.dfc_export.split_at, "NODE",
              "Start a new part after these nodes; one that DFC cannot take runs on the host");
    return *this;
  }

  Flags& thresholds() {
    add("--score-threshold", arguments_.score_threshold, "The least score of a detection")->type_name("0..1");
    add("--iou-threshold", arguments_.iou_threshold, "The overlap above which the weaker box is dropped")
        ->type_name("0..1");
    return *this;
  }

  Flags& image_folder() {
    return option("--images", arguments_.evaluation.images, "DIR",
                  "The images, if they are not found near the labels");
  }

  Flags& zoo_recipe() {
    ZooRequest& zoo = arguments_.zoo;
    option("NAME", zoo.network, "", "A network of the zoo, such as yolov11n");
    group_ = "Recipe";
    option("--yaml", zoo.recipe_file, "FILE", "A recipe of your own, instead of NAME's");
    option("--zoo-dir", zoo.zoo_folder, "DIR", "A checkout of hailo_model_zoo; the installed one by default");
    return option("--hw-arch", options_.target, "NAME", cat(join(target_names()), "; hailo8 by default"));
  }

  Flags& zoo_model() {
    return zoo_recipe().option("--ckpt", arguments_.zoo.checkpoint, "FILE", "The ONNX file");
  }

  Flags& zoo_output(const std::string& extension) {
    group_ = "Options";
    return option("-o,--output", arguments_.output, "FILE",
                  cat("What to write; NAME", extension, " by default"));
  }

  Flags& zoo_script() {
    ZooRequest& zoo = arguments_.zoo;
    option("--har", zoo.archive, "FILE", "An archive or a HAR to go on from, instead of --ckpt");
    script();
    flag("--performance", zoo.for_performance, "Search longest for a fast mapping");
    option("--classes", zoo.classes, "N", "The number of classes that the model was trained for");
    option("--calib-path,--calib", options_.calibration.path, "PATH",
           "A folder of images, or a file of arrays");
    option("--calib-size", options_.calibration.size, "N", "The most samples to use, spread evenly");
    add("--resize", zoo.resize, "Take frames of this height and width, and scale them")
        ->type_name("N")
        ->expected(2)
        ->allow_extra_args(false)
        ->group(group_);
    choice("--input-conversion", zoo.conversion, "Take frames of another format");
    return *this;
  }

  Flags& zoo_target() {
    choice("--target", arguments_.zoo_target, "The model to score");
    return *this;
  }

  void general() {
    group_ = "General";
    option("--threads", options_.threads, "N", "The most to use; by default, one for each core");
    flag("--json", arguments_.json, "Print the result as JSON");
    app_.add_flag_callback(
            "-q,--quiet", [&arguments = arguments_] { arguments.verbosity = Verbosity::quiet; },
            "No notes or progress")
        ->group(group_);
    app_.add_flag_callback(
            "-v,--verbose", [&arguments = arguments_] { arguments.verbosity = Verbosity::verbose; },
            "Say how long each step took")
        ->group(group_);
  }

 private:
  // CLI11 would take an empty value for none, or for zero, so a script's unset variable would pass unnoticed.
  template <class Value>
  CLI::Option* add(const std::string& name, Value& value, const std::string& help) {
    return app_.add_option(name, value, help)->check([](const std::string& given) {
      if (!given.empty()) return "";
      return std::is_constructible_v<Value, std::string> ? "the name is empty" : "the value is empty";
    });
  }

  // The list of such a flag is closed before MODEL, in arguments.cpp.
  void node_list(const std::string& name, std::vector<std::string>& nodes, const std::string& kind,
                 const std::string& help) {
    add(name, nodes, help)->type_name(kind)->delimiter(',')->group(group_);
  }

  void each(const std::string& name, const std::string& kind, const std::string& help,
            const std::function<void(const std::string&)>& take) {
    const auto take_all = [take](const std::vector<std::string>& values) {
      std::ranges::for_each(values, take);
    };
    app_.add_option_function<std::vector<std::string>>(name, take_all, help)
        ->option_text(kind)
        ->allow_extra_args(false)
        ->group(group_);
  }

  void numbers(const std::string& name, std::vector<float>& values, const std::string& help) {
    each(name, "R,G,B", help,
         [name, &values](const std::string& text) { values = parse_numbers<float>(name, text); });
  }

  template <NamedEnum E>
  void choice(const std::string& name, std::optional<E>& value, const std::string& help) {
    std::string choices(enum_names(E{}));
    std::ranges::replace(choices, '_', '-');
    each(name, "NAME", cat(help, ": ", choices),
         [name, &value](const std::string& text) { value = parse_choice<E>(name, text); });
  }

  CLI::App& app_;
  Arguments& arguments_;
  Options& options_;
  std::string group_ = "Options";
};

}  // namespace headrace
