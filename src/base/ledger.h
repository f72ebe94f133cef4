// What a job has read and written. It keeps the job from writing over what it reads, whichever it does first
// and by whatever link.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "base/bytes.h"

namespace headrace {

// Absolute paths of regular files, by device and inode.
using FileSet = std::map<std::pair<uint64_t, uint64_t>, std::string>;

// While one exists, `read_file` and `OutputFile` on its thread enter their files in it. An inner one hides
// the outer.
class FileLedger {
 public:
  explicit FileLedger(FileSet inputs = {});
  FileLedger(const FileLedger&) = delete;
  FileLedger& operator=(const FileLedger&) = delete;
  ~FileLedger();

  const FileSet& inputs() const { return inputs_; }

  // These throw Error `usage` for a file that is both. With no ledger, or no such file, they do nothing.
  static void add_input(const std::string& path);
  static void add_output(const std::string& path);

  // For an input that has been read, and is to be updated in place.
  static void forget_input(const std::string& path);

  // A pipe gives its content only once, and a job may look at a file before it reads it.
  static void add_piped(const std::string& path, const Bytes& content);
  static std::optional<Bytes> piped(const std::string& path);

 private:
  // They fill up behind the owner's back.
  mutable FileSet inputs_;
  mutable FileSet outputs_;
  mutable std::map<std::string, Bytes> piped_;
  const FileLedger* outer_;
};

}  // namespace headrace
