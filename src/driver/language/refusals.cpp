#include "driver/language/refusals.h"

#include <filesystem>

#include "base/file.h"
#include "driver/language/stages.h"
#include "driver/shell.h"
#include "formats/checkpoint/checkpoint.h"
#include "formats/checkpoint/peft.h"
#include "program/attachments.h"
#include "program/program_file.h"

namespace headrace {
namespace {

std::string_view reason_to_refuse(RefusedUse use) {
  switch (use) {
    case RefusedUse::archive:
      return "it goes from its folder to a program in one step, with no archive between";
    case RefusedUse::qdq:
      return "a qdq file cannot hold its KV cache, nor activations whose scales are found as it runs";
    case RefusedUse::dfc: break;
  }
  return "headrace cannot prepare one for the vendor's compiler, whose form for a KV cache is not public";
}

Error language_refusal(const std::string& path, RefusedUse use, std::string help) {
  return {"language-model", cat(ticked(path), " is a language model, and ", reason_to_refuse(use)),
          use == RefusedUse::dfc ? help + "; for the chip, take a HEF of the vendor's GenAI model zoo"
                                 : std::move(help)};
}

bool is_language_program(const ModelSource& source) {
  std::error_code unknown;
  if (source.archive || (!source.bytes && !std::filesystem::is_regular_file(source.path, unknown)))
    return false;
  const Bytes file = source.content();
  return is_program_file(file) && is_language_model(parse_program(file, source.path));
}

}  // namespace

void refuse_language_model(const ModelSource& source, RefusedUse use) {
  if (use != RefusedUse::archive && is_language_program(source)) {
    throw language_refusal(source.path, use,
                           cat(ticked(shell_line({"headrace", "chat", source.path})), " runs it on the CPU"));
  }
  std::error_code unknown;
  if (!is_checkpoint(source) ||
      (!std::filesystem::exists(source.path + "/config.json", unknown) && !is_peft_folder(source.path)))
    return;
  read_checkpoint(source.path);
  throw language_refusal(source.path, use,
                         cat(ticked(shell_line({"headrace", "compile", source.path, "-o", "model.hrp"})),
                             " makes a program for the CPU"));
}

}  // namespace headrace
