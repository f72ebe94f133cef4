// The `load` functions of stages.h, which take any model file through no more stages than their callers need.
#include <algorithm>

#include "driver/arrays.h"
#include "driver/derivation.h"
#include "driver/edits/edits.h"
#include "driver/heads.h"
#include "driver/language/stages.h"
#include "driver/open.h"
#include "driver/optimize_stage.h"
#include "driver/parse_stage.h"
#include "driver/preprocessing.h"
#include "driver/stages.h"
#include "quant/kept_scales.h"
#include "quant/quantize.h"

namespace headrace {
namespace {

void refuse_new_graph(const Program& program, const Options& options) {
  const std::vector<PortType> inputs = input_types(program);
  const auto is_own_shape = [&](const auto& given) {
    return std::ranges::any_of(inputs, [&](const PortType& input) {
      return (given.first.empty() || given.first == input.name) &&
             input.type.shape.to_vector() == given.second;
    });
  };
  if (!options.parse.start_nodes.empty() || !options.parse.end_nodes.empty() ||
      !std::ranges::all_of(options.parse.input_shapes, is_own_shape) || !options.dump_dir.empty() ||
      (options.output.head && options.output.head != program.postprocessing.head)) {
    throw Error("usage", "a compiled program's graph, shapes and head cannot be changed or dumped",
                "give those settings to `headrace compile`");
  }
  if (options.directives && *options.directives != Directives{.mapping = options.directives->mapping}) {
    throw Error("usage", "a compiled program cannot be edited or quantized again",
                "give those settings to `headrace compile`");
  }
  if (!options.scripts.empty())
    throw Error("usage", "a model script cannot change a compiled program", "give it to `headrace compile`");
}

std::optional<Preprocessing> overridden_preprocessing(const Program& program, const ImageOptions& options,
                                                      Reporter& reporter) {
  const std::vector<PortType> inputs = input_types(program);
  const PortType first = inputs.empty() ? PortType() : inputs[0];
  std::vector<InputEdit> steps =
      steps_before(derivation_of(program).value_or(Derivation()).edits, first.name);
  // Its own preprocessing allows for a swap of colours already.
  std::erase_if(steps, [](const InputEdit& edit) { return edit.step == InputStep::swap_red_blue; });
  return choose_preprocessing(options, program.preprocessing, first.type.shape, steps, reporter);
}

void warn_if_outdated(const ParsedModel& model, Reporter& reporter) {
  if (!model.is_outdated) return;
  reporter.warn("archive-float",
                "the archive was quantized with other shapes, end nodes or settings, so it runs in float");
}

}  // namespace

Program adjust_program(Program program, const Options& options, Reporter& reporter) {
  refuse_new_graph(program, options);
  program.name = options.name.value_or(program.name);
  if (options.image != ImageOptions{})
    program.preprocessing = overridden_preprocessing(program, options.image, reporter);
  if (!options.output.labels.empty()) set_labels(program.postprocessing, options.output.labels);
  return program;
}

Program load(const ModelSource& source, const Options& options, Reporter& reporter,
             const std::map<std::string, Tensor>& example_inputs) {
  if (is_checkpoint(source)) return language_program(source.path, LanguageStage::parsed, options, reporter);
  OpenedFile file = open_checked(source, options);
  if (auto* program = std::get_if<Program>(&file))
    return adjust_program(std::move(*program), options, reporter);

  ParsedModel model = parse_stage(std::get<Archive>(std::move(file)), options, reporter, example_inputs);
  if (model.archive.quantized) return optimize_stage(std::move(model), options, reporter).program;
  warn_if_outdated(model, reporter);
  return model.float_program();
}

std::pair<Program, MappingSettings> load_for_mapping(const ModelSource& source, const Options& options,
                                                     Reporter& reporter) {
  if (is_checkpoint(source))
    return {language_program(source.path, LanguageStage::typed, options, reporter), {}};
  OpenedFile file = open_checked(source, options);
  if (auto* program = std::get_if<Program>(&file)) {
    return {adjust_program(std::move(*program), options, reporter),
            options.directives.value_or(Directives{}).mapping};
  }

  ParsedModel model = parse_stage(std::get<Archive>(std::move(file)), options, reporter);
  warn_if_outdated(model, reporter);
  const MappingSettings settings = model.archive.directives.mapping;
  const Graph& graph = model.network.graph();
  if (model.archive.quantized || (is_already_quantized(graph) && !needs_calibration(graph)))
    return {optimize_stage(std::move(model), options, reporter).program, settings};
  if (options.calibration.is_given() || options.calibration.size) {
    reporter.warn("not-calibrated",
                  "a float model is mapped from its shapes, so calibration data is not read",
                  "leave it out, or profile the compiled program");
  }
  return {model.nominal_program(reporter), settings};
}

Program load_quantized(const ModelSource& source, const Options& options, Reporter& reporter) {
  if (is_checkpoint(source))
    return language_program(source.path, LanguageStage::quantized, options, reporter);
  OpenedFile file = open_checked(source, options);
  if (auto* archive = std::get_if<Archive>(&file))
    return optimize_stage(parse_stage(std::move(*archive), options, reporter), options, reporter).program;
  if (options.asks_for_quantization()) {
    throw Error("usage", cat(ticked(source.path), " is compiled already, so it cannot be quantized again"),
                "leave out --calib and its settings, or start from the ONNX file");
  }
  return adjust_program(std::get<Program>(std::move(file)), options, reporter);
}

Program load_float(const ModelSource& source, const Options& options, Reporter& reporter) {
  if (is_checkpoint(source)) return language_program(source.path, LanguageStage::parsed, options, reporter);
  return parse_stage(open_archive(source, options), options, reporter).float_program();
}

}  // namespace headrace
