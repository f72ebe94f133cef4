// The first stage: from an archive and the user's settings to a float model that knows how to take images.
#pragma once

#include "base/function_ref.h"
#include "driver/network.h"
#include "driver/options.h"

namespace headrace {

struct ParsedModel {
  Archive archive;  // with the options and scripts applied
  GraphDumper dump;
  bool is_outdated = false;  // whether they have discarded the archive's quantized program
  Network network;
  std::optional<Preprocessing> preprocessing;
  Postprocessing postprocessing;

  Program float_program() const;
  // The same with the precisions that are forced on it, which can be mapped but not run.
  Program nominal_program(Reporter& reporter) const;
  // Gives a program of this model its name, its processing and its derivation.
  Program completed(Program program) const;

  // Runs `work`. An error that a script's command has caused then gives that command's place.
  void blaming_scripts(FunctionRef<void()> work) const;
};

// `example_inputs` is as for import_onnx.
ParsedModel parse_stage(Archive archive, const Options& options, Reporter& reporter,
                        const std::map<std::string, Tensor>& example_inputs = {});

}  // namespace headrace
