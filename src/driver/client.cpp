#include "driver/client.h"

#include "dfc/client/hn_writer.h"
#include "dfc/client/parameters.h"
#include "driver/network.h"
#include "driver/open.h"
#include "driver/stages.h"
#include "program/program_file.h"

namespace headrace {
namespace {

// The model as it was parsed, before any script.
Archive without_script(Archive archive) {
  archive.quantized.reset();
  return archive;
}

// The same, taken through the parse stage again, whose messages the user has already had.
class NativeNetwork {
 public:
  explicit NativeNetwork(const Archive& archive) : archive_(without_script(archive)) {
    GraphDumper no_dumps;
    Reporter silent;
    network_ = build_network(archive_, no_dumps, silent);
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

}  // namespace

Archive translate_model(const ModelSource& source, const Options& options,
                        const std::map<std::string, int>& channel_axes, Reporter& reporter) {
  Staged parsed = parse(source, options, reporter);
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

std::string compile_to_bytes(const Archive& archive, Reporter& reporter) {
  std::string bytes;
  write_program(compile(source_of(archive), {}, reporter), [&](std::string_view piece) { bytes += piece; });
  reporter.warn(
      "not-a-hef",
      "compile() gives a headrace program, not a HEF: no Hailo chip loads it, whatever the file's name",
      "run it on the CPU with `headrace run` or headrace.load(); for the chip, see `headrace export`, "
      "and compile with the vendor's compiler");
  return bytes;
}

std::string hn_of(const Archive& archive, bool /*is_scripted*/, Reporter& /*reporter*/) {
  return write_hn(NativeNetwork(archive).source(), archive.name, {});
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
    reporter.warn("quantization-discarded", "the weights have changed, so the model is no longer quantized",
                  "call optimize() again");
  }
  return archive;
}

ClientSession::ClientSession(const Archive& archive, ClientStage stage, Reporter& reporter)
    : program_(program_at(archive, stage, reporter)) {
  const ChannelAxes axes(NativeNetwork(archive).source());
  inputs_ = client_ports(input_types(program_), axes);
  outputs_ = client_ports(output_types(program_), axes);
}

std::vector<NamedTensor> ClientSession::run(std::span<const NamedTensor> arrays) {
  std::call_once(prepared_, [this] { model_ = std::make_unique<Model>(program_, 0); });
  return model_->run(arrays);
}

}  // namespace headrace
