#include "driver/client.h"

#include <algorithm>
#include <set>

#include "dfc/client/hn_writer.h"
#include "dfc/client/parameters.h"
#include "dfc/client/start_shapes.h"
#include "driver/edits/edits.h"
#include "driver/network.h"
#include "driver/open.h"
#include "driver/script.h"
#include "driver/shell.h"
#include "driver/stages.h"
#include "program/program_file.h"

namespace headrace {
namespace {

// A key of the source model's metadata.
constexpr const char* kFpOptimizedKey = "client_fp_optimized";

// The model as it was parsed, before any script.
Archive without_script(Archive archive) {
  archive.quantized.reset();
  archive.scripts.clear();
  archive.directives = {};
  return archive;
}

// The same, taken through the parse stage again, whose messages the user has already had.
class NativeNetwork {
 public:
  explicit NativeNetwork(const Archive& archive) : archive_(without_script(archive)) {
    network_ = quiet_network(archive_);
    // A last activation that we leave to the host is part of its layer for the vendor.
    const ImportedModel& imported = network_.imported;
    std::vector<SourceLayer> uncut =
        name_layers(archive.source, imported, uncut_nodes(archive.source, imported));
    if (uncut.size() == network_.source_layers.size()) network_.source_layers = std::move(uncut);
  }

  ParsedSource source() const { return {archive_.source, network_.imported, network_.source_layers}; }

 private:
  Archive archive_;
  Network network_;
};

Program program_at(const Archive& archive, ClientStage stage, Reporter& reporter) {
  if (stage == ClientStage::quantized) return load_quantized(source_of(archive), {}, reporter);
  return load_float(source_of(stage == ClientStage::native ? without_script(archive) : archive), {},
                    reporter);
}

std::vector<ClientPort> client_ports(const std::vector<PortType>& ports, const ChannelAxes& axes) {
  std::vector<ClientPort> described;
  for (const auto& [name, type] : ports)
    described.push_back({name, type, type.shape.rank() > -axes.of(name) ? axes.of(name) : -1});
  return described;
}

// Nothing unless the script has `nms_postprocess`.
std::optional<NmsLayout> nms_layout_of(const ModelEdits& edits, const Program& program,
                                       const ParsedSource& native) {
  if (!edits.detector || !program.postprocessing.detects()) return std::nullopt;
  const std::string& input = native.imported.graph.inputs()[0].name;
  const std::vector<int64_t> own = nhwc_sizes(*native.data_shape(input), ChannelAxes(native).of(input));
  const std::vector<InputEdit> steps = steps_before(edits, input);
  const auto resize = std::ranges::find(steps, InputStep::resize, &InputEdit::step);
  const auto [height, width] = resize == steps.end() ? std::array{own[1], own[2]} : resize->size;
  return NmsLayout{program.postprocessing, edits.detector->max_per_class.value_or(NmsLayout::kUsualProposals),
                   static_cast<int>(height), static_cast<int>(width)};
}

ScriptedEnds scripted_ends(const ModelEdits& edits, const Program& program, const ParsedSource& native) {
  ScriptedEnds ends;
  std::set<std::string> taken;
  for (const SourceLayer& layer : native.layers) taken.insert(layer.name());
  for (const auto& [input, type] : input_types(program)) {
    ends.inputs[input].shape = type.shape;
    for (const InputEdit& edit : steps_before(edits, input)) {
      const std::string kind = edit.step == InputStep::normalize ? "normalization"
                               : edit.step == InputStep::resize  ? "resize"
                                                                 : "format_conversion";
      std::string name = edit.name;
      for (int number = 1; name.empty() || !taken.insert(name).second; ++number) name = cat(kind, number);
      ends.inputs[input].steps.push_back({name, kind});
    }
  }
  if (const std::optional<NmsLayout> nms = nms_layout_of(edits, program, native)) {
    ends.nms_layer = cat(nms->head.head, "_nms_postprocess");
    ends.nms_sizes = nhwc_sizes(nms->shape(), -1);
  }
  return ends;
}

Options with_start_shapes_resolved(Options options, const ModelSource& source) {
  if (options.parse.start_nodes.empty() || options.parse.input_shapes.empty()) return options;
  const OpenedFile file = open_model(source);
  if (const auto* archive = std::get_if<Archive>(&file))
    options.parse = with_shapes_by_tensor(options.parse, archive->source.graph);
  return options;
}

void warn_of_discarding(std::string_view reason, Reporter& reporter) {
  reporter.warn("quantization-discarded", cat(reason, ", so the model is no longer quantized"),
                "call optimize() again");
}

}  // namespace

Archive translate_model(const ModelSource& source, const Options& options,
                        const std::map<std::string, int>& channel_axes, Reporter& reporter) {
  Staged parsed = parse(source, with_start_shapes_resolved(options, source), reporter);
  const std::vector<PortType> inputs = input_types(parsed.program);
  for (const auto& [name, axis] : channel_axes) {
    const auto input = std::ranges::find(inputs, name, &PortType::name);
    if (input == inputs.end()) {
      throw Error("input-name", cat("net_input_format names ", ticked(name), ", which is no input"),
                  "use the names of the ONNX file's inputs");
    }
    if (axis >= input->type.shape.rank()) {
      throw Error("input-shape",
                  cat("input ", ticked(name), " is ", input->type.shape, ", and has no axis ", axis),
                  "give net_input_format one entry for each axis");
    }
    state_channel_axis(parsed.archive.source, name, axis);
  }
  return std::move(parsed.archive);
}

Archive open_client_archive(const ModelSource& source, const Options& options) {
  OpenedFile file = open_model(source);
  auto* archive = std::get_if<Archive>(&file);
  if (archive == nullptr) {
    throw Error("file-kind", cat(ticked(source.path), " is a compiled program, not an archive"),
                "run it with headrace.load(), or give the file that save_har() wrote");
  }
  apply_options(*archive, options);
  return std::move(*archive);
}

void save_client_archive(Archive archive, bool is_fp_optimized, const std::string& path) {
  archive.source.metadata.erase(kFpOptimizedKey);
  if (is_fp_optimized) archive.source.metadata[kFpOptimizedKey] = "yes";
  save_archive(archive, path);
}

bool was_saved_fp_optimized(const Archive& archive) {
  return !archive.quantized && archive.source.metadata.contains(kFpOptimizedKey);
}

Archive with_script(Archive archive, const ScriptSource& script, bool appends, Reporter& reporter) {
  const bool was_quantized = archive.quantized.has_value();
  if (appends) {
    Archive longer = without_script(archive);
    longer.scripts = archive.scripts;
    const ModelScript added = load_scripts({script}, reporter).front();
    if (std::ranges::count(longer.scripts, added) == 0) longer.scripts.push_back(added);
    apply_scripts(longer, {}, reporter);
    archive.scripts = longer.scripts;
    apply_options(archive, {.directives = longer.directives});
  } else {
    apply_scripts(archive, {.scripts = {script}}, reporter);
  }
  if (!archive.quantized) load_float(source_of(archive), {}, reporter);
  if (was_quantized && !archive.quantized)
    warn_of_discarding("the script asks for another model than the one that was optimized", reporter);
  return archive;
}

std::string compile_to_bytes(const Archive& archive, Reporter& reporter) {
  std::string bytes;
  write_program(compile(source_of(archive), {}, reporter), [&](std::string_view piece) { bytes += piece; });
  const std::string command =
      shell_line({"headrace", "export", archive.name + ".har", "--to", "dfc", "--hw-arch", archive.target,
                  "--calib", "YOUR_DATA", "-o", archive.name + "_dfc"});
  reporter.warn(
      "not-a-hef",
      "compile() gives a headrace program, not a HEF: no Hailo chip loads it, whatever the file's name",
      cat("run it on the CPU with `headrace run` or headrace.load()",
          archive.target == "cpu"
              ? ""
              : "; for the chip, call export_dfc(folder), or after save_har() run: " + command));
  return bytes;
}

std::string hn_of(const Archive& archive, bool is_scripted, Reporter& reporter) {
  const ModelEdits& edits = archive.directives.edits;
  if (!is_scripted || edits == ModelEdits{})
    return write_hn(NativeNetwork(archive).source(), archive.name, {});
  const Program program = load_float(source_of(archive), {}, reporter);
  // The edits may have ended the model earlier.
  Archive cut = archive;
  cut.parse_options.end_nodes.clear();
  for (const PortType& output : output_types(program)) cut.parse_options.end_nodes.push_back(output.name);
  const NativeNetwork native(edits == ModelEdits{edits.inputs} ? archive : cut);
  return write_hn(native.source(), archive.name, scripted_ends(edits, program, native.source()));
}

std::vector<NamedTensor> parameters_of(const Archive& archive) {
  std::vector<NamedTensor> values;
  for (const LayerParameter& parameter : layer_parameters(NativeNetwork(archive).source())) {
    // A copy, which the caller may change in place.
    values.push_back(
        {parameter.key(archive.name), Tensor::of(parameter.shown, parameter.value().to_vector<float>())});
  }
  return values;
}

Archive with_parameters(Archive archive, std::span<const NamedTensor> values, Reporter& reporter) {
  const std::vector<LayerParameter> parameters = layer_parameters(NativeNetwork(archive).source());
  if (assign_parameters(archive.source, parameters, archive.name, values) && archive.quantized) {
    archive.quantized.reset();
    warn_of_discarding("the weights have changed", reporter);
  }
  return archive;
}

ClientSession::ClientSession(const Archive& archive, ClientStage stage, std::optional<float> score_threshold,
                             Reporter& reporter)
    : program_(program_at(archive, stage, reporter)) {
  const NativeNetwork native(archive);
  const ChannelAxes axes(native.source());
  inputs_ = client_ports(input_types(program_), axes);
  outputs_ = client_ports(output_types(program_), axes);
  if (stage != ClientStage::native) nms_ = nms_layout_of(archive.directives.edits, program_, native.source());
  if (!nms_) {
    if (score_threshold)
      reporter.note("argument-ignored", "`nms_score_threshold` has no effect without nms_postprocess");
    return;
  }
  if (const int64_t batch = inputs_[0].type.shape[0]; batch != 1) {
    throw Error("not-offered", cat("headrace does not offer NMS for a model with a batch of ", batch),
                "give net_input_shapes a batch of 1");
  }
  float& threshold = nms_->head.score_threshold;
  threshold = score_threshold.value_or(threshold);
  if (std::clamp(threshold, 0.0F, 1.0F) != threshold)
    throw Error("usage", cat("nms_score_threshold is ", threshold, ", but must be from 0 to 1"));
  outputs_ = {{"nms", {DType::float32, nms_->shape()}}};
}

std::vector<NamedTensor> ClientSession::run(std::span<const NamedTensor> arrays) {
  std::call_once(prepared_, [this] { model_ = std::make_unique<Model>(program_, 0); });
  std::vector<NamedTensor> results = model_->run(arrays);
  if (nms_) results = {{outputs_[0].name, boxes_by_class(results, *nms_)}};
  return results;
}

}  // namespace headrace
