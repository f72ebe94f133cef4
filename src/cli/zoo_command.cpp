// `headrace zoo`: each command fills in its arguments from a recipe, and goes on as the usual command does.
#include <filesystem>

#include "base/ledger.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "driver/export.h"
#include "driver/open.h"
#include "report/table.h"

namespace headrace {
namespace {

// As with `hailomz`, the output is named after the network.
Arguments from_recipe(ZooStage stage, Arguments arguments, std::string_view extension, Terminal& terminal) {
  ZooJob job = plan_zoo_job(stage, arguments.zoo, arguments.options, terminal);
  if (arguments.output.empty())
    arguments.output = cat(std::filesystem::path(*job.options.name).filename().string(), extension);
  arguments.model = std::move(job.model);
  arguments.options = std::move(job.options);
  return arguments;
}

}  // namespace

void zoo_parse_command(const Arguments& arguments, Terminal& terminal) {
  parse_command(from_recipe(ZooStage::parse, arguments, ".hra", terminal), terminal);
}

void zoo_optimize_command(const Arguments& arguments, Terminal& terminal) {
  Arguments planned = from_recipe(ZooStage::optimize, arguments, ".hra", terminal);
  // With no -o, `hailomz` updates an archive in place.
  planned.may_replace_model = arguments.output.empty();
  if (planned.may_replace_model) FileLedger::forget_input(planned.model.path);
  optimize_command(planned, terminal);
}

void zoo_compile_command(const Arguments& arguments, Terminal& terminal) {
  compile_command(from_recipe(ZooStage::compile, arguments, ".hrp", terminal), terminal);
}

void zoo_export_command(const Arguments& arguments, Terminal& terminal) {
  Arguments planned = from_recipe(ZooStage::dfc_export, arguments, "_dfc", terminal);
  planned.format = to_string(ExportFormat::dfc);
  export_command(planned, terminal);
}

void zoo_profile_command(const Arguments& arguments, Terminal& terminal) {
  profile_command(from_recipe(ZooStage::profile, arguments, ".html", terminal), terminal);
}

void zoo_eval_command(const Arguments& arguments, Terminal& terminal) {
  if (arguments.zoo_target == ZooTarget::hardware) {
    throw Error("usage", "headrace cannot run a model on a Hailo chip",
                "--target emulator scores the quantized model on the CPU");
  }
  Arguments planned = from_recipe(ZooStage::eval, arguments, "", terminal);
  CalibrationOptions& calibration = planned.options.calibration;
  if (planned.zoo_target == ZooTarget::full_precision && (calibration.is_given() || calibration.size)) {
    terminal.warn("not-calibrated",
                  "--target full_precision quantizes nothing, so calibration data is not read",
                  "leave out --target to score the quantized model too");
    calibration = {};
  }
  if (planned.zoo_target == ZooTarget::emulator && !calibration.is_given() &&
      !std::get<Archive>(open_model(planned.model)).quantized) {
    throw Error("calib-needed", "--target emulator scores the quantized model, and this one is in float",
                "pass --calib-path with a folder of images, or --har with an optimized archive");
  }
  eval_command(planned, terminal);
}

void zoo_info_command(const Arguments& arguments, Terminal& /*terminal*/) {
  const ZooRecipe recipe = find_zoo_recipe(arguments.zoo, arguments.options);
  const std::string resize_mode = recipe.resize_mode ? cat(*recipe.resize_mode) : "";
  if (arguments.json) {
    return print_json({{"name", recipe.name},
                       {"recipe", recipe.file.string()},
                       {"script", recipe.script},
                       {"start_nodes", recipe.start_nodes},
                       {"start_shapes", recipe.start_shapes},
                       {"end_nodes", recipe.end_nodes},
                       {"resize_mode", resize_mode},
                       {"mean", numbers_json(recipe.mean)},
                       {"std", numbers_json(recipe.std)}});
  }
  std::vector<std::vector<std::string>> rows;
  const auto add = [&](const std::string& label, const std::string& value) {
    if (!value.empty()) rows.push_back({label, printable(value)});
  };
  add("recipe", recipe.file);
  add("script", recipe.script);
  add("start nodes", join(recipe.start_nodes));
  for (const auto& [name, sizes] : recipe.start_shapes)
    add("start shape", cat(name, name.empty() ? "" : "=", join(sizes, ",")));
  add("end nodes", join(recipe.end_nodes));
  add("resize mode", resize_mode);
  add("mean", join(recipe.mean));
  add("std", join(recipe.std));
  print(cat(printable(recipe.name), "\n", table_text(rows)));
}

}  // namespace headrace
