#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace headrace {

// A file that stays open and mapped. Deleting it, or renaming another over it, does no harm. Writing into it
// changes `bytes`, and after a truncation even reading them is fatal, so later readers take a `copy`.
class HeldFile {
 public:
  // For a regular file. Nothing if it cannot be opened and mapped.
  static std::optional<HeldFile> open(const std::string& path);

  const std::string& path() const { return path_; }
  const Bytes& bytes() const { return bytes_; }
  // The content as it was on opening. Nothing if it has changed.
  std::optional<Bytes> copy() const;

 private:
  struct Close {
    void operator()(std::FILE* stream) const { std::fclose(stream); }
  };

  HeldFile() = default;

  std::string path_;
  std::unique_ptr<std::FILE, Close> stream_;
  Bytes bytes_;
  size_t hash_ = 0;  // since a time of modification can be too coarse, or be set back
};

}  // namespace headrace
