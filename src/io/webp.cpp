#include <webp/decode.h>

#include <algorithm>
#include <utility>

#include "io/binary.h"
#include "io/codecs.h"

namespace headrace::io {
namespace {

// After 12 bytes of RIFF header, each chunk is a tag, a size, and data padded to an even length.
std::string_view webp_exif(std::string_view file) {
  for (Cursor chunks = Cursor(file).at(12); chunks.remaining() >= 8;) {
    const std::string_view tag = chunks.take(4);
    const uint64_t size = chunks.u32();
    const std::string_view data = chunks.take(std::min(size + size % 2, chunks.remaining()));
    if (tag == "EXIF") return data;
  }
  return {};
}

}  // namespace

Image decode_webp(std::string_view file) {
  const uint64_t declared_size = Cursor(file).at(4).u32();
  require(declared_size + 8 <= file.size(), "it is truncated");
  const auto* data = reinterpret_cast<const uint8_t*>(file.data());
  WebPBitstreamFeatures features{};
  require(WebPGetFeatures(data, file.size(), &features) == VP8_STATUS_OK, "its header is damaged");
  require(features.has_animation == 0, "it is an animation");

  Image image = blank_image(features.width, features.height, file.size());
  const uint8_t* decoded =
      WebPDecodeRGBInto(data, file.size(), image.pixels.data(), image.pixels.size(), 3 * image.width);
  require(decoded != nullptr, "its pixels are damaged");
  return upright(std::move(image), webp_exif(file));
}

}  // namespace headrace::io
