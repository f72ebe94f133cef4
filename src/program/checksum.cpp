#include "program/checksum.h"

#include <array>

namespace headrace {
namespace {

constexpr size_t kCrcStride = 16;

// Table k holds each byte's effect when k more bytes follow it, so a stride's look-ups are independent.
constexpr auto kCrcTables = [] {
  std::array<std::array<uint32_t, 256>, kCrcStride> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1U ^ ((crc & 1U) != 0 ? 0xedb88320U : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

}  // namespace

uint32_t checksum(std::string_view bytes, uint32_t crc) {
  crc = ~crc;
  for (; bytes.size() >= kCrcStride; bytes.remove_prefix(kCrcStride)) {
    uint32_t next = 0;
    for (size_t i = 0; i < kCrcStride; ++i) {
      const uint32_t carried = i < 4 ? crc >> (8 * i) : 0;
      next ^= kCrcTables[kCrcStride - 1 - i][(static_cast<uint8_t>(bytes[i]) ^ carried) & 0xffU];
    }
    crc = next;
  }
  for (const char byte : bytes) crc = crc >> 8U ^ kCrcTables[0][(static_cast<uint8_t>(byte) ^ crc) & 0xffU];
  return ~crc;
}

}  // namespace headrace
