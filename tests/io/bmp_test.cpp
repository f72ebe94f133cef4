#include "io/binary.h"
#include "io/samples.h"
#include "support/errors.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

constexpr std::string_view kBlackAndBlue = "00000000 09000000";

// `table` holds the palette or the masks. Both it and `pixels` are in hexadecimal.
std::string bmp_file(int width, int height, int bits, int compression, std::string_view table,
                     std::string_view pixels) {
  using io::little_endian;
  const size_t table_size = from_hex(table).size();
  return cat("BM", little_endian<8>(0), little_endian<4>(54 + table_size), little_endian<4>(40),
             little_endian<4>(width), little_endian<4>(height), little_endian<2>(1), little_endian<2>(bits),
             little_endian<4>(compression), std::string(12, '\0'),
             little_endian<8>(bits <= 8 ? table_size / 4 : 0), from_hex(table), from_hex(pixels));
}

std::string blue_channel(const std::string& file) {
  const Image image = image_from(file);
  std::string digits;
  for (size_t i = 2; i < image.pixels.size(); i += 3) digits += cat(image.pixels[i]);
  return digits;
}

TEST(Bmp, ReadsRowsInEitherOrder) {
  EXPECT_THAT(image_from(bmp_file(1, 2, 24, 0, "", "01020300 04050600")).pixels,
              ElementsAre(6, 5, 4, 3, 2, 1));
  EXPECT_THAT(image_from(bmp_file(1, -2, 32, 0, "", "010203ff 040506ff")).pixels,
              ElementsAre(3, 2, 1, 6, 5, 4));
}

TEST(Bmp, ScalesMaskedChannels) {
  EXPECT_THAT(image_from(bmp_file(1, 1, 16, 0, "", "1f7c")).pixels, ElementsAre(255, 0, 255));
  EXPECT_THAT(image_from(bmp_file(1, 1, 16, 3, "00f80000 e0070000 1f000000", "f007")).pixels,
              ElementsAre(0, 255, 131));
}

TEST(Bmp, ReadsPalettes) {
  EXPECT_EQ(blue_channel(bmp_file(3, 1, 1, 0, kBlackAndBlue, "c0")), "990");
  EXPECT_EQ(blue_channel(bmp_file(3, 1, 4, 0, kBlackAndBlue, "0110")), "099");
  EXPECT_EQ(
      blue_channel(from_hex("424d 0000000000000000 20000000 0c000000 0200 0100 0100 0100 000000 090000 40")),
      "09");
}

TEST(Bmp, ReadsRuns) {
  EXPECT_EQ(blue_channel(bmp_file(4, 2, 8, 1, kBlackAndBlue, "0003 01000100 0101 0000 0002 0200 0201 0001")),
            "00999099");
  EXPECT_EQ(blue_channel(bmp_file(6, 1, 4, 2, kBlackAndBlue, "0310 0003 0110 0001")), "909099");
}

TEST(Bmp, RefusesWhatItCannotRead) {
  EXPECT_THAT([] { image_from(bmp_file(2, 2, 24, 0, "", "010203")); }, fails_with("image-read", "truncated"));
  EXPECT_THAT([] { image_from(bmp_file(-1, 1, 24, 0, "", "")); }, fails_with("image-read", "size is -1x1"));
  EXPECT_THAT([] { image_from(bmp_file(1, 1, 24, 4, "", "")); }, fails_with("image-read", "compression 4"));
  damage_each_byte(bmp_file(4, 2, 8, 1, kBlackAndBlue, "0003 01000100 0002 0101 0001"), "image-read",
                   image_from);
}

}  // namespace
}  // namespace headrace::testing
