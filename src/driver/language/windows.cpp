#include "driver/language/windows.h"

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text_file.h"
#include "quant/samples.h"

namespace headrace {

WindowedText::WindowedText(std::string path, const TextFlag& flag) : path_(std::move(path)), flag_(flag) {
  const auto not_text = [&](std::string_view what) {
    return Error(
        std::string(flag.error_code),
        cat("for a language model ", flag.name, " takes a text file, and ", ticked(path_), " ", what),
        "give one file of plain text, in UTF-8 or UTF-16");
  };
  if (std::error_code unknown; std::filesystem::is_directory(path_, unknown)) throw not_text("is a folder");
  text_ = plain_text(read_file(path_).text());
  if (text_.find('\0') != std::string::npos) throw not_text("is binary");
}

TokenWindows WindowedText::windows(const Tokenizer& tokenizer, int64_t length) const {
  std::vector<Token> tokens = tokenizer.encode(text_);
  const std::optional<Token> begin = tokenizer.begin_token();
  if (begin) tokens.insert(tokens.begin(), *begin);
  if (std::ssize(tokens) < length) {
    throw Error(
        std::string(flag_.error_code),
        cat(ticked(path_), " has ", count_of(std::ssize(tokens), "token"), ", and a window takes ", length),
        cat("give ", flag_.name, " a longer text"));
  }
  TokenWindows windows;
  for (auto first = tokens.begin(); tokens.end() - first >= length; first += length) {
    windows.emplace_back(first, first + length);
    if (begin) windows.back().front() = *begin;
  }
  return windows;
}

std::vector<Tensor> calibration_windows(const CalibrationOptions& options, const DecoderConfig& config,
                                        const Tokenizer& tokenizer, Reporter& reporter) {
  constexpr int64_t kWindowLength = 256;
  constexpr int64_t kFewWindows = 16;
  constexpr int64_t kHeldMegabytes = 3000;
  if (options.path.empty()) {
    throw Error("calib-data", "a language model is calibrated on text, not on arrays",
                "give the path of a text file");
  }
  const int64_t length = std::min(kWindowLength, config.longest_context);
  const TokenWindows all = WindowedText(options.path, {"--calib", "calib-data"}).windows(tokenizer, length);
  int64_t count = std::min(options.size.value_or(CalibrationOptions::kDefaultSize), std::ssize(all));
  if (count != std::ssize(all) || count < options.size) {
    reporter.note("calib-size", cat("calibrating on ", count, " of the text's ",
                                    count_of(std::ssize(all), "window"), " of ", length, " tokens"));
  }

  // The most that is held of a window: the input of the MLP's last layer, and two tensors before it.
  const int64_t window_bytes = 4 * length * (config.hidden + 2 * config.width);
  if (const int64_t room = std::max<int64_t>(1, kHeldMegabytes * 1'000'000 / window_bytes); count > room) {
    reporter.note("calib-memory", cat("only ", room, " of the ", count, " windows are used, to hold at most ",
                                      kHeldMegabytes, " MB of activations"));
    count = room;
  }
  if (count < kFewWindows) {
    reporter.warn(
        "calib-few",
        cat("with only ", count_of(count, "window"), " of ", length, " tokens, calibration gains less"),
        cat("use ", CalibrationOptions::kDefaultSize, " windows, which is about 70 kB of English"));
  }
  std::vector<Tensor> windows;
  for (const int64_t index : evenly_spaced(count, std::ssize(all))) windows.push_back(Tensor::of(all[index]));
  return windows;
}

}  // namespace headrace
