#include "driver/language/perplexity.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "driver/evaluate/bootstrap.h"
#include "driver/language/stages.h"
#include "driver/language/windows.h"
#include "driver/open.h"
#include "driver/stages.h"
#include "llm/decoder.h"
#include "program/attachments.h"

namespace headrace {
namespace {

constexpr TextFlag kScoredText = {"--data", "eval-data"};

// Only the second half of a window is scored, so that every token has a context. This is the first token
// whose prediction counts.
int64_t first_predictor(int64_t length) { return length / 2; }

void check_scoring_options(const ModelSource& source, const EvaluationOptions& how) {
  if (!how.images.empty() || how.score_threshold || how.iou_threshold) {
    throw Error("usage",
                "--images, --score-threshold or --iou-threshold would have no effect on a language model",
                "leave that out");
  }
  if (how.limit && *how.limit < 1)
    throw Error("usage", cat("--limit is ", *how.limit, ", but must be at least 1"));
  if (how.float_model.empty()) return;
  if (is_checkpoint(source)) {
    throw Error("eval-model",
                cat("--float is for a compiled program, and ", ticked(source.path), " is the float model"),
                "leave it out");
  }
  if (!is_checkpoint({how.float_model})) {
    throw Error("eval-model", cat("for a language model --float takes a Hugging Face folder, and ",
                                  ticked(how.float_model), " is not a folder"));
  }
}

TokenWindows scored_windows(const Program& program, const WindowedText& text, const EvaluationOptions& how) {
  constexpr int64_t kUsualLength = 512;
  constexpr int64_t kShortest = 3;
  const int64_t context = decoder_sizes(program).context_length;
  const int64_t length = how.window_length.value_or(std::min(kUsualLength, context));
  if (length < kShortest || length > context) {
    throw Error("usage",
                cat("--window-length is ", length, ", but must be from ", kShortest,
                    " to the context length, ", context),
                "--context-length sets that when the model is compiled");
  }
  TokenWindows windows = text.windows(Tokenizer(program), length);
  if (how.limit && *how.limit < std::ssize(windows)) windows.resize(*how.limit);
  return windows;
}

Program float_twin_of_decoder(const Program& program, const WindowedText& text, const TokenWindows& windows,
                              const EvaluationOptions& how) {
  Reporter silent;
  Program twin =
      load_float({how.float_model}, {.language = {.context_length = std::ssize(windows[0])}}, silent);
  if (decoder_sizes(twin).vocabulary != decoder_sizes(program).vocabulary ||
      twin.states.size() != program.states.size() || scored_windows(twin, text, how) != windows) {
    throw Error("eval-model",
                cat(ticked(how.float_model),
                    " is not the model that the program was compiled from: their "
                    "tokens or their numbers of blocks differ"),
                "give --float the folder that `headrace compile` was given");
  }
  return twin;
}

// For each window, the sum of its scored tokens' negative log-likelihoods.
std::vector<double> surprises(Program program, const TokenWindows& windows, int threads,
                              std::string_view task, Reporter& reporter) {
  DecoderSession decoder(std::make_shared<const Executable>(std::move(program)), threads);
  std::vector<float> chances(decoder.sizes().vocabulary);
  std::vector<double> sums;
  for (const std::span<const Token> window : windows) {
    reporter.progress(task, std::ssize(sums), std::ssize(windows));
    double& sum = sums.emplace_back();
    decoder.score(window.first(window.size() - 1), [&](int64_t first, const View& logits) {
      for (int64_t row = std::max<int64_t>(0, first_predictor(std::ssize(window)) - first);
           row < logits.shape[0]; ++row) {
        std::copy_n(reinterpret_cast<const float*>(logits.row(row)), chances.size(), chances.begin());
        best_kernels().softmax({chances.data(), 1, std::ssize(chances)}, true);
        const Token next = window[first + row + 1];
        if (next >= std::ssize(chances))
          throw Error("index-range",
                      cat("token ", next, " is not among the ", chances.size(), " of the vocabulary"));
        sum -= chances[next];
      }
    });
    if (!std::isfinite(sum)) {
      throw Error("eval-model",
                  cat("while ", task, ", the logits of window ", sums.size(), " are not finite"),
                  "check the model's weights for NaN and infinity");
    }
  }
  reporter.progress(task, std::ssize(windows), std::ssize(windows));
  return sums;
}

}  // namespace

bool holds_language_model(const ModelSource& source) {
  if (is_checkpoint(source)) return true;
  const OpenedFile file = open_model(source);
  return std::holds_alternative<Program>(file) && is_language_model(std::get<Program>(file));
}

Perplexities measure_perplexity(const ModelSource& source, const Options& options,
                                const EvaluationOptions& how, Reporter& reporter) {
  check_scoring_options(source, how);
  // The text is checked before the long work.
  std::optional<Program> in_float;
  std::optional<Program> quantized;
  Reporter told_later;
  if (is_checkpoint(source)) {
    in_float = load_float(source, options, told_later);
  } else {
    quantized = load_quantized(source, options, reporter);
  }
  const WindowedText text(how.data, kScoredText);
  const TokenWindows windows = scored_windows(in_float ? *in_float : *quantized, text, how);
  if (!how.float_model.empty()) in_float = float_twin_of_decoder(*quantized, text, windows, how);
  if (!quantized) quantized = load_quantized(source, options, reporter);
  if (!in_float) {
    reporter.note("eval-alone", "only the quantized model is scored",
                  "pass --float with the folder that the program was compiled from, to compare");
  }

  const int64_t length = std::ssize(windows[0]);
  Perplexities result = {quantized->name, std::ssize(windows), length,
                         std::ssize(windows) * (length - 1 - first_predictor(length))};
  const auto perplexity = [&](const std::vector<double>& sums, std::span<const int> weights) {
    return std::exp(std::inner_product(sums.begin(), sums.end(), weights.begin(), 0.0) /
                    static_cast<double>(result.scored_tokens));
  };
  const std::vector<int> once(windows.size(), 1);
  const std::vector<double> got =
      surprises(std::move(*quantized), windows, options.threads, "scoring the quantized model", reporter);
  result.quantized = perplexity(got, once);
  if (!in_float) return result;

  const std::vector<double> wanted =
      surprises(std::move(*in_float), windows, options.threads, "scoring the float model", reporter);
  const auto increase = [&](std::span<const int> weights) {
    return std::vector{100 * (perplexity(got, weights) / perplexity(wanted, weights) - 1)};
  };
  ThreadPool pool(1);
  result.in_float = perplexity(wanted, once);
  result.increase = increase(once)[0];
  result.increase_interval = bootstrap_intervals(result.windows, increase, pool)[0];
  return result;
}

}  // namespace headrace
