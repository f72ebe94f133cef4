#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

// The CRC-32 of zlib and PNG, continued from `crc`. The runtime links no third-party library.
uint32_t checksum(std::string_view bytes, uint32_t crc = 0);

}  // namespace headrace
