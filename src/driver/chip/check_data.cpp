#include "driver/chip/check_data.h"

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "dfc/lint/lint.h"
#include "dfc/rules/apply.h"
#include "dfc/script/translate.h"
#include "driver/audit.h"
#include "driver/chip/data_problems.h"
#include "driver/chip/export_nms.h"
#include "driver/chip/ranges.h"
#include "driver/edits/edits.h"
#include "driver/preprocessing.h"
#include "driver/script.h"
#include "io/npy.h"
#include "target/target.h"

namespace headrace {
namespace {

// With fewer, DFC does not fine-tune unless it is told to.
constexpr int64_t kSamplesForFinetuning = 1024;

// Keeps the messages that are about a known problem as findings, and passes the others on.
class FindingList final : public Reporter {
 public:
  explicit FindingList(Reporter& others) : others_(others) {}

  void add(const Finding& place) { add_finding(findings, place); }

  // Returns whether it is about a known problem.
  bool take(const Diagnostic& diagnostic) {
    const Problem* problem = data_problem(diagnostic.code, diagnostic.severity);
    if (problem == nullptr) return false;
    Finding finding = {problem, {}, {diagnostic.message}, problem->repair_evidence.has_value()};
    std::ranges::copy(diagnostic.details, std::back_inserter(finding.details));
    if (!diagnostic.help.empty()) finding.details.push_back(diagnostic.help);
    add(finding);
    return true;
  }

  void report(const Diagnostic& diagnostic) override {
    // How headrace itself would follow a script or lay out an array says nothing about DFC.
    const bool is_about_us = diagnostic.severity == Severity::note &&
                             (diagnostic.code.starts_with("script-") || diagnostic.code == "calib-layout");
    if (!take(diagnostic) && !is_about_us) others_.report(diagnostic);
  }

  void progress(std::string_view task, int64_t done, int64_t total) override {
    others_.progress(task, done, total);
  }

  std::vector<Finding> findings;

 private:
  Reporter& others_;
};

std::optional<Preprocessing> preprocessing_of(const Archive& archive, const Shape& input,
                                              std::span<const InputEdit> steps, Reporter& reporter) {
  const std::optional<Preprocessing> stated = archive.parse_options.start_nodes.empty()
                                                  ? preprocessing_in_metadata(archive.source.metadata)
                                                  : std::nullopt;
  return choose_preprocessing(archive.image_options, stated, input, steps, reporter);
}

bool takes_normalized_images(const Archive& archive, const Survey& cut) {
  const std::vector<SourcePort>& inputs = cut.model().graph.inputs;
  Reporter silent;
  const std::optional<Preprocessing> how =
      preprocessing_of(archive, inputs.empty() ? Shape() : *cut.shape(inputs[0].name), {}, silent);
  const auto differs_from = [](float plain) { return [plain](float value) { return value != plain; }; };
  return how &&
         (std::ranges::any_of(how->mean, differs_from(0)) || std::ranges::any_of(how->std, differs_from(1)));
}

void add_script_faults(const Archive& archive, const Survey& cut, FindingList& list) {
  const Target chip = load_target(archive.target).value();
  const std::vector<ScriptFault> faults =
      lint_scripts(archive.scripts, cut, takes_normalized_images(archive, cut),
                   chip.clusters * chip.controllers_per_cluster);
  const auto is_about_nms = [](const ScriptFault& fault) {
    return std::ranges::count(nms_problems(), fault.problem) > 0;
  };
  const bool repairs_nms = std::ranges::any_of(faults, is_about_nms) && export_writes_nms_file(archive);
  for (const ScriptFault& fault : faults) {
    const bool is_repaired = is_about_nms(fault) ? repairs_nms : fault.problem->repair_evidence.has_value();
    Finding finding = {fault.problem, fault.onnx_nodes, {}, is_repaired};
    if (fault.place)
      finding.details = {cat(fault.place->position(), fault.detail.empty() ? "" : ": ", fault.detail)};
    list.add(finding);
  }
}

// Only these bear on the data. They are read without the model, so that a wrong name elsewhere is no
// obstacle.
std::vector<InputEdit> scripted_input_steps(const Archive& archive, const Survey& cut) {
  if (archive.scripts.empty()) return archive.directives.edits.inputs;
  Reporter told_already;
  std::vector<InputEdit> steps;
  for (InputEdit step : translate_scripts(archive.scripts, nullptr, told_already).edits.inputs) {
    int number = 0;
    const std::string named = step.input;
    for (const SourcePort& port : cut.model().graph.inputs) {
      if (without_scope(named) != cat("input_layer", ++number) && named != port.name && !named.empty())
        continue;
      step.input = port.name;
      steps.push_back(step);
    }
  }
  return steps;
}

std::vector<NamedTensor> given_arrays(const CalibrationOptions& options) {
  if (std::error_code unknown; options.path.empty() || std::filesystem::is_directory(options.path, unknown))
    return options.arrays;
  const Bytes file = read_file(options.path);
  return is_npy(file) || is_npz(file) ? read_arrays(options.path) : options.arrays;
}

// Of the first input, since the user may give DFC the same array.
void check_array_layout(const CalibrationOptions& options, const std::vector<PortType>& inputs,
                        FindingList& list) {
  std::vector<NamedTensor> arrays = given_arrays(options);
  if (arrays.empty()) return;
  if (arrays.size() == 1 && inputs.size() == 1) arrays[0].name.clear();
  const Shape& input = inputs[0].type.shape;
  const SampleStack stack(inputs[0], by_input(inputs, arrays)[0]);
  const Shape& given = stack.array().shape();
  const std::optional<bool> channels_last = has_image_channels_last(input);
  const bool is_channels_first = channels_last && *channels_last == stack.is_transposed();
  if (!is_channels_first && (given.rank() == 4 || input.rank() < 3)) return;
  list.add({data_problem("calib-layout", Severity::warning),
            {},
            {cat("the array for ", ticked(inputs[0].name), " is ", given)},
            true});
}

void check_calibration(Archive archive, const Survey& cut, const Options& options, FindingList& list) {
  const std::vector<InputEdit> steps = scripted_input_steps(archive, cut);
  archive.directives = {.edits = {.inputs = steps}};
  GraphDumper no_dump;
  Reporter told_already;
  const Network network = build_network(archive, no_dump, told_already);
  std::vector<PortType> inputs;
  for (const GraphPort& port : network.graph().inputs())
    inputs.push_back({port.name, network.graph().type(port.value)});
  const std::optional<Preprocessing> preprocessing =
      inputs.empty() ? std::nullopt
                     : preprocessing_of(archive, inputs[0].type.shape,
                                        steps_before(archive.directives.edits, inputs[0].name), list);
  const CalibrationData data =
      open_calibration(options.calibration, inputs, preprocessing, sets_normalization(archive.image_options),
                       list, frame_maker(network, archive));
  check_array_layout(options.calibration, inputs, list);
  if (archive.scripts.empty() && data.available < kSamplesForFinetuning) {
    list.add({data_problem("calib-level", Severity::note),
              {},
              {cat("the data has ", count_of(data.available, "sample"))},
              true});
  }
  ThreadPool pool(options.threads);
  const Workshop shop = {pool, list};
  audit_calibration(data, archive, network, shop);
  for (const Finding& finding : range_findings(cut, data.samples, shop, steps)) list.add(finding);
}

}  // namespace

std::vector<Finding> check_data_and_scripts(Archive archive, const Survey& cut, const Options& options,
                                            Reporter& reporter) {
  FindingList list(reporter);
  if (!options.scripts.empty()) archive.scripts = read_scripts(options.scripts, list);
  if (!archive.scripts.empty()) add_script_faults(archive, cut, list);
  if (!options.calibration.is_given()) {
    for (const Finding& finding : unmeasured_range_findings(cut)) list.add(finding);
    return std::move(list.findings);
  }
  try {
    check_calibration(std::move(archive), cut, options, list);
  } catch (const Error& error) {
    if (!list.take(error.diagnostic())) throw;
  }
  return std::move(list.findings);
}

}  // namespace headrace
