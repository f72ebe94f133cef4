#include "driver/parse_stage.h"

#include <algorithm>

#include "driver/derivation.h"
#include "driver/edits/edits.h"
#include "driver/heads.h"
#include "driver/layer_lookup.h"
#include "driver/open.h"
#include "driver/preprocessing.h"
#include "driver/script.h"
#include "driver/staging.h"
#include "lower/lower.h"
#include "quant/overrides.h"
#include "quant/quantize.h"

namespace headrace {
namespace {

std::optional<Preprocessing> preprocessing_of_parsed(const Archive& archive, const Graph& graph,
                                                     Reporter& reporter) {
  const bool has_input = !graph.inputs().empty();
  const std::string input = has_input ? graph.inputs()[0].name : "";
  const Shape shape = has_input ? graph.shape(graph.inputs()[0].value) : Shape();
  // The metadata says nothing of a tensor further in.
  const bool is_files_own = archive.parse_options.start_nodes.empty() ||
                            std::ranges::count(archive.source.graph.inputs, input, &SourcePort::name) > 0;
  const auto stated = is_files_own ? preprocessing_in_metadata(archive.source.metadata) : std::nullopt;
  const std::vector<InputEdit> steps = steps_before(archive.directives.edits, input);
  std::optional<Preprocessing> chosen =
      choose_preprocessing(archive.image_options, stated, shape, steps, reporter);
  if (chosen && stated && steps.empty() && archive.image_options == ImageOptions{})
    reporter.note("preprocess-metadata", cat("preprocessing is from the exporter's metadata: ", *chosen));
  return chosen;
}

Program program_of_graph(const ParsedModel& model, const Graph& graph) {
  Program program = lower(graph, model.archive.source.node_names());
  program.findings = model.network.findings;
  return model.completed(std::move(program));
}

}  // namespace

ParsedModel parse_stage(Archive archive, const Options& options, Reporter& reporter,
                        const std::map<std::string, Tensor>& example_inputs) {
  const bool was_quantized = archive.quantized.has_value();
  apply_options(archive, options);
  apply_scripts(archive, options, reporter);

  ParsedModel model = {.archive = std::move(archive), .dump = GraphDumper(options.dump_dir)};
  model.is_outdated = was_quantized && !model.archive.quantized;
  model.blaming_scripts([&] {
    in_stage("parse", [&] {
      model.network = build_network(model.archive, model.dump, reporter, example_inputs);
      model.preprocessing = preprocessing_of_parsed(model.archive, model.network.graph(), reporter);
      model.postprocessing = choose_postprocessing(model.archive, model.network, reporter);
    });
  });
  return model;
}

Program ParsedModel::float_program() const { return program_of_graph(*this, network.graph()); }

Program ParsedModel::nominal_program(Reporter& reporter) const {
  Program program = float_program();
  const QuantizationSettings& settings = archive.directives.quantization;
  if (settings.layers.empty() || !needs_calibration(network.graph())) return program;
  const QuantizationSettings forced = with_own_names(settings, program, reporter);
  return program_of_graph(*this, with_nominal_scales(network.graph(), forced.layers));
}

Program ParsedModel::completed(Program program) const {
  program.name = archive.name;
  program.preprocessing = preprocessing;
  program.postprocessing = postprocessing;
  program.findings.derivation = encoded_derivation(archive);
  return program;
}

void ParsedModel::blaming_scripts(FunctionRef<void()> work) const {
  try {
    work();
  } catch (const Error& error) {
    const std::string& code = error.code();
    if (code != "model-edit" && code != "postprocess" && code != "forced-range") throw;
    throw placed_in_scripts(error, archive);
  }
}

}  // namespace headrace
