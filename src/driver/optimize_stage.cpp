#include "driver/optimize_stage.h"

#include <algorithm>
#include <cmath>

#include "driver/audit.h"
#include "driver/edits/edits.h"
#include "driver/edits/input_steps.h"
#include "driver/layer_lookup.h"
#include "driver/preprocessing.h"
#include "driver/staging.h"
#include "lower/lower.h"
#include "quant/kept_scales.h"
#include "quant/quantize.h"

namespace headrace {
namespace {

// Below this, task accuracy has usually gone.
constexpr float kAlarmingSnr = 10;

Samples audited_samples(const ParsedModel& model, CalibrationOptions calibration, const Workshop& shop) {
  const Archive& archive = model.archive;
  const Graph& graph = model.network.graph();
  if (!calibration.is_given()) {
    if (!needs_calibration(graph)) return {};
    throw Error(
        "calib-needed",
        cat(model.is_outdated ? "the archive was quantized with other settings, and " : "",
            "quantizing needs samples of the model's input"),
        "pass --calib with a folder of about 64 images like those it will see, or an .npy or .npz file");
  }
  std::vector<PortType> inputs;
  for (const GraphPort& port : graph.inputs()) inputs.push_back({port.name, graph.type(port.value)});
  if (!calibration.size) calibration.size = archive.directives.quantization.calibration_size;
  const CalibrationData data =
      open_calibration(calibration, inputs, model.preprocessing, sets_normalization(archive.image_options),
                       shop.reporter, frame_maker(model.network, archive));
  if (data.samples.count < data.available)
    shop.reporter.note("calib-size", cat("using ", data.samples.count, " of the ", data.available,
                                         " samples, spread evenly; --calib-size takes more"));
  audit_calibration(data, archive, model.network, shop);
  return data.samples;
}

// The script's settings, under the flags.
QuantizationSettings settings_in_force(const ParsedModel& model, const Options& options, Reporter& reporter) {
  const Directives& directives = model.archive.directives;
  QuantizationSettings settings = directives.quantization;
  if (options.opt_level) settings.opt_level = options.opt_level;
  if (options.compression_level) settings.four_bit_share = static_cast<float>(*options.compression_level) / 5;
  if (settings.layers.empty()) return settings;
  // An input's range is in the program's units, but its first integers come after the host's steps.
  for (LayerQuantization& entry : settings.layers) {
    const bool is_input =
        std::ranges::count(model.network.graph().inputs(), entry.layer, &GraphPort::name) > 0;
    if (is_input && entry.output_range)
      entry.output_range = normalized_range(steps_before(directives.edits, entry.layer), *entry.output_range);
  }
  return with_own_names(std::move(settings), model.float_program(), reporter);
}

void report_no_calibration(const ParsedModel& model, const Options& options, Reporter& reporter) {
  const std::string reason = is_already_quantized(model.network.graph())
                                 ? "the model is already quantized, and keeps its own scales"
                                 : "the model has no layer for the NPU, and stays in float";
  if (options.tunes_quantization() || options.analyses_noise) {
    reporter.warn(
        "not-calibrated",
        cat(reason, ", so --opt-level, --compression-level, --min-snr and --analyze-noise have no effect"));
  } else {
    reporter.note("not-calibrated", reason);
  }
  if (options.calibration.size && !options.calibration.is_given())
    reporter.warn("not-calibrated", "--calib-size has no effect without --calib");
  if (model.archive.directives.quantization != QuantizationSettings{})
    reporter.warn("not-calibrated", "nothing is calibrated, so the quantization settings have no effect");
}

void warn_of_noise(const Program& program, const Options& options, Reporter& reporter) {
  const Findings& findings = program.findings;
  if (!findings.snr) return;
  const Layer& worst = *std::ranges::find(program.main().layers, findings.noisiest_layer, &Layer::name);
  const std::string figure = cat(std::round(*findings.snr * 10) / 10, " dB, at ", describe(worst));
  if (options.min_snr > findings.snr && findings.opt_level) {
    reporter.warn("min-snr",
                  cat("--min-snr is ", *options.min_snr,
                      " dB, but with every layer widened the model reaches only ", figure),
                  options.compression_level > 0
                      ? "lower --compression-level, or ask for less"
                      : "more calibration samples may help; otherwise ask for less");
  } else if (*findings.snr < kAlarmingSnr) {
    reporter.warn("low-snr", cat("the quantized model is noisy: ", figure),
                  "check the preprocessing; then try --opt-level 3, or --min-snr 20; --analyze-noise names "
                  "the worst layers");
  }
}

void warn_of_new_normalization(const Program& calibrated, const std::optional<Preprocessing>& now,
                               Reporter& reporter) {
  const std::optional<Preprocessing>& before = calibrated.preprocessing;
  if (!before || !now || !calibrated.findings.opt_level) return;
  if (before->mean == now->mean && before->std == now->std && before->bgr == now->bgr) return;
  reporter.warn("preprocess-changed",
                cat("the archive's scales and SNR were found with other preprocessing: ", *before),
                "pass --calib to calibrate it again");
}

// It uses up the model's graph.
Program quantize_parsed(ParsedModel& model, const Options& options, Reporter& reporter) {
  ThreadPool pool(options.threads);
  const Workshop shop = {pool, reporter};
  const Samples samples = audited_samples(model, options.calibration, shop);
  if (!needs_calibration(model.network.graph())) report_no_calibration(model, options, reporter);
  const QuantizeOptions how = {settings_in_force(model, options, reporter), options.min_snr,
                               options.analyses_noise};
  QuantizedGraph quantized = quantize_graph(std::move(model.network.imported.graph), samples, how, shop);
  model.dump("quantize", quantized.graph);

  Program program = lower(quantized.graph, model.archive.source.node_names());
  program.findings = std::move(quantized.findings);
  program.findings.end_nodes = model.network.findings.end_nodes;
  program.findings.aliases = model.network.findings.aliases;
  warn_of_noise(program, options, reporter);
  return program;
}

}  // namespace

Staged optimize_stage(ParsedModel model, const Options& options, Reporter& reporter) {
  Program program;
  if (model.archive.quantized && !options.asks_for_quantization()) {
    program = *model.archive.quantized;
    warn_of_new_normalization(program, model.preprocessing, reporter);
  } else {
    model.blaming_scripts(
        [&] { program = in_stage("optimize", [&] { return quantize_parsed(model, options, reporter); }); });
  }
  program = model.completed(std::move(program));
  model.archive.quantized = program;
  return {std::move(model.archive), std::move(program)};
}

}  // namespace headrace
