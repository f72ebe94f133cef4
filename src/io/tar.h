#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/file.h"

namespace headrace {

// Whether the bytes begin with a tar header, plain or gzip-compressed.
bool is_tar(const Bytes& file);

// The regular files of a ustar, GNU or pax archive, by name without a leading "./". They are views of `file`
// unless it is compressed. Names are as untrusted as the file, so never use one as a path.
// Throws Error `archive-read`, with `name` in the message.
std::map<std::string, Bytes> parse_tar(const Bytes& file, const std::string& name);

// Writes a pax archive with no times or owners, so the same members always give the same bytes.
// Each member starts at a multiple of 512 bytes.
class TarWriter {
 public:
  explicit TarWriter(OutputFile& file) : file_(file) {}

  // The member's content is `parts`, end to end.
  void add(const std::string& name, std::initializer_list<std::string_view> parts);
  // Ends the archive. The caller then commits the file.
  void finish();

 private:
  OutputFile& file_;
};

}  // namespace headrace
