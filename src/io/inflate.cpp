#include "io/inflate.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <new>

#include "io/binary.h"

namespace headrace::io {
namespace {

class Inflater {
 public:
  // zlib takes the framing as a variation on the window size.
  enum Framing { bare = -MAX_WBITS, gzip = MAX_WBITS + 16 };

  Inflater(std::string_view compressed, Framing framing) : unread_(compressed) {
    if (inflateInit2(&stream_, framing) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  bool ended() const { return ended_; }
  std::string_view unread() const { return unread_; }

  // Returns how many bytes it wrote: fewer than `size` only at the end of the stream.
  size_t read(void* destination, size_t size) {
    size_t written = 0;
    while (written < size && !ended_) {
      // zlib counts in 32 bits.
      const uInt offered = std::min<size_t>(unread_.size(), UINT_MAX);
      const uInt room = std::min<size_t>(size - written, UINT_MAX);
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(unread_.data()));
      stream_.avail_in = offered;
      stream_.next_out = static_cast<Bytef*>(destination) + written;
      stream_.avail_out = room;
      const int status = inflate(&stream_, Z_NO_FLUSH);
      require(status != Z_BUF_ERROR, "it is truncated");
      require(status == Z_OK || status == Z_STREAM_END, "its compressed data is damaged");
      unread_.remove_prefix(offered - stream_.avail_in);
      written += room - stream_.avail_out;
      ended_ = status == Z_STREAM_END;
    }
    return written;
  }

 private:
  z_stream stream_{};
  std::string_view unread_;
  bool ended_ = false;
};

}  // namespace

Bytes inflate_exactly(std::string_view compressed, uint64_t size) {
  constexpr uint64_t kBestRatio = 1032;  // a match of 258 bytes in two bits
  require(size / kBestRatio <= compressed.size(), "it claims ", size, " bytes from only ", compressed.size());
  // With one byte to spare, a stream that is too long shows itself.
  const auto buffer = std::make_shared<Buffer>(size + 1);
  require(Inflater(compressed, Inflater::bare).read(buffer->data(), size + 1) == size,
          "its compressed data is damaged");
  return {buffer, buffer->data(), size};
}

Bytes gunzip(std::string_view file, size_t limit) {
  std::string content;
  std::array<char, 65536> block;
  // gzip files may be joined end to end.
  while (is_gzip(file) && content.size() < limit) {
    Inflater inflater(file, Inflater::gzip);
    while (!inflater.ended() && content.size() < limit)
      content.append(block.data(),
                     inflater.read(block.data(), std::min(block.size(), limit - content.size())));
    file = inflater.unread();
  }
  return Bytes(std::move(content));
}

uint32_t zip_checksum(std::string_view bytes, uint32_t before) {
  // Given a null pointer, zlib would start afresh.
  return bytes.empty() ? before : crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace headrace::io
