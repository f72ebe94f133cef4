#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "base/shape.h"
#include "io/binary.h"
#include "io/codecs.h"

namespace headrace::io {
namespace {

enum class BmpCoding : uint32_t { plain, runs8, runs4, masks };

struct BmpHeader {
  uint32_t pixels_offset = 0;
  int64_t width = 0;
  int64_t height = 0;  // negative if the top row comes first
  int bits = 0;
  BmpCoding coding = BmpCoding::plain;
  std::array<uint32_t, 3> masks = {0xff0000, 0xff00, 0xff};  // of red, green and blue
  std::array<uint32_t, 256> palette{};                       // colours under those masks
};

bool is_known_coding(BmpCoding coding, int bits) {
  switch (coding) {
    case BmpCoding::plain: return bits == 24 || (bits <= 32 && std::has_single_bit<unsigned>(bits));
    case BmpCoding::runs8: return bits == 8;
    case BmpCoding::runs4: return bits == 4;
    case BmpCoding::masks: return bits == 16 || bits == 32;
  }
  return false;
}

BmpHeader read_bmp_header(const Cursor& file) {
  BmpHeader header;
  Cursor in = file.at(10);
  header.pixels_offset = in.u32();
  const uint64_t header_size = in.u32();
  const bool os2 = header_size == 12;
  header.width = os2 ? in.u16() : static_cast<int32_t>(in.u32());
  header.height = os2 ? in.u16() : static_cast<int32_t>(in.u32());
  header.bits = in.skip(2).u16();
  uint32_t colours = 0;
  if (!os2) {
    header.coding = static_cast<BmpCoding>(in.u32());
    colours = in.skip(12).u32();
    in.skip(4);
  }
  require(is_known_coding(header.coding, header.bits), "it has ", header.bits,
          " bits a pixel with compression ", static_cast<uint32_t>(header.coding));

  if (header.coding == BmpCoding::masks) {
    for (uint32_t& mask : header.masks) mask = in.u32();
    require(std::ranges::count(header.masks, 0) == 0, "a colour's mask is empty");
  } else if (header.bits == 16) {
    header.masks = {0x7c00, 0x03e0, 0x001f};
  } else if (header.bits <= 8) {
    const uint32_t most = 1U << header.bits;
    Cursor entries = file.at(14 + header_size);
    for (uint32_t i = 0; i < (colours == 0 ? most : std::min(colours, most)); ++i)
      header.palette[i] = entries.integer(os2 ? 3 : 4);
  }
  return header;
}

// `value` is a palette index or a colour, and `row` counts in the file's order.
void put_bmp_pixel(Image& image, const BmpHeader& header, int64_t x, int64_t row, uint32_t value) {
  if (x >= image.width || row >= image.height) return;
  const uint64_t colour = header.bits <= 8 ? header.palette[value] : value;
  uint8_t* pixel = pixel_at(image, x, header.height < 0 ? row : image.height - 1 - row);
  for (int c = 0; c < 3; ++c) pixel[c] = (colour & header.masks[c]) * 255 / header.masks[c];
}

// Pixels smaller than a byte fill it from the top bit down.
uint32_t packed_pixel(std::string_view bytes, int64_t index, int bits) {
  Cursor in = Cursor(bytes).at(index * bits / 8);
  if (bits >= 8) return in.integer(bits / 8);
  return in.u8() >> (8 - bits - index * bits % 8) & ((1U << bits) - 1);
}

void decode_bmp_rows(Cursor in, const BmpHeader& header, Image& image) {
  const int64_t row_bytes = ceil_div(header.width * header.bits, 8);
  for (int row = 0; row < image.height; ++row) {
    // Some writers do not pad the last row.
    const std::string_view bytes = in.take(row + 1 < image.height ? round_up(row_bytes, 4) : row_bytes);
    for (int x = 0; x < image.width; ++x)
      put_bmp_pixel(image, header, x, row, packed_pixel(bytes, x, header.bits));
  }
}

// Pairs of a count and a byte to repeat. After a count of zero, the byte is a command or a literal's length.
void decode_bmp_runs(Cursor in, const BmpHeader& header, Image& image) {
  enum Command { end_of_row, end_of_image, move };
  const int bits = header.bits;
  int64_t x = 0;
  for (int64_t row = 0; row < image.height;) {
    if (const int count = in.u8(); count > 0) {
      const std::string_view repeated = in.take(1);
      for (int i = 0; i < count; ++i)
        put_bmp_pixel(image, header, x++, row, packed_pixel(repeated, i % (8 / bits), bits));
      continue;
    }
    switch (const int command = in.u8()) {
      case end_of_image: return;
      case end_of_row:
        x = 0;
        ++row;
        break;
      case move:
        x += in.u8();
        row += in.u8();
        break;
      default:
        const std::string_view literal = in.take(2 * ceil_div(command * bits, 16));
        for (int i = 0; i < command; ++i)
          put_bmp_pixel(image, header, x++, row, packed_pixel(literal, i, bits));
    }
  }
}

}  // namespace

Image decode_bmp(std::string_view file) {
  const BmpHeader header = read_bmp_header(Cursor(file));
  Image image = blank_image(header.width, std::abs(header.height), file.size());
  const bool runs = header.coding == BmpCoding::runs8 || header.coding == BmpCoding::runs4;
  (runs ? decode_bmp_runs : decode_bmp_rows)(Cursor(file).at(header.pixels_offset), header, image);
  return image;
}

}  // namespace headrace::io
