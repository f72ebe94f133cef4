#include "driver/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocate/allocate.h"
#include "allocate/checker.h"
#include "driver/open.h"
#include "driver/stages.h"
#include "emulator/schedule.h"
#include "program/attachments.h"
#include "target/estimate.h"

namespace headrace {
namespace {

SpeedEstimate speed_of(const Hardware& device, const Estimate& estimate) {
  return {std::ssize(estimate.contexts), frames_per_second(device, estimate),
          device.milliseconds(estimate.latency_cycles)};
}

std::string share_text(const LayerDemand& demand, const Share& share) {
  const Share whole = demand.whole();
  std::vector<std::string> parts;
  const auto add = [&](std::string_view what, Span part, Span all) {
    if (part != all && part.count > 0) parts.push_back(cat(what, " ", part.first, "..", part.end() - 1));
  };
  add("columns", share.output.columns, whole.output.columns);
  add("channels", share.output.channels, whole.output.channels);
  add("inputs", share.inputs, whole.inputs);
  if (demand.duty(share) == Duty::join) parts.emplace_back("joins partial sums");
  return join(parts);
}

ContextProfile context_profile(const Demands& demands, const NpuContext& context,
                               const ContextEstimate& estimate) {
  const Hardware& device = demands.hardware();
  ContextProfile result = {.streams_in = std::ssize(context.inputs),
                           .streams_out = std::ssize(context.outputs),
                           .weight_bytes = estimate.weight_bytes,
                           .load_ms = device.milliseconds(estimate.load),
                           .latency_ms = device.milliseconds(estimate.latency),
                           .interval_ms = device.milliseconds(estimate.interval)};
  for (const ClusterUse& use : cluster_use(demands, context)) {
    result.clusters.push_back({use.resources, use.ports_in, use.ports_out});
    result.used.add(use.resources);
  }
  const std::vector<Task> tasks = wire(demands, context);
  const Schedule schedule = schedule_rows(demands.function(), tasks);
  for (size_t index = 0; index < tasks.size(); ++index) {
    const Task& task = tasks[index];
    if (task.node == nullptr) {
      (task.kind == Task::Kind::stream_in ? result.bytes_in : result.bytes_out) += task.bytes;
      continue;
    }
    const MappedNode& node = *task.node;
    result.nodes.push_back({node.layer, node.cluster, share_text(*task.demand, node.share), node.resources,
                            device.milliseconds(task.cycles),
                            device.milliseconds(schedule.times[index].start),
                            device.milliseconds(schedule.times[index].end), node.spill_streams_in() > 0});
    result.streams_in += node.spill_streams_in();
    result.streams_out += node.spill_streams_out();
  }
  const Task& slowest = tasks[estimate.slowest];
  result.slowest = cat(slowest.waits_on_link ? "the link, with " : "", describe(demands.function(), slowest));
  return result;
}

std::string bottleneck_of(const Profile& profile) {
  const std::vector<ContextProfile>& contexts = profile.contexts;
  if (contexts.empty()) return "No layer runs on the NPU.";
  if (contexts.size() == 1)
    return fmt::format("The frame rate is set by {}, which takes {:.3g} ms a frame.", contexts[0].slowest,
                       contexts[0].interval_ms);
  double loading = 0;
  int64_t weight_bytes = 0;
  for (const ContextProfile& context : contexts) {
    loading += context.load_ms;
    weight_bytes += context.weight_bytes;
  }
  const auto percent = [&](double milliseconds) { return 100 * milliseconds / profile.speed.latency_ms; };
  if (percent(loading) >= 50) {
    return fmt::format(
        "Loading {} contexts with {:.1f} MB of weights takes {:.0f}% of the time, which a larger batch would "
        "share among more frames.",
        contexts.size(), static_cast<double>(weight_bytes) / 1e6, percent(loading));
  }
  const auto running = [&](const ContextProfile& context) {
    return context.latency_ms + static_cast<double>(profile.batch - 1) * context.interval_ms;
  };
  const auto longest = std::ranges::max_element(contexts, {}, running);
  return fmt::format("Context {} runs longest, for {:.0f}% of the time, at a pace set by {}.",
                     longest - contexts.begin(), percent(running(*longest)), longest->slowest);
}

// The mapping that a program has, if the options leave it as it is.
const Mapping* own_mapping(const Program& program, const Options& options, const MappingSettings& settings) {
  if (!program.mapping) return nullptr;
  if (const std::vector<std::string> faults = check_mapping(program, *program.mapping); !faults.empty())
    throw Error("mapping-invalid", cat("the program's mapping is wrong: ", faults[0]),
                "compile the model again");
  return options.target || options.mapping.is_given() || settings != MappingSettings{} ? nullptr
                                                                                       : &*program.mapping;
}

// What a program was mapped with stays in force, unless the options say otherwise.
MappingOptions settings_for(const Program& program, const Hardware& device, MappingOptions options) {
  if (!program.mapping) return options;
  const Mapping& before = *program.mapping;
  options.batch = options.batch.value_or(before.batch);
  options.like_dfc = options.like_dfc || before.like_dfc;
  if (device.name == before.hardware.name)
    options.link_lanes = options.link_lanes.value_or(before.hardware.link_lanes);
  return options;
}

Profile profile_with(const Program& program, const Options& options, const MappingSettings& settings,
                     Reporter& reporter) {
  const Mapping* own = own_mapping(program, options, settings);
  const std::optional<Hardware> device =
      options.target || !program.mapping
          ? std::optional<Hardware>(load_target(options.target.value_or("hailo8")))
          : program.mapping->hardware;
  if (!device)
    throw Error("usage", "the `cpu` target has no mapping to profile",
                "name an NPU with --target, or time the CPU engine with `headrace bench`");
  const Mapping mapping = own != nullptr
                              ? *own
                              : map_program(program, *device, settings_for(program, *device, options.mapping),
                                            settings, reporter);
  const Demands demands(mapping.hardware, program.main());
  const Estimate total = estimate(demands, mapping, mapping.batch);

  Profile result = {.name = program.name,
                    .hardware = mapping.hardware,
                    .batch = mapping.batch,
                    .speed = speed_of(mapping.hardware, total),
                    .is_like_dfc = mapping.like_dfc,
                    .error = measured_error(mapping.hardware),
                    .layers = list_layers(program),
                    .snr = program.findings.snr,
                    .noise = program.findings.noise};
  if (const Function& main = program.main(); is_language_model(program) && !main.inputs.empty()) {
    result.frame_tokens = main.type(main.inputs[0].value).shape.elements();
    result.error.reset();  // it was measured on vision models
  }
  result.like_dfc =
      mapping.like_dfc
          ? result.speed
          : speed_of(mapping.hardware,
                     estimate(demands,
                              allocate(program, mapping.hardware,
                                       {.effort = options.mapping.effort.value_or(1), .like_dfc = true},
                                       &reporter),
                              mapping.batch));
  const std::vector<std::optional<int>> contexts = layer_contexts(mapping, result.layers.size());
  for (size_t layer = 0; layer < contexts.size(); ++layer) result.layers[layer].context = contexts[layer];
  for (size_t index = 0; index < mapping.contexts.size(); ++index)
    result.contexts.push_back(context_profile(demands, mapping.contexts[index], total.contexts[index]));
  result.bottleneck = bottleneck_of(result);
  return result;
}

}  // namespace

Profile profile(const Program& program, const Options& options, Reporter& reporter) {
  check_options(options);
  if (!options.scripts.empty())
    throw Error("usage", "a model script cannot change a compiled program",
                "profile the ONNX file or an archive");
  refuse_language_options(options);
  return profile_with(adjust_program(program, options, reporter), options,
                      options.directives.value_or(Directives{}).mapping, reporter);
}

Profile profile(const ModelSource& source, const Options& options, Reporter& reporter) {
  Options settled = options;
  if (!settled.target) settled.target = target_in_archive(source);
  const auto [program, settings] = load_for_mapping(source, options, reporter);
  return profile_with(program, settled, settings, reporter);
}

}  // namespace headrace
