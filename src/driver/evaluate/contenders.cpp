#include "driver/evaluate/contenders.h"

#include "driver/arrays.h"
#include "driver/derivation.h"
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

// The float model, given the program's shapes, cut, edits and processing.
Program float_twin_of(const Program& program, const ModelSource& source) {
  if (!std::holds_alternative<Archive>(open_model(source))) {
    throw Error("eval-model", cat("--float takes an ONNX file or an archive, and ", ticked(source.path),
                                  " is a compiled program"));
  }
  const std::optional<Derivation> derivation = derivation_of(program);
  if (!derivation) {
    throw Error("eval-model", "the program does not say how its model was cut and edited",
                "compile it again, or evaluate its archive");
  }
  const Options options = {.parse = derivation->parse, .directives = Directives{.edits = derivation->edits}};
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
    : source_(source),
      options_(options),
      reporter_(reporter),
      quantizes_(options.asks_for_quantization()),
      user_normalizes_(sets_normalization(options.image)) {
  const OpenedFile file = open_model(source);
  if (const auto* archive = std::get_if<Archive>(&file)) {
    if (!float_model.empty()) {
      throw Error(
          "eval-model",
          cat("--float is for a compiled program, and ", ticked(source.path), " has its float model in it"),
          "leave it out");
    }
    quantizes_ = quantizes_ || archive->quantized;
    user_normalizes_ = user_normalizes_ || sets_normalization(archive->image_options);
    // Quantizing parses the model again, and reports then.
    Reporter silent;
    in_float_ = load_float(source, options, quantizes_ ? silent : reporter);
    return;
  }
  quantized_ = load_quantized(source, options, reporter);
  if (!float_model.empty()) in_float_ = float_twin_of(*quantized_, {float_model});
}

std::optional<Program> Contenders::quantized() const {
  return quantizes_ ? load_quantized(source_, options_, reporter_) : quantized_;
}

}  // namespace headrace
