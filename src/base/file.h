// Reading files by mapping them, and writing them so that a failure damages nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace headrace {

// The whole file, paged in as it is read. A pipe is read into memory, where a FileLedger keeps it for
// the next reading. Throws Error `file-read`.
Bytes read_file(const std::string& path);

// Bytes that stay as they are if the file is overwritten. Nothing unless it is a regular one of up to 256
// MiB.
std::optional<Bytes> copy_of_small_file(const std::string& path);

// Writes to a temporary file beside `path`, which `commit` renames into place. Without a commit, whatever
// was at `path` stays as it was. A device or a pipe is written directly. Throws Error `file-write`.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  uint64_t size() const { return size_; }
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string destination_;  // `path_` with links followed
  std::string temporary_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

void write_file(const std::string& path, std::string_view bytes);

// Throws what writing `path` would throw, so that it is found before the long work.
void check_writable(const std::string& path);

}  // namespace headrace
