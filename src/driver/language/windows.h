// Text files as windows of tokens, to calibrate on and to score.
#pragma once

#include "base/reporter.h"
#include "driver/options.h"
#include "formats/checkpoint/checkpoint.h"
#include "llm/tokenizer.h"

namespace headrace {

using TokenWindows = std::vector<std::vector<Token>>;

// A flag that names a text file, and the code of its errors.
struct TextFlag {
  std::string_view name;
  std::string_view error_code;
};

// It reads the file once, since that may be a pipe. Both calls throw the flag's Error.
class WindowedText {
 public:
  // Also throws Error `file-read`.
  WindowedText(std::string path, const TextFlag& flag);

  // Its tokens, cut as llama.cpp cuts them: one window follows another, what is left over is dropped, and a
  // begin token replaces the first of each. There is at least one.
  TokenWindows windows(const Tokenizer& tokenizer, int64_t length) const;

 private:
  std::string path_;
  TextFlag flag_;
  std::string text_;
};

// Those that `--calib` and `--calib-size` ask for, spread evenly. Throws Error `calib-data`.
std::vector<Tensor> calibration_windows(const CalibrationOptions& options, const DecoderConfig& config,
                                        const Tokenizer& tokenizer, Reporter& reporter);

}  // namespace headrace
