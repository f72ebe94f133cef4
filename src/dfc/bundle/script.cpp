#include "dfc/bundle/script.h"

#include <algorithm>
#include <set>

#include "dfc/bundle/manifest.h"
#include "dfc/script/globs.h"

namespace headrace {
namespace {

// DFC's own choice with a GPU and 1024 samples. Left to itself with fewer, it drops the fine-tuning unasked.
constexpr int kDefaultDfcLevel = 2;
// Most of the zoo's transformers have this level, and a higher one has ruined a user's.
constexpr int kTransformerDfcLevel = 0;
constexpr int64_t kDfcBatch = 8;

bool edits_input(const WrittenCommand& command) {
  return command.name == "normalization" || command.name == "input_conversion" || command.name == "resize";
}

bool edits_output(const WrittenCommand& command) {
  return command.name == "change_output_activation" || command.name == "logits_layer" ||
         command.name == "nms_postprocess";
}

// The two levels may be given without their keywords.
void name_flavor_levels(WrittenCommand& flavor) {
  for (size_t index = 0; index < std::min<size_t>(flavor.arguments.size(), 2); ++index) {
    std::string& keyword = flavor.arguments[index].keyword;
    if (keyword.empty()) keyword = index == 0 ? "optimization_level" : "compression_level";
  }
}

class ScriptWriter {
 public:
  explicit ScriptWriter(const ScriptPlan& plan)
      : plan_(plan), carrier_(plan.original_layers, plan.layers, plan.net) {}

  PartScript write() && {
    commands_ = carrier_.carry(plan_.user_scripts, script_.changes);
    user_has_tuned_ = std::ranges::any_of(commands_, [](const WrittenCommand& each) {
      return each.name.ends_with("_quantization_optimization");
    });
    settle_inputs();
    settle_levels();
    settle_transformer();
    settle_precisions();
    settle_ranges();
    settle_outputs();
    script_.text =
        "# Layer names are predicted. compile_hef.py corrects them once DFC has parsed the model.\n";
    for (const WrittenCommand& command : commands_) script_.text += to_string(command) + "\n";
    script_.changes_outputs = std::ranges::any_of(commands_, edits_output);
    return std::move(script_);
  }

 private:
  template <class... Parts>
  void tell(const Parts&... parts) {
    script_.changes.push_back(cat(parts...));
  }

  // The last such command, or a new one.
  WrittenCommand& command(const std::string& name, const std::string& topic = {}) {
    WrittenCommand wanted = {name};
    if (!topic.empty()) wanted.arguments.push_back({{}, {topic}});
    const auto found =
        std::ranges::find(commands_.rbegin(), commands_.rend(), wanted.title(), &WrittenCommand::title);
    return found != commands_.rend() ? *found : commands_.emplace_back(std::move(wanted));
  }

  // The same for a command about the whole model, whose lines become one so that it has all their settings.
  WrittenCommand& merged_command(const std::string& name, const std::string& topic = {}) {
    const auto is_one = [title = command(name, topic).title()](const WrittenCommand& each) {
      return each.title() == title;
    };
    const auto first = std::ranges::find_if(commands_, is_one);
    for (auto later = first + 1; later != commands_.end(); ++later) {
      if (is_one(*later)) first->take_settings(*later);
    }
    commands_.erase(std::remove_if(first + 1, commands_.end(), is_one), commands_.end());
    return *first;
  }

  // Flags override a script's normalization, and one that is repeated applies once.
  void drop_idle_normalizations() {
    std::vector<InputEdit> steps = plan_.input_steps;
    const auto is_idle = [&](WrittenCommand& each) {
      if (each.name != "normalization") return false;
      const auto numbers = [&](std::string_view keyword, size_t position) {
        const WrittenArgument* list =
            each.find(keyword) != nullptr ? each.find(keyword) : &each.arguments[position];
        std::vector<float> values;
        while (values.size() < list->items.size()) values.push_back(item_number(list, values.size()));
        return values;
      };
      const auto step = std::ranges::find_if(steps, [&](const InputEdit& edit) {
        return edit.mean == numbers("mean", 0) && edit.std == numbers("std", 1);
      });
      if (step == steps.end()) return true;
      steps.erase(step);
      return false;
    };
    if (std::erase_if(commands_, is_idle) > 0)
      tell("left out a normalization that is repeated or overridden");
  }

  void settle_inputs() {
    if (!plan_.takes_input_commands && std::erase_if(commands_, edits_input) > 0)
      tell("left out the commands about the input, since the host prepares what this part takes");
    drop_idle_normalizations();
    if (!plan_.normalization) return;
    WrittenCommand added = {
        "normalization",
        {number_list({}, plan_.normalization->mean), number_list({}, plan_.normalization->std)},
        {"normalization1"}};
    if (std::ranges::count(plan_.layers, "input_layer", &NamedLayer::kind) > 1)
      added.arguments.push_back({{}, {plan_.normalization->input}});
    if (std::ranges::count(commands_, added.targets, &WrittenCommand::targets) > 0)
      added.targets = {"normalization0"};
    // The last command about the input runs first.
    commands_.insert(std::ranges::find_if(commands_.rbegin(), commands_.rend(), edits_input).base(), added);
    tell("added the model's normalization, so the chip takes pixels of 0..255");
  }

  void limit_samples(WrittenCommand& settings, const std::string& keyword) {
    const WrittenArgument* size = settings.find(keyword);
    const bool asks_for_more = item_number(size) > static_cast<float>(plan_.samples);
    if (asks_for_more) tell("lowered ", ticked(keyword), " to the number of samples, ", plan_.samples);
    if (size == nullptr || asks_for_more) settings.set(keyword, cat(plan_.samples));
    const WrittenArgument* batch = settings.find("batch_size");
    if ((batch == nullptr ? kDfcBatch : static_cast<int64_t>(item_number(batch))) > plan_.samples)
      settings.set("batch_size", cat(plan_.samples));
  }

  // A script that tunes the optimizer is somebody's recipe already.
  bool takes_transformer_recipe() const {
    const auto has = [&](std::string_view kind) {
      return std::ranges::count(plan_.layers, kind, &NamedLayer::kind) > 0;
    };
    return !user_has_tuned_ && has("matmul") && has("softmax") && has("layer_normalization");
  }

  void settle_transformer() {
    if (!takes_transformer_recipe()) return;
    command("pre_quantization_optimization", "ew_add_fusing").set("policy", "disabled");
    WrittenCommand& correction = command("pre_quantization_optimization", "matmul_correction");
    correction.arguments.push_back({"layers", {"matmul*"}, WrittenArgument::Form::glob});
    correction.set("correction_type", "zp_comp_block");
    tell("added the zoo's usual lines for a transformer, `ew_add_fusing` and `matmul_correction`");
  }

  void settle_levels() {
    for (WrittenCommand& each : commands_) {
      if (each.name == "model_optimization_flavor") name_flavor_levels(each);
    }
    WrittenCommand& flavor = merged_command("model_optimization_flavor");
    const bool is_new = flavor.arguments.empty();
    if (plan_.opt_level || flavor.find("optimization_level") == nullptr) {
      const bool is_for_transformer = !plan_.opt_level && takes_transformer_recipe();
      const int wanted =
          plan_.opt_level.value_or(is_for_transformer ? kTransformerDfcLevel : kDefaultDfcLevel);
      flavor.set("optimization_level", cat(wanted));
      tell("set the optimization level to ", wanted,
           is_for_transformer ? ", as most of the zoo's transformers do"
                              : ", so that DFC does not lower it unasked");
    }
    if (plan_.compression_level || is_new)
      flavor.set("compression_level", cat(plan_.compression_level.value_or(0)));
    const float level = item_number(flavor.find("optimization_level"));

    limit_samples(merged_command("model_optimization_config", "calibration"), "calibset_size");
    if (level >= 2) {
      WrittenCommand& training =
          command("post_quantization_optimization", level == 2 ? "finetune" : "adaround");
      if (training.arguments.size() == 1) training.set("policy", "enabled");
    }
    for (WrittenCommand& each : commands_) {
      const WrittenArgument* policy = each.find("policy");
      const bool trains = each.title().ends_with("(finetune)") || each.title().ends_with("(adaround)");
      if (trains && (policy == nullptr || policy->items[0] != "disabled"))
        limit_samples(each, "dataset_size");
    }
  }

  static WrittenArgument& selector_of(WrittenCommand& command) {
    WrittenArgument* named = command.find("layers");
    return named != nullptr ? *named : command.arguments[0];
  }

  // Takes the layers that `is_unwanted` out of the command's selection, which may leave it empty.
  template <class Predicate>
  std::vector<std::string> deselect(WrittenCommand& command, Predicate is_unwanted) {
    WrittenArgument& selector = selector_of(command);
    std::vector<std::string> kept;
    std::vector<std::string> removed;
    for (const std::string& pattern : selector.items) {
      const size_t before = kept.size() + removed.size();
      for (const NamedLayer& layer : plan_.layers) {
        if (glob_matches(pattern, layer.name)) (is_unwanted(layer) ? removed : kept).push_back(layer.name);
      }
      if (kept.size() + removed.size() == before) kept.push_back(pattern);
    }
    if (!removed.empty()) {
      selector = {selector.keyword, kept,
                  std::ranges::any_of(kept, has_wildcard) ? WrittenArgument::Form::glob
                                                          : WrittenArgument::Form::list};
    }
    return removed;
  }

  void drop_emptied_commands() {
    std::erase_if(commands_, [](WrittenCommand& each) {
      return each.name == "quantization_param" &&
             (each.arguments.size() == 1 || selector_of(each).items.empty());
    });
  }

  // Moves these settings of each `quantization_param` to a command of their own, so its layers can differ.
  // compile_hef.py counts on their order.
  void isolate(const std::vector<std::string>& keywords) {
    for (size_t index = 0; index < commands_.size(); ++index) {
      if (commands_[index].name != "quantization_param" || commands_[index].find(keywords[0]) == nullptr)
        continue;
      WrittenCommand alone = {commands_[index].name, {selector_of(commands_[index])}};
      for (const std::string& keyword : keywords) {
        if (const WrittenArgument* given = commands_[index].find(keyword)) alone.arguments.push_back(*given);
        std::erase_if(commands_[index].arguments,
                      [&](const WrittenArgument& argument) { return argument.keyword == keyword; });
      }
      commands_.insert(commands_.begin() + static_cast<ptrdiff_t>(++index), std::move(alone));
    }
    drop_emptied_commands();
  }

  void settle_precisions() {
    isolate({"precision_mode"});
    bool user_has_chosen = false;
    for (WrittenCommand& each : commands_) {
      const WrittenArgument* mode = each.name == "quantization_param" ? each.find("precision_mode") : nullptr;
      // Resources that are given out by hand would not do for wider layers.
      user_has_chosen =
          user_has_chosen || mode != nullptr || each.name == "compilation_param" || each.name == "context";
      if (mode == nullptr || mode->items[0].find("16") == std::string::npos) continue;
      const std::vector<std::string> removed = deselect(
          each, [](const NamedLayer& layer) { return layer.kind == "matmul" || layer.kind == "softmax"; });
      if (!removed.empty()) tell("left ", join(removed), " in 8 bits, since DFC fails on attention in 16");
    }
    drop_emptied_commands();
    if (user_has_chosen && plan_.has_min_snr)
      tell("did not apply --min-snr, since your script sets precisions or resources");
    if (user_has_chosen || plan_.noisy_layers.empty()) return;
    commands_.push_back(
        {"quantization_param",
         {{{}, plan_.noisy_layers, WrittenArgument::Form::list}, {"precision_mode", {"a16_w16"}}}});
    tell("gave 16 bits to ", join(plan_.noisy_layers), ", which are noisy in 8 under headrace's quantizer");
  }

  // DFC 3.31 merges two forced ranges of a layer into four values, which it then rejects.
  void settle_ranges() {
    isolate({"force_range_in", "force_range_index"});
    std::set<std::string> forced;
    std::set<std::string> halved;
    for (WrittenCommand& each : commands_) {
      WrittenArgument* range = each.name == "quantization_param" ? each.find("force_range_in") : nullptr;
      if (range == nullptr) continue;
      const std::vector<std::string> repeated =
          deselect(each, [&](const NamedLayer& layer) { return !forced.insert(layer.name).second; });
      if (!repeated.empty())
        tell("kept only the first forced range of ", join(repeated), ", since DFC rejects two");
      halved.insert(repeated.begin(), repeated.end());
      if (selector_of(each).items.empty()) continue;
      const float low = item_number(range, 0);
      const float high = item_number(range, 1);
      if (range->items.size() == 2 && low <= 0 && high >= 0) continue;
      *range = number_list(range->keyword, {std::min(low, 0.0F), std::max(high, 0.0F)});
      if (WrittenArgument* index = each.find("force_range_index"))
        *index = {index->keyword, {index->items[0]}};
      tell("made the forced range of ", join(selector_of(each).items), " two values that include zero");
    }
    std::vector<std::string> widened;
    for (const NamedLayer& layer : plan_.layers) {
      const auto range = plan_.widened_matmuls.find(layer.name);
      // One of two ranges has only part of the factor that they were to give together.
      if (range == plan_.widened_matmuls.end() ||
          (forced.contains(layer.name) && !halved.contains(layer.name)))
        continue;
      widen(layer.name, range->second);
      widened.push_back(layer.name);
    }
    if (!widened.empty())
      tell("forced a wider range on the first input of ", join(widened),
           ", against the shift-delta error (unconfirmed)");
    drop_emptied_commands();
  }

  void widen(const std::string& layer, ValueRange range) {
    for (WrittenCommand& each : commands_) {
      if (each.name == "quantization_param" && each.find("force_range_in") != nullptr)
        deselect(each, [&](const NamedLayer& other) { return other.name == layer; });
    }
    commands_.push_back({"quantization_param",
                         {{{}, {layer}, WrittenArgument::Form::list},
                          number_list("force_range_in", {range.low, range.high}),
                          {"force_range_index", {"0"}}}});
  }

  // Several `nms_postprocess` commands become the last one that names a family.
  std::optional<WrittenCommand> take_user_nms() {
    std::optional<WrittenCommand> merged;
    for (WrittenCommand& each : commands_) {
      if (each.name != "nms_postprocess") continue;
      if (!merged || each.find({}) != nullptr || each.find("meta_arch") != nullptr) {
        merged = each;
      } else {
        merged->take_settings(each);
      }
    }
    std::erase_if(commands_, [](const WrittenCommand& each) { return each.name == "nms_postprocess"; });
    return merged;
  }

  void keep_user_nms(WrittenCommand nms) {
    for (WrittenArgument& argument : nms.arguments) {
      for (const ModelScript& script : plan_.user_scripts) {
        for (const auto& [path, text] : script.files) {
          if (argument.items != std::vector{cat("\"", path, "\"")}) continue;
          script_.nms_json = carrier_.carry_json(text);
          argument.items = {cat("\"", plan_.nms_file, "\"")};
        }
      }
    }
    commands_.push_back(std::move(nms));
  }

  void add_nms(const NmsPlan& nms, std::optional<WrittenCommand> users) {
    for (const std::string& layer : nms.unsquashed) {
      const auto covers = [&](const WrittenCommand& each) {
        return each.name == "change_output_activation" &&
               (each.arguments.size() == 1 || std::ranges::count(each.arguments[0].items, layer) > 0);
      };
      if (std::ranges::none_of(commands_, covers))
        commands_.push_back({"change_output_activation", {{{}, {layer}}, {{}, {"sigmoid"}}}});
    }
    WrittenCommand added = {"nms_postprocess",
                            {{{}, {cat("\"", plan_.nms_file, "\"")}},
                             {"meta_arch", {cat(nms.detector.head)}},
                             {"engine", {"cpu"}}}};
    for (const char* keyword : {"engine", "bbox_decoding_only"}) {
      if (const WrittenArgument* given = users ? users->find(keyword) : nullptr)
        added.set(keyword, given->items[0]);
    }
    commands_.push_back(std::move(added));
    script_.nms_json = nms_json(nms);
    tell(users ? "wrote the NMS file again from" : "added box decoding and NMS for", " the model's ",
         nms.detector.head, " head");
  }

  void settle_outputs() {
    if (!plan_.takes_output_commands) {
      if (std::erase_if(commands_, edits_output) > 0)
        tell("left out the commands about the outputs, since other parts read them");
      return;
    }
    const std::optional<WrittenCommand> users = take_user_nms();
    if (plan_.nms && (users || std::ranges::none_of(commands_, edits_output))) {
      add_nms(*plan_.nms, users);
    } else if (users) {
      keep_user_nms(*users);
    }
  }

  const ScriptPlan& plan_;
  ScriptCarrier carrier_;
  std::vector<WrittenCommand> commands_;
  bool user_has_tuned_ = false;
  PartScript script_;
};

}  // namespace

PartScript write_script(const ScriptPlan& plan) { return ScriptWriter(plan).write(); }

}  // namespace headrace
