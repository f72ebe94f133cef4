#include <algorithm>
#include <utility>

#include "io/binary.h"
#include "io/codecs.h"

namespace headrace::io {
namespace {

constexpr int kAlreadyUpright = 1;

// An EXIF block is a TIFF file: a byte order, 42, and the offset of a directory of 12-byte entries.
int exif_orientation(std::string_view exif) {
  constexpr uint16_t kOrientationTag = 0x0112;
  if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
  if (!exif.starts_with("II") && !exif.starts_with("MM")) return kAlreadyUpright;
  try {
    const Cursor tiff(exif, exif[0] == 'M' ? std::endian::big : std::endian::little);
    Cursor directory = tiff.at(tiff.at(4).u32());
    for (int entries = directory.u16(); entries > 0; --entries) {
      if (directory.u16() == kOrientationTag) return directory.skip(6).u16();
      directory.skip(10);
    }
    return kAlreadyUpright;
  } catch (const Malformed&) {
    // Editors often leave broken metadata beside sound pixels.
    return kAlreadyUpright;
  }
}

}  // namespace

Image upright(Image image, std::string_view exif) {
  const int orientation = exif_orientation(exif);
  if (orientation < 2 || orientation > 8) return image;
  // The mirrors are of the stored image's axes.
  const bool mirror_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool mirror_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transpose = orientation >= 5;

  Image turned{image.width, image.height, std::vector<uint8_t>(image.pixels.size())};
  if (transpose) std::swap(turned.width, turned.height);
  for (int row = 0; row < image.height; ++row) {
    const int y = mirror_y ? image.height - 1 - row : row;
    for (int column = 0; column < image.width; ++column) {
      const int x = mirror_x ? image.width - 1 - column : column;
      std::copy_n(pixel_at(image, column, row), 3,
                  transpose ? pixel_at(turned, y, x) : pixel_at(turned, x, y));
    }
  }
  return turned;
}

}  // namespace headrace::io
