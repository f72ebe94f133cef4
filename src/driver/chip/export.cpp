#include "driver/chip/export.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>

#include "dfc/bundle/manifest.h"
#include "driver/chip/export_analysis.h"
#include "driver/chip/export_arrays.h"
#include "driver/chip/export_nms.h"
#include "driver/chip/export_repairs.h"
#include "driver/chip/export_scripts.h"
#include "driver/chip/ranges.h"
#include "driver/chip/subject.h"
#include "driver/language/refusals.h"
#include "driver/open.h"
#include "driver/shell.h"
#include "driver/stages.h"
#include "formats/onnx/export/write.h"
#include "formats/onnx/read.h"
#include "io/npy.h"
#include "target/target.h"

namespace headrace {
namespace {

// Rounding alone leaves about 100 dB, or 70 at outputs in float16. 8-bit arithmetic leaves 20 to 30.
constexpr double kLeastExactSnr = 60;
constexpr double kLeastApproximateSnr = 20;

std::vector<std::string> port_names(const std::vector<SourcePort>& ports) {
  std::vector<std::string> names;
  for (const SourcePort& port : ports) names.push_back(port.name);
  return names;
}

// DFC puts it before each layer's name, in scripts too.
std::string net_name_for(std::string name) {
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ? "net_" + name : name;
}

void check_export_request(const Options& options, const std::string& folder) {
  if (is_named_as_hef(folder)) {
    throw Error("no-hef", "`export` writes a folder, from which the vendor's compiler makes the HEF",
                "give -o the name of a folder");
  }
  std::vector<std::string> chips = target_names();
  std::erase(chips, "cpu");
  if (!options.target || std::ranges::count(chips, *options.target) == 0) {
    throw Error(
        "usage",
        options.target ? cat("the vendor's compiler has no target ", ticked(*options.target))
                       : "the chip must be named, since a HEF for the wrong one does not load",
        cat("pass --hw-arch with one of ", join(chips), "; `hailortcli fw-control identify` shows yours"));
  }
  if (!options.calibration.is_given()) {
    throw Error("calib-needed", "the vendor's compiler needs samples of the model's input",
                "pass --calib with a folder of images like those it will see, or an .npy or .npz file");
  }
}

std::vector<std::string> files_read(const ModelSource& source, const Options& options) {
  std::vector<std::string> paths = {source.path, options.calibration.path};
  for (const ScriptSource& script : options.scripts) paths.push_back(script.path);
  return paths;
}

class DfcExporter {
 public:
  DfcExporter(const ModelSource& source, const Options& options, const std::string& folder,
              Reporter& reporter)
      : options_(options),
        reporter_(reporter),
        folder_(folder, files_read(source, options)),
        manifest_path_(folder_.stage(std::string(kManifestFile))),
        readme_path_(folder_.stage("README.md")),
        staged_(parse_for_export(source, options, reporter)) {
    GraphDumper no_dump;
    Reporter told_already;
    network_ = build_network(archive(), no_dump, told_already);
    for (const auto& [name, text] : bundle_programs()) write_file(folder_.stage(name), text);
  }

  // Returns the manifest.
  std::string run(const DfcExportOptions& how) {
    repair(how);
    const ExportInputs inputs(archive(), network_, staged_.program, parts_, options_, reporter_);
    describe_parts(inputs);
    const std::map<size_t, Samples> samples = run_samples(inputs);
    for (const auto& [index, kept] : samples) write_script_of(index, inputs, kept);

    write_file(readme_path_, readme_of(bundle_));
    bundle_.files = folder_.checksums();
    std::string manifest = manifest_of(bundle_);
    write_file(manifest_path_, manifest);
    folder_.commit();
    return manifest;
  }

  const Bundle& bundle() const { return bundle_; }

 private:
  const Archive& archive() const { return staged_.archive; }
  int64_t chip_parts() const { return std::ranges::count(parts_, true, &ModelPart::is_on_chip); }

  void repair(const DfcExportOptions& how) {
    bundle_ = {.name = archive().name, .target = archive().target, .line = dfc_line_of(archive().target)};
    RepairedModel repaired = repaired_for_export(archive(), bundle_.line, how, reporter_);
    if (!repaired.has_chip_nodes) {
      throw Error("export-empty", "nothing of the model is left for the chip",
                  "`headrace check` says why; `headrace compile --target cpu` runs it on the CPU");
    }
    bundle_.repairs = std::move(repaired.repairs);
    bundle_.remaining = find_problems(repaired.parted, bundle_.line);
    std::erase_if(bundle_.remaining,
                  [](const Finding& finding) { return finding.problem->severity == Severity::note; });
    whole_ = repaired.parted.model;
    parts_ = separate_parts(Survey(std::move(repaired.parted)));
  }

  // From here on each part is what a reader finds in its file.
  void describe_parts(const ExportInputs& inputs) {
    for (ModelPart& part : parts_) {
      const int64_t number = std::ranges::count(bundle_.parts, part.is_on_chip, &BundlePart::is_on_chip) + 1;
      BundlePart& described = bundle_.parts.emplace_back(
          BundlePart{cat(part.is_on_chip ? "npu" : "host", number), part.is_on_chip,
                     port_names(part.model.graph.inputs), port_names(part.model.graph.outputs)});
      const std::string path = folder_.stage(described.stem + ".onnx");
      write_file(path, serialize_onnx(part.model, described.stem));
      part.model = parse_onnx(read_file(path), path);
      if (!part.is_on_chip) continue;
      described.net = net_name_for(chip_parts() == 1 ? bundle_.name : cat(bundle_.name, "_part", number));
      const Network& network = chip_networks_[bundle_.parts.size() - 1] = parse_chip_part(part.model);
      describe_chip_part(described, part.model, network);
    }
    const TensorsByName given = inputs.load(0).given;
    for (BundlePart& part : bundle_.parts) {
      for (ChipPort& port : part.chip_inputs) {
        const ExportInputs::Origin* origin = inputs.origin_of(port.name);
        if (origin != nullptr && !origin->is_transposed) port.taken = given.at(origin->input).shape();
      }
    }
    for (const SourcePort& port : whole_.graph.inputs)
      bundle_.inputs.push_back(port_with_type(port.name, Type::of(given.at(port.name))));
    bundle_.outputs = port_names(whole_.graph.outputs);
    bundle_.preparation = inputs.preparation();
    bundle_.labels = staged_.program.postprocessing.labels;
    bundle_.samples = inputs.count();
  }

  void write_reference(const std::string& file, const std::vector<std::string>& names,
                       const TensorsByName& tensors) {
    std::vector<NamedTensor> arrays;
    for (const std::string& name : names) arrays.push_back({cat("arr_", arrays.size()), tensors.at(name)});
    write_npz(folder_.stage(file), arrays);
  }

  // Compares the parts with the original, and writes the arrays. Returns some samples for each chip part.
  std::map<size_t, Samples> run_samples(const ExportInputs& inputs) {
    SourceRunner original(archive().source, archive().parse_options, options_.threads);
    std::vector<SourceRunner> runners;
    for (const ModelPart& part : parts_) runners.emplace_back(part.model, ParseOptions{}, options_.threads);
    std::map<size_t, ChipArrays> arrays;
    for (const auto& [index, network] : chip_networks_)
      arrays.try_emplace(index, bundle_.parts[index], inputs, folder_);

    OutputRatios agreement(whole_);
    for (int64_t index = 0; index < inputs.count(); ++index) {
      const ExportInputs::Sample sample = inputs.load(index);
      TensorsByName wanted = sample.own;
      TensorsByName got = sample.own;
      original.run(wanted);
      for (SourceRunner& runner : runners) runner.run(got);
      agreement.add(wanted, got);
      for (auto& [part, writer] : arrays) writer.add(index, sample, got);
      if (index == 0) {
        write_reference("reference_inputs.npz", port_names(bundle_.inputs), sample.given);
        write_reference("reference_outputs.npz", bundle_.outputs, wanted);
      }
      reporter_.progress("comparing with the original", index + 1, inputs.count());
    }
    const auto [output, snr] = agreement.worst();
    bundle_.snr = snr;
    refuse_if_different(output);
    std::map<size_t, Samples> samples;
    for (auto& [part, writer] : arrays) samples[part] = writer.finish();
    return samples;
  }

  void refuse_if_different(const std::string& worst_output) const {
    const bool approximates = std::ranges::any_of(bundle_.repairs, &Finding::is_approximate);
    const double least = approximates ? kLeastApproximateSnr : kLeastExactSnr;
    if (bundle_.snr >= least) return;
    std::vector<std::string_view> codes;
    for (const Finding& repair : bundle_.repairs) codes.push_back(repair.problem->code);
    throw Error(
        {Severity::error,
         "export-differs",
         "on the calibration data the repaired model differs from the original, so nothing is written",
         {cat("output ", ticked(worst_output), " agrees to ", std::round(bundle_.snr * 10) / 10,
              " dB, and needs ", least),
          cat("the repairs: ", codes.empty() ? "none" : join(codes))},
         approximates ? "leave out --approximate" : "this is likely a bug in headrace: please report it"});
  }

  void write_script_of(size_t index, const ExportInputs& inputs, const Samples& samples) {
    BundlePart& part = bundle_.parts[index];
    const Network& network = chip_networks_.at(index);
    ScriptPlan plan = {
        .net = part.net,
        .user_scripts = archive().scripts,
        .original_layers = named_layers(archive().source, network_.graph(), network_.source_layers,
                                        network_.findings.end_nodes),
        .layers = part.layers,
        .takes_input_commands = index == chip_networks_.begin()->first && inputs.are_prepared_on_chip(),
        .takes_output_commands = chip_parts() == 1,
        .input_steps = archive().directives.edits.inputs,
        .opt_level = options_.opt_level,
        .compression_level = options_.compression_level,
        .samples = inputs.count(),
        .has_min_snr = options_.min_snr.has_value(),
        .nms_file = part.nms_file()};
    for (size_t at = 0; at < part.chip_inputs.size(); ++at) {
      const ExportInputs::Origin* origin = inputs.origin_of(part.chip_inputs[at].name);
      if (origin == nullptr) continue;
      plan.layers[at].onnx_nodes.push_back(origin->input);  // the user's script knows it by that name
      if (!inputs.added_normalization() || inputs.added_normalization()->input != origin->input) continue;
      plan.normalization = inputs.added_normalization();
      plan.normalization->input = plan.layers[at].name;
    }
    ThreadPool pool(options_.threads);
    const Workshop shop = {pool, reporter_};
    plan.noisy_layers = noisy_layers(parts_[index].model, network, samples, options_.min_snr, shop);
    const Survey survey(PartedModel{parts_[index].model});
    for (const MatMulRisk& risk : matmuls_at_risk(survey, samples, shop)) {
      if (const NamedLayer* layer = layer_with_node(part.layers, risk.onnx_node))
        plan.widened_matmuls[layer->name] = risk.widened;
    }
    for (const Finding& finding : range_findings(survey, samples, shop, {})) {
      if (!finding.is_repaired) add_finding(bundle_.remaining, finding);
    }
    if (chip_parts() == 1) plan.nms = plan_nms(archive(), whole_, part);

    part.script = linted_script(std::move(plan), survey, bundle_.target, bundle_.remaining);
    write_file(folder_.stage(part.stem + ".alls"), part.script.text);
    if (!part.script.nms_json.empty()) write_file(folder_.stage(part.nms_file()), part.script.nms_json);
  }

  const Options& options_;
  Reporter& reporter_;
  ExportFolder folder_;
  std::string manifest_path_;
  std::string readme_path_;
  Staged staged_;
  Network network_;
  SourceModel whole_;  // repaired
  std::vector<ModelPart> parts_;
  std::map<size_t, Network> chip_networks_;  // by index into the parts
  Bundle bundle_;
};

void report_remaining(const Finding& finding, Reporter& reporter) {
  constexpr size_t kMostShown = 5;
  const Problem& problem = *finding.problem;
  Diagnostic message = {Severity::warning,
                        "export-remaining",
                        cat(problem.severity == Severity::error ? "DFC is expected to fail" : "DFC may fail",
                            " on what is exported: ", problem.title, " (", problem.code, ")"),
                        {},
                        cat(finding.is_approximate ? "--approximate repairs it. " : "", problem.fix)};
  if (!finding.onnx_nodes.empty())
    message.details.push_back(cat("at ", first_names(finding.onnx_nodes, kMostShown)));
  if (!finding.details.empty()) message.details.push_back(printable(finding.details[0]));
  reporter.report(message);
}

std::string export_summary(const Bundle& bundle, const std::string& folder) {
  std::string text =
      cat("Exported ", printable(bundle.name), " for ", bundle.target, " to ", printable(folder), "\n");
  for (const BundlePart& part : bundle.parts) {
    text += cat("  ", part.stem, ".onnx runs on the ", part.is_on_chip ? "chip" : "host", "\n");
    for (const std::string& change : part.script.changes)
      text += cat("    script: ", printable(change), "\n");
  }
  for (const Finding& repair : bundle.repairs) {
    const std::string caveats = caveats_of(repair);
    text += cat("  repaired ", repair.problem->code, " at ", count_of(std::ssize(repair.onnx_nodes), "node"),
                caveats.empty() ? "" : cat(" (", caveats, ")"), "\n");
  }
  text +=
      cat("On ", count_of(bundle.samples, "sample"), ", the parts give ", agreement_text(bundle.snr), ".\n");
  const int64_t errors = std::ranges::count(bundle.remaining, Severity::error,
                                            [](const Finding& finding) { return finding.problem->severity; });
  if (errors > 0)
    text += cat("DFC is expected to fail: README.md lists ", count_of(errors, "error"), " with no repair.\n");
  return cat(text, "Next, where DFC ", bundle.dfc_major_version(), ".x is installed:\n  ",
             shell_line({"python", std::filesystem::path(folder) / "compile_hef.py"}), "\n");
}

}  // namespace

DfcExport export_for_dfc(const ModelSource& source, const Options& options, const DfcExportOptions& how,
                         const std::string& folder, Reporter& reporter) {
  refuse_language_model(source, RefusedUse::dfc);
  check_export_request(options, folder);
  DfcExporter exporter(source, options, folder, reporter);
  std::string manifest = exporter.run(how);
  for (const Finding& finding : exporter.bundle().remaining) report_remaining(finding, reporter);
  return {std::move(manifest), export_summary(exporter.bundle(), folder)};
}

}  // namespace headrace
