// Parse, optimize and allocate, in order. Start reading at `compile`, which is last.
#include "driver/stages.h"

#include "allocate/allocate.h"
#include "driver/language/stages.h"
#include "driver/layer_lookup.h"
#include "driver/open.h"
#include "driver/optimize_stage.h"
#include "driver/parse_stage.h"
#include "driver/staging.h"
#include "quant/kept_scales.h"
#include "target/target.h"

namespace headrace {
namespace {

// Nothing for the `cpu` target.
std::optional<Target> target_to_map_on(const std::string& name, const MappingOptions& mapping) {
  std::optional<Target> target = load_target(name);
  if (!target && mapping.is_given()) {
    throw Error("usage", "the `cpu` target has no mapping, so settings for one would have no effect",
                "name an NPU with --target, or leave them out");
  }
  return target;
}

// Shapes decide nearly all of a mapping, so a constraint that cannot be met is found before the long work.
void check_constraints_early(const ParsedModel& model, const Target& target, const Options& options,
                             Reporter& reporter) {
  const Directives& directives = model.archive.directives;
  const bool is_constrained = options.mapping.max_contexts || options.mapping.fps ||
                              options.mapping.max_utilization || !directives.mapping.contexts.empty();
  const bool compresses = options.compression_level > 0 || directives.quantization.four_bit_share > 0;
  const bool is_quantized = model.archive.quantized || is_already_quantized(model.network.graph());
  if (!is_constrained || compresses || is_quantized) return;
  MutedReporter told_later(reporter);
  map_program(model.nominal_program(told_later), target, options.mapping, directives.mapping, told_later);
}

// A language model's mapping depends only on types, so it is found before the long work.
Program compile_checkpoint(const std::string& folder, const Options& options, Reporter& reporter) {
  std::optional<Mapping> mapping;
  if (const auto target = target_to_map_on(options.target.value_or("hailo8"), options.mapping)) {
    MutedReporter told_later(reporter);
    const Program typed = language_program(folder, LanguageStage::typed, options, told_later);
    mapping = map_program(typed, *target, options.mapping, {}, reporter);
  }
  Program program = language_program(folder, LanguageStage::quantized, options, reporter);
  program.mapping = std::move(mapping);
  return program;
}

// For the stages that only pass the target on.
Archive open_with_valid_target(const ModelSource& source, const Options& options) {
  Archive archive = open_archive(source, options);
  load_target(options.target.value_or(archive.target));
  return archive;
}

}  // namespace

Staged parse(const ModelSource& source, const Options& options, Reporter& reporter) {
  ParsedModel model = parse_stage(open_with_valid_target(source, options), options, reporter);
  Program program = model.float_program();
  model.archive.quantized.reset();
  return {std::move(model.archive), std::move(program)};
}

Staged optimize(const ModelSource& source, const Options& options, Reporter& reporter) {
  ParsedModel model = parse_stage(open_with_valid_target(source, options), options, reporter);
  return optimize_stage(std::move(model), options, reporter);
}

Mapping map_program(const Program& program, Hardware hardware, const MappingOptions& options,
                    const MappingSettings& settings, Reporter& reporter) {
  hardware.link_lanes = options.link_lanes.value_or(hardware.link_lanes);
  const auto cap = [&](std::optional<double> own) {
    return options.max_utilization.value_or(own.value_or(1));
  };
  const AllocateOptions how = {
      .batch = options.batch.value_or(settings.batch.value_or(1)),
      .effort = options.effort.value_or(settings.effort.value_or(1)),
      .like_dfc = options.like_dfc,
      .caps = {cap(settings.max_controllers), cap(settings.max_subclusters), cap(settings.max_banks)},
      .max_contexts = options.max_contexts ? options.max_contexts : settings.max_contexts,
      .fps = options.fps ? options.fps : settings.fps,
      .pins = find_pins(settings.contexts, program, reporter)};
  allow_cancelling(reporter);
  return in_stage("allocate", [&] { return allocate(program, hardware, how, &reporter); });
}

Program compile(const ModelSource& source, const Options& options, Reporter& reporter) {
  if (is_checkpoint(source)) return compile_checkpoint(source.path, options, reporter);
  Archive archive = open_archive(source, options);
  const auto target = target_to_map_on(options.target.value_or(archive.target), options.mapping);

  ParsedModel model = parse_stage(std::move(archive), options, reporter);
  if (target) check_constraints_early(model, *target, options, reporter);

  Staged optimized = optimize_stage(std::move(model), options, reporter);
  Program program = std::move(optimized.program);

  const MappingSettings& settings = optimized.archive.directives.mapping;
  if (target) program.mapping = map_program(program, *target, options.mapping, settings, reporter);
  return program;
}

}  // namespace headrace
