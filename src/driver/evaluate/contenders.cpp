#include "driver/evaluate/contenders.h"

#include "driver/arrays.h"
#include "driver/open.h"
#include "driver/preprocessing.h"
#include "driver/stages.h"

namespace headrace {
namespace {

std::string interface_text(const Program& program) {
  const auto text = [](const std::vector<PortType>& ports) {
    std::vector<std::string> each;
    for (const auto& [name, type] : ports) each.push_back(cat(ticked(name), " ", type));
    return join(each);
  };
  return cat(text(input_types(program)), " to ", text(output_types(program)));
}

// A program that takes plain pixels, from a file that does not, has had a script put the normalization
// inside.
std::optional<InputEdit> normalization_inside(const Program& program, const Archive& archive) {
  const auto is_plain = [](const Preprocessing& how) {
    return std::ranges::count(how.mean, 0.0F) == std::ssize(how.mean) &&
           std::ranges::count(how.std, 1.0F) == std::ssize(how.std);
  };
  const std::optional<Preprocessing> stated = preprocessing_in_metadata(archive.source.metadata);
  if (!program.preprocessing || !is_plain(*program.preprocessing) || !stated || is_plain(*stated) ||
      archive.directives != Directives{} || program.main().inputs.size() != 1)
    return std::nullopt;
  return InputEdit{.step = InputStep::normalize, .mean = stated->mean, .std = stated->std};
}

// The float model, given the program's shapes, end nodes and processing.
Program float_twin_of(const Program& program, const ModelSource& source, Reporter& reporter) {
  const OpenedFile file = open_model(source);
  const auto* archive = std::get_if<Archive>(&file);
  if (archive == nullptr) {
    throw Error("eval-model", cat("--float takes an ONNX file or an archive, and ", ticked(source.path),
                                  " is a compiled program"));
  }
  Options options;
  const SourceGraph& graph = archive->source.graph;
  for (const auto& [name, type] : input_types(program)) {
    if (std::ranges::count(graph.inputs, name, &SourcePort::name) > 0)
      options.parse.input_shapes[name] = type.shape.to_vector();
  }
  const std::map<std::string, int> producers = producers_of(graph);
  for (const Port& output : program.main().outputs) {
    if (producers.contains(output.name)) options.parse.end_nodes.push_back(output.name);
  }
  if (std::ranges::equal(graph.outputs, program.main().outputs, {}, &SourcePort::name, &Port::name))
    options.parse.end_nodes.clear();

  if (const std::optional<InputEdit> normalization = normalization_inside(program, *archive)) {
    options.directives = Directives{.edits = {.inputs = {*normalization}}};
    reporter.note(
        "preprocess-metadata",
        "the program takes plain pixels, and the float model gets them normalized as its metadata says");
  }

  Reporter silent;
  Program twin = load_float(source, options, silent);
  if (interface_text(twin) != interface_text(program)) {
    throw Error({Severity::error,
                 "eval-model",
                 cat(ticked(source.path), " is not the model that the program was compiled from"),
                 {cat("it takes ", interface_text(twin)), cat("the program takes ", interface_text(program))},
                 "give --float the file that `headrace compile` was given"});
  }
  twin.preprocessing = program.preprocessing;
  twin.postprocessing = program.postprocessing;
  return twin;
}

}  // namespace

Contenders::Contenders(const ModelSource& source, const std::string& float_model, const Options& options,
                       Reporter& reporter)
    : source_(source), options_(options), reporter_(reporter), quantizes_(options.asks_for_quantization()) {
  const OpenedFile file = open_model(source);
  if (const auto* archive = std::get_if<Archive>(&file)) {
    if (!float_model.empty()) {
      throw Error(
          "eval-model",
          cat("--float is for a compiled program, and ", ticked(source.path), " has its float model in it"),
          "leave it out");
    }
    quantizes_ = quantizes_ || archive->quantized;
    // Quantizing parses the model again, and reports then.
    Reporter silent;
    in_float_ = load_float(source, options, quantizes_ ? silent : reporter);
    return;
  }
  quantized_ = load_quantized(source, options, reporter);
  if (!float_model.empty()) in_float_ = float_twin_of(*quantized_, {float_model}, reporter);
}

std::optional<Program> Contenders::quantized() const {
  return quantizes_ ? load_quantized(source_, options_, reporter_) : quantized_;
}

}  // namespace headrace
