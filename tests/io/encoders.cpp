#include "io/encoders.h"

#include <png.h>
#include <webp/encode.h>

#include <array>
#include <cstdio>
#include <cstdlib>

// This needs <cstdio> before it.
#include <jpeglib.h>

namespace headrace::testing {

std::string jpeg_file(int width, int height, std::vector<uint8_t> samples, bool progressive) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct state{.err = jpeg_std_error(&errors)};
  unsigned char* data = nullptr;
  unsigned long size = 0;
  jpeg_create_compress(&state);
  jpeg_mem_dest(&state, &data, &size);
  const int channels = samples.size() / width / height;
  state.image_width = width;
  state.image_height = height;
  state.input_components = channels;
  state.in_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, 100, TRUE);
  if (progressive) jpeg_simple_progression(&state);
  jpeg_start_compress(&state, TRUE);
  for (int y = 0; y < height; ++y) {
    JSAMPROW row = &samples[y * width * channels];
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  jpeg_destroy_compress(&state);
  std::string file(data, data + size);
  std::free(data);
  return file;
}

std::string png_file(PngLayout layout, std::vector<uint8_t> rows) {
  std::string file;
  png_structp state = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(state);
  const auto append = [](png_structp png, png_bytep data, size_t size) {
    static_cast<std::string*>(png_get_io_ptr(png))->append(data, data + size);
  };
  png_set_write_fn(state, &file, append, [](png_structp) {});
  png_set_IHDR(state, info, layout.width, layout.height, layout.bits, layout.colour,
               layout.interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, 0, 0);
  if (layout.colour == PngLayout::palette) {
    const std::array<png_color, 2> colours = {{{1, 2, 3}, {4, 5, 6}}};
    const png_byte transparent = 0;
    png_set_PLTE(state, info, colours.data(), colours.size());
    png_set_tRNS(state, info, &transparent, 1, nullptr);
  }
  if (!layout.exif.empty())
    png_set_eXIf_1(state, info, layout.exif.size(), reinterpret_cast<png_bytep>(layout.exif.data()));
  std::vector<png_bytep> starts;
  for (int y = 0; y < layout.height; ++y) starts.push_back(&rows[y * rows.size() / layout.height]);
  png_set_rows(state, info, starts.data());
  png_write_png(state, info, PNG_TRANSFORM_IDENTITY, nullptr);
  png_destroy_write_struct(&state, &info);
  return file;
}

std::string lossless_webp_file(const Image& image) {
  uint8_t* data = nullptr;
  const size_t size =
      WebPEncodeLosslessRGB(image.pixels.data(), image.width, image.height, 3 * image.width, &data);
  std::string file(data, data + size);
  WebPFree(data);
  return file;
}

}  // namespace headrace::testing
