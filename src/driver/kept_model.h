// A model that a caller keeps for long, during which its file may be overwritten.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/held_file.h"
#include "base/ledger.h"
#include "driver/model.h"
#include "driver/options.h"

namespace headrace {

// Its program is specialised for the CPU only once that is needed.
class KeptModel {
 public:
  // `sources` are the files that the program was made of, which it must not be saved over.
  KeptModel(Program program, FileSet sources, int threads, Engine engine = Engine::cpu);

  // As `load` in stages.h, but the model no longer needs the file to run, within the limits of
  // copy_of_small_file.
  static std::shared_ptr<KeptModel> open(const ModelSource& source, const Options& options, Engine engine,
                                         Reporter& reporter,
                                         const std::map<std::string, Tensor>& example_inputs);

  const Program& program() const { return file_ ? model_->program() : program_; }
  const FileSet& sources() const { return sources_; }
  int threads() const { return threads_; }
  Model& model();

  // Throws Error `file-changed` if the weights were left in a file that has since been written into.
  void save(const std::string& path) const;

 private:
  Program program_;
  FileSet sources_;
  int threads_;
  Engine engine_;
  // With this, the program is the model's, whose weights are still in the file as they were before packing.
  std::optional<HeldFile> file_;
  std::once_flag prepared_;
  std::unique_ptr<Model> model_;
};

}  // namespace headrace
