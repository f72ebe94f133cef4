// As much of the zip format as .npz files use. Readers throw Malformed.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/file.h"

namespace headrace::io {

struct ZipMember {
  std::string name;
  uint16_t flags = 0;
  uint16_t method = 0;
  uint32_t checksum = 0;
  uint64_t size = 0;
  Bytes stored;
};

bool is_zip(std::string_view file);
std::vector<ZipMember> list_zip(const Bytes& file);
// A member that is not compressed comes as a view, and its checksum is left unchecked so that it stays
// unread.
Bytes extract(const ZipMember& member);

// Stores members uncompressed and undated, each starting at a multiple of 64 bytes.
class ZipWriter {
 public:
  static constexpr size_t kMaxNameSize = 0xffff;

  explicit ZipWriter(OutputFile& file) : file_(file) {}

  void add(const std::string& name, std::initializer_list<std::string_view> parts);
  void finish();

 private:
  OutputFile& file_;
  std::string directory_;
  uint64_t count_ = 0;
};

}  // namespace headrace::io
