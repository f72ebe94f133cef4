#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "base/bytes.h"

namespace headrace {

// A regular file that is mapped for long. Deleting it, or renaming another over it, does no harm. Writing
// into it changes the bytes, and after a truncation even reading them is fatal, so ask first.
class HeldFile {
 public:
  // Throws Error `file-read`.
  explicit HeldFile(std::string path);

  const std::string& path() const { return path_; }
  const Bytes& bytes() const { return bytes_; }
  bool is_unchanged() const;

 private:
  struct Close {
    void operator()(std::FILE* stream) const { std::fclose(stream); }
  };

  std::string path_;
  Bytes bytes_;
  size_t hash_;  // since a time of modification can be too coarse, or be set back
  std::unique_ptr<std::FILE, Close> stream_;
};

}  // namespace headrace
