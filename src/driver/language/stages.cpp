#include "driver/language/stages.h"

#include <algorithm>
#include <filesystem>

#include "driver/language/windows.h"
#include "driver/network.h"
#include "formats/checkpoint/decoder.h"
#include "formats/checkpoint/merge.h"
#include "llm/import/text_files.h"
#include "lower/lower.h"
#include "program/attachments.h"
#include "quant/grouped/quantize.h"

namespace headrace {
namespace {

void refuse_other_options(const Options& options) {
  const auto refuse_if = [](bool is_given, std::string_view flags) {
    if (is_given)
      throw Error("usage", cat(flags, " would have no effect on a language model"), "leave that out");
  };
  refuse_if(options.parse != ParseOptions{}, "--input-shape, --start-node-names or --end-node-names");
  refuse_if(options.image != ImageOptions{} || options.output != OutputOptions{}, "a setting for images");
  refuse_if(options.directives || !options.scripts.empty(), "a model script");
  refuse_if(options.tunes_quantization() || options.analyses_noise,
            "--opt-level, --compression-level, --min-snr or --analyze-noise");
  refuse_if(options.calibration.size && !options.calibration.is_given(), "without --calib, --calib-size");
}

DecoderOptions decoder_options(const DecoderConfig& config, const LanguageOptions& given,
                               LanguageStage stage) {
  if (given.context_length > config.longest_context) {
    throw Error("usage", cat("--context-length is ", *given.context_length,
                             ", but the model was made for at most ", config.longest_context, " tokens"));
  }
  DecoderOptions options = {
      .context_length =
          given.context_length.value_or(std::min(LanguageOptions::kDefaultContext, config.longest_context)),
      .adapter_rank = given.lora_rank.value_or(LanguageOptions::kDefaultRank),
      .adapter_dtype = stage == LanguageStage::parsed ? DType::float32 : DType::float16};
  options.most_tokens = std::min(options.most_tokens, options.context_length);
  return options;
}

std::string folder_name(const std::string& folder) {
  const std::filesystem::path path = std::filesystem::absolute(folder).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename();
}

}  // namespace

bool is_checkpoint(const ModelSource& source) {
  std::error_code unknown;
  return !source.archive && !source.bytes && std::filesystem::is_directory(source.path, unknown);
}

Program language_program(const std::string& folder, LanguageStage stage, const Options& options,
                         Reporter& reporter) {
  check_options(options);
  Checkpoint checkpoint = read_checkpoint(folder);
  refuse_other_options(options);
  // A program that is only mapped reads no text.
  std::vector<Attachment> text;
  if (stage != LanguageStage::typed) text = read_text_files(folder, checkpoint.config.vocabulary, reporter);
  std::vector<Tensor> windows;
  if (stage == LanguageStage::quantized && options.calibration.is_given()) {
    const Tokenizer tokenizer(Program{.attachments = text});
    windows = calibration_windows(options.calibration, checkpoint.config, tokenizer, reporter);
  }
  const DecoderOptions sizes = decoder_options(checkpoint.config, options.language, stage);
  if (const std::string& adapter = options.language.merged_lora; !adapter.empty()) {
    ThreadPool pool(options.threads);
    checkpoint = merge_adapter(std::move(checkpoint), adapter,
                               stage == LanguageStage::typed ? nullptr : &pool, reporter);
  }
  DecoderGraphs decoder = build_decoder(checkpoint, sizes);
  GraphDumper dump(options.dump_dir);
  dump("import", decoder.graphs.front());
  if (stage != LanguageStage::parsed) {
    ThreadPool pool(options.threads);
    const GroupingOptions how = {options.language.weight_bits.value_or(4), stage == LanguageStage::typed,
                                 windows};
    quantize_to_groups(decoder.graphs, how, {pool, reporter});
    dump("quantize", decoder.graphs.front());
  }

  std::vector<EntryPoint> entries;
  for (const Graph& graph : decoder.graphs)
    entries.push_back({cat(static_cast<DecoderEntry>(entries.size())), &graph});
  Program program = lower(entries, decoder.modules);
  program.name = options.name.value_or(folder_name(folder));
  program.findings.calibration_samples = std::ssize(windows);
  program.attachments = std::move(text);
  attach(program, kArchitectureAttachment, checkpoint.config.architecture);
  return program;
}

}  // namespace headrace
