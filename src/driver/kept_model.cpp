#include "driver/kept_model.h"

#include <filesystem>
#include <utility>

#include "base/file.h"
#include "driver/open.h"
#include "driver/stages.h"
#include "driver/staging.h"
#include "program/attachments.h"
#include "program/program_file.h"

namespace headrace {
namespace {

bool is_program_on_disk(const ModelSource& source) {
  std::error_code unknown;
  return !source.bytes && std::filesystem::is_regular_file(source.path, unknown) &&
         is_program_file(source.content());
}

}  // namespace

KeptModel::KeptModel(Program program, FileSet sources, int threads, Engine engine)
    : program_(std::move(program)), sources_(std::move(sources)), threads_(threads), engine_(engine) {}

std::shared_ptr<KeptModel> KeptModel::open(const ModelSource& source, const Options& options, Engine engine,
                                           Reporter& reporter,
                                           const std::map<std::string, Tensor>& example_inputs) {
  const FileLedger ledger;
  const auto keep = [&](std::optional<Bytes> bytes, Reporter& listener) {
    Program program =
        load({source.path, std::move(bytes), source.archive}, options, listener, example_inputs);
    return std::make_shared<KeptModel>(std::move(program), ledger.inputs(), options.threads, engine);
  };
  std::optional<HeldFile> file;
  if (engine == Engine::cpu && is_program_on_disk(source)) file = HeldFile::open(source.path);
  if (!file) {
    auto kept = keep(source.bytes ? source.bytes : copy_of_small_file(source.path), reporter);
    // A model with no mapping is refused here, and not at its first run.
    if (engine == Engine::dataflow) kept->model();
    return kept;
  }

  // The engine packs most programs' weights, and a copy of the file beside those would double their memory.
  auto kept = keep(file->bytes(), reporter);
  if (is_language_model(kept->program_) || runs_from_its_file(kept->program_)) {
    file->bytes().evict();
    std::optional<Bytes> copy = copy_of_small_file(source.path);
    MutedReporter already_told(reporter);
    return copy ? keep(std::move(copy), already_told) : kept;
  }
  const Bytes mapped = file->bytes();
  kept->file_ = std::move(file);
  kept->model();
  mapped.evict();
  return kept;
}

Model& KeptModel::model() {
  std::call_once(prepared_, [this] {
    model_ = std::make_unique<Model>(file_ ? std::move(program_) : program_, threads_, engine_);
  });
  return *model_;
}

void KeptModel::save(const std::string& path) const {
  const FileLedger ledger(sources_);
  check_output_path(path);
  if (!file_) return save_program(program_, path);

  const std::optional<Bytes> content = file_->copy();
  if (!content) {
    throw Error("file-changed",
                cat(ticked(file_->path()), " was overwritten after this program was loaded from it"),
                "the program still runs, but to save it, compile it again");
  }
  // The rest of the program may have been adjusted on loading.
  Program stored = parse_program(*content, file_->path());
  Program whole = program();
  whole.constants = std::move(stored.constants);
  whole.attachments = std::move(stored.attachments);
  save_program(whole, path);
}

}  // namespace headrace
