#include "driver/language/client_model.h"

#include <utility>

#include "base/file.h"
#include "driver/language/stages.h"
#include "driver/open.h"
#include "driver/stages.h"
#include "formats/checkpoint/adapter.h"
#include "llm/tokenizer.h"
#include "program/attachments.h"
#include "program/program_file.h"
#include "target/target.h"

namespace headrace {

std::optional<ClientLanguageModel> ClientLanguageModel::open(const std::string& path,
                                                             const std::optional<std::string>& target,
                                                             Reporter& reporter) {
  ClientLanguageModel model;
  if (is_checkpoint({path})) {
    model.folder_ = path;
    model.program_ = language_program(path, LanguageStage::parsed, {}, reporter);
  } else {
    const Bytes file = read_file(path);
    if (!is_program_file(file)) return std::nullopt;
    model.program_ = parse_program(file, path);
    if (!is_language_model(model.program_)) return std::nullopt;
    model.is_quantized_ = true;
  }
  const std::optional<Mapping> mapping = std::exchange(model.program_.mapping, std::nullopt);
  model.target_ = target.value_or(mapping ? mapping->hardware.name : "hailo8");
  load_target(model.target_);  // refuses an unknown one before the long work
  return model;
}

ClientLanguageModel ClientLanguageModel::with_adapter(const std::string& name, const std::string& folder,
                                                      Reporter& reporter) const {
  ClientLanguageModel next = *this;
  carry_adapter(next.program_, name, folder, reporter);
  return next;
}

ClientLanguageModel ClientLanguageModel::optimized(const std::string& text_file, Reporter& reporter) const {
  if (folder_.empty()) {
    throw Error("runner-state",
                "optimize() needs the float weights, and the runner has only a quantized program",
                "call compile(), or give load_har() the Hugging Face folder");
  }
  ClientLanguageModel next = *this;
  next.program_ =
      language_program(folder_, LanguageStage::quantized, {.calibration = {.path = text_file}}, reporter);
  copy_adapters(program_, next.program_);
  next.is_quantized_ = true;
  return next;
}

std::string ClientLanguageModel::text_of(std::span<const int64_t> tokens) const {
  const Tokenizer tokenizer(program_);
  std::string text;
  for (const int64_t number : tokens) {
    if (number < 0 || number >= tokenizer.size()) {
      throw Error("calib-data",
                  cat("the data has the token ", number, ", but the tokenizer has ", tokenizer.size()),
                  "make the tokens with this model's tokenizer");
    }
    const auto token = static_cast<Token>(number);
    text += tokenizer.is_special(token) ? "\n" : tokenizer.bytes(token);
  }
  return text;
}

std::string ClientLanguageModel::compile(Reporter& reporter) const {
  ensure(is_quantized_, "compiling a model in float");
  Program program = program_;
  if (const std::optional<Target> target = load_target(target_))
    program.mapping = map_program(program, *target, {}, {}, reporter);
  std::string bytes;
  write_program(program, [&](std::string_view piece) { bytes += piece; });
  const std::vector<std::string> adapters = carried_adapters(program);
  reporter.warn(
      "not-a-hef",
      "compile() gives a headrace program, not a HEF: no Hailo chip loads it, whatever the file's name",
      cat("run it on the CPU with `headrace chat FILE", adapters.empty() ? "" : " --lora " + adapters[0],
          "`"));
  return bytes;
}

void ClientLanguageModel::save(const std::string& path) const {
  ensure(is_quantized_, "saving a model in float");
  check_output_path(path);
  save_program(program_, path);
}

}  // namespace headrace
