#include "dfc/hef/digests.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "program/checksum.h"

namespace headrace {
namespace {

constexpr size_t kMd5Block = 64;
using Md5State = std::array<uint32_t, 4>;

template <class Value>
std::string bytes_in_memory(const Value& value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Integer>
std::string big_endian_bytes(Integer value) {
  std::string bytes = bytes_in_memory(value);
  std::ranges::reverse(bytes);
  return bytes;
}

// RFC 1321, section 3.4.
void add_md5_blocks(Md5State& state, std::string_view blocks) {
  constexpr std::array<int, 16> kRotations = {7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};
  std::array<uint32_t, 64> sines = {};
  for (int step = 0; step < 64; ++step)
    sines[step] = static_cast<uint32_t>(std::ldexp(std::abs(std::sin(step + 1)), 32));

  for (; !blocks.empty(); blocks.remove_prefix(kMd5Block)) {
    std::array<uint32_t, 16> words = {};
    std::memcpy(words.data(), blocks.data(), kMd5Block);
    Md5State mixed = state;
    for (int step = 0; step < 64; ++step) {
      const auto [a, b, c, d] = mixed;
      const int round = step / 16;
      const Md5State logic = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
      const std::array<int, 4> word = {step, 5 * step + 1, 3 * step + 5, 7 * step};
      const uint32_t sum = a + logic[round] + sines[step] + words[word[round] % 16];
      mixed = {d, b + std::rotl(sum, kRotations[4 * round + step % 4]), b, c};
    }
    for (size_t index = 0; index < state.size(); ++index) state[index] += mixed[index];
  }
}

}  // namespace

std::string md5_digest(std::string_view bytes) {
  Md5State state = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
  const size_t whole = bytes.size() / kMd5Block * kMd5Block;
  add_md5_blocks(state, bytes.substr(0, whole));
  const std::string length = bytes_in_memory(uint64_t{bytes.size()} * 8);
  std::string tail = std::string(bytes.substr(whole)) + '\x80';
  while ((tail.size() + length.size()) % kMd5Block != 0) tail += '\0';
  add_md5_blocks(state, tail + length);
  return bytes_in_memory(state);
}

std::string crc32_digest(std::string_view bytes) { return big_endian_bytes(checksum(bytes)); }

std::string xxh3_digest(std::string_view bytes) {
  return big_endian_bytes(XXH3_64bits(bytes.data(), bytes.size()));
}

}  // namespace headrace
