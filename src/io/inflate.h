// zlib for archives. Damaged data throws Malformed.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.h"

namespace headrace::io {

// A bare deflate stream, which must give exactly `size` bytes.
Bytes inflate_exactly(std::string_view compressed, uint64_t size);

inline bool is_gzip(std::string_view file) { return file.starts_with("\x1f\x8b"); }
// The content of a gzip file, or its first `limit` bytes.
Bytes gunzip(std::string_view file, size_t limit = SIZE_MAX);

// The CRC-32 of `bytes`, continuing from that of what came before them.
uint32_t zip_checksum(std::string_view bytes, uint32_t before = 0);

}  // namespace headrace::io
