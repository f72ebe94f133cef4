#include "base/ledger.h"

#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include "base/error.h"

namespace headrace {
namespace {

thread_local const FileLedger* current_ledger = nullptr;

std::optional<FileSet::key_type> identity_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileSet::key_type(status.st_dev, status.st_ino);
}

void enter_file(const std::string& path, FileSet& own, const FileSet& opposite) {
  const std::optional<FileSet::key_type> identity = identity_of(path);
  if (!identity) return;
  // The inode of a file that has gone may now be another's.
  if (const auto other = opposite.find(*identity);
      other != opposite.end() && identity_of(other->second) == identity) {
    throw Error("usage", cat("the output would overwrite an input, ", ticked(path)), "give it another name");
  }
  std::error_code unknown;
  own[*identity] = std::filesystem::absolute(path, unknown);
}

}  // namespace

FileLedger::FileLedger(FileSet inputs)
    : inputs_(std::move(inputs)), outer_(std::exchange(current_ledger, this)) {}

FileLedger::~FileLedger() { current_ledger = outer_; }

void FileLedger::add_input(const std::string& path) {
  if (current_ledger != nullptr) enter_file(path, current_ledger->inputs_, current_ledger->outputs_);
}

void FileLedger::add_output(const std::string& path) {
  if (current_ledger != nullptr) enter_file(path, current_ledger->outputs_, current_ledger->inputs_);
}

void FileLedger::forget_input(const std::string& path) {
  const std::optional<FileSet::key_type> identity = identity_of(path);
  if (current_ledger != nullptr && identity) current_ledger->inputs_.erase(*identity);
}

void FileLedger::add_piped(const std::string& path, const Bytes& content) {
  if (current_ledger != nullptr) current_ledger->piped_[path] = content;
}

std::optional<Bytes> FileLedger::piped(const std::string& path) {
  if (current_ledger == nullptr || !current_ledger->piped_.contains(path)) return std::nullopt;
  return current_ledger->piped_.at(path);
}

}  // namespace headrace
