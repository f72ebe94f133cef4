// The models that an evaluation compares.
#pragma once

#include "base/reporter.h"
#include "driver/options.h"

namespace headrace {

// Finds the float and the quantized model in what the user gave. There is at least one of them, and if there
// are both, they have the same inputs, outputs and processing.
class Contenders {
 public:
  // `float_model` is the file that a compiled program was made of, or empty. Throws Error `eval-model`.
  Contenders(const ModelSource& source, const std::string& float_model, const Options& options,
             Reporter& reporter);

  // Either model, for what they have in common.
  const Program& either() const { return in_float_ ? *in_float_ : *quantized_; }
  bool has_both() const { return in_float_ && (quantized_ || quantizes_); }
  // Whether flags set the normalization, now or when the archive was made. A program does not remember.
  bool user_normalizes() const { return user_normalizes_; }
  const std::optional<Program>& in_float() const { return in_float_; }
  // Quantizes if that is still to do, so the data should be checked first.
  std::optional<Program> quantized() const;

 private:
  const ModelSource& source_;
  const Options& options_;
  Reporter& reporter_;
  std::optional<Program> in_float_;
  std::optional<Program> quantized_;
  bool quantizes_;
  bool user_normalizes_;
};

}  // namespace headrace
