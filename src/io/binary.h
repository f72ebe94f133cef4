// What this folder's parsers share. `headrace::io` holds the names that only this folder uses.
#pragma once

#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/text.h"

namespace headrace::io {

// Why a file cannot be read, as a clause. The public readers turn it into an Error that names the file.
class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
void require(bool condition, const Parts&... reason) {
  if (!condition) throw Malformed(cat(reason...));
}

// Reads fields in order. Running off the end throws Malformed, so offsets from a file need no other check.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes, std::endian order = std::endian::little)
      : bytes_(bytes), order_(order) {}

  uint64_t offset() const { return offset_; }
  uint64_t remaining() const { return bytes_.size() - offset_; }

  Cursor at(uint64_t offset) const { return Cursor(bytes_, order_).skip(offset); }
  Cursor& skip(uint64_t size) {
    require(size <= remaining(), "it is truncated");
    offset_ += size;
    return *this;
  }
  std::string_view take(uint64_t size) { return bytes_.substr(skip(size).offset_ - size, size); }

  uint64_t integer(int size) {
    const std::string_view field = take(size);
    uint64_t value = 0;
    for (int i = 0; i < size; ++i)
      value = value << 8U | static_cast<uint8_t>(field[order_ == std::endian::big ? i : size - 1 - i]);
    return value;
  }
  uint8_t u8() { return integer(1); }
  uint16_t u16() { return integer(2); }
  uint32_t u32() { return integer(4); }
  uint64_t u64() { return integer(8); }

 private:
  std::string_view bytes_;
  std::endian order_;
  uint64_t offset_ = 0;
};

template <int Size>
std::string little_endian(uint64_t value) {
  std::string bytes;
  for (int i = 0; i < Size; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

}  // namespace headrace::io
