#include <array>
#include <csetjmp>
#include <cstdio>
#include <utility>

// This needs <cstdio> before it,
#include <jpeglib.h>
// and this depends on its version.
#include <jerror.h>

#include "io/binary.h"
#include "io/codecs.h"

namespace headrace::io {
namespace {

// Owns libjpeg's state, and replaces its printing and exiting with Malformed.
template <class State>
class JpegSession : jpeg_error_mgr {
 public:
  State state{};

  JpegSession() {
    state.err = jpeg_std_error(this);
    error_exit = fail;
    emit_message = [](j_common_ptr common, int level) {
      if (level < 0 && !is_harmless(common->err->msg_code)) fail(common);
    };
  }
  JpegSession(const JpegSession&) = delete;
  JpegSession& operator=(const JpegSession&) = delete;
  ~JpegSession() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&state)); }

  // libjpeg leaves `calls` by longjmp, so nothing made inside it may have a destructor.
  template <class Calls>
  void run(Calls calls) {
    if (setjmp(escape_) != 0) throw Malformed(msg_code == JWRN_JPEG_EOF ? "it is truncated" : reason_.data());
    calls();
  }

 private:
  // Cameras and phones cause these warnings. After any other, libjpeg makes pixels up.
  static bool is_harmless(int code) {
    return code == JWRN_EXTRANEOUS_DATA || code == JWRN_NOT_SEQUENTIAL || code == JWRN_JFIF_MAJOR ||
           code == JWRN_ADOBE_XFORM;
  }

  [[noreturn]] static void fail(j_common_ptr common) {
    auto* session = static_cast<JpegSession*>(common->err);
    session->format_message(common, session->reason_.data());
    std::longjmp(session->escape_, 1);
  }

  std::jmp_buf escape_{};
  std::array<char, JMSG_LENGTH_MAX> reason_{};
};

// Collects the compressor's output in a string.
struct JpegSink : jpeg_destination_mgr {
  std::string bytes = std::string(size_t{1} << 16U, '\0');

  JpegSink() : jpeg_destination_mgr{} {
    offer_from(0);
    init_destination = [](j_compress_ptr) {};
    term_destination = [](j_compress_ptr) {};
    empty_output_buffer = [](j_compress_ptr state) -> boolean {
      auto* sink = static_cast<JpegSink*>(state->dest);
      sink->bytes.resize(2 * sink->bytes.size());
      sink->offer_from(sink->bytes.size() / 2);
      return TRUE;
    };
  }

  void offer_from(size_t offset) {
    next_output_byte = reinterpret_cast<JOCTET*>(bytes.data()) + offset;
    free_in_buffer = bytes.size() - offset;
  }
};

// A scan of a few bytes costs a pass over the image. Encoders write about ten.
void limit_jpeg_scans(j_common_ptr common) {
  constexpr int kMaxScans = 500;
  if (reinterpret_cast<j_decompress_ptr>(common)->input_scan_number > kMaxScans)
    ERREXIT1(common, JERR_BAD_SCAN_SCRIPT, kMaxScans);
}

std::string_view jpeg_exif(const jpeg_decompress_struct& state) {
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (data.starts_with(kExifPrefix)) return data;
  }
  return {};
}

// The inks are stored inverted, as Photoshop began to do, so a colour is their product.
void cmyk_to_rgb(const uint8_t* cmyk, int width, uint8_t* rgb) {
  for (int x = 0; x < width; ++x) {
    for (int c = 0; c < 3; ++c) rgb[3 * x + c] = (cmyk[4 * x + c] * cmyk[4 * x + 3] + 127) / 255;
  }
}

}  // namespace

Image decode_jpeg(std::string_view file) {
  JpegSession<jpeg_decompress_struct> session;
  jpeg_decompress_struct& state = session.state;
  jpeg_progress_mgr progress{.progress_monitor = limit_jpeg_scans};
  session.run([&] {
    jpeg_create_decompress(&state);
    state.progress = &progress;
    jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&state, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&state, TRUE);
  });

  Image image = blank_image(state.image_width, state.image_height, file.size());
  const bool cmyk = state.out_color_space == JCS_CMYK;
  std::vector<uint8_t> inks(cmyk ? 4 * image.width : 0);
  if (!cmyk) state.out_color_space = JCS_RGB;
  session.run([&] {
    jpeg_start_decompress(&state);
    for (int y = 0; y < image.height; ++y) {
      JSAMPROW row = cmyk ? inks.data() : pixel_at(image, 0, y);
      jpeg_read_scanlines(&state, &row, 1);
      if (cmyk) cmyk_to_rgb(row, image.width, pixel_at(image, 0, y));
    }
  });
  return upright(std::move(image), jpeg_exif(state));
}

std::string encode_jpeg(const Image& image) {
  JpegSink sink;
  JpegSession<jpeg_compress_struct> session;
  jpeg_compress_struct& state = session.state;
  session.run([&] {
    jpeg_create_compress(&state);
    state.dest = &sink;
    state.image_width = image.width;
    state.image_height = image.height;
    state.input_components = 3;
    state.in_color_space = JCS_RGB;
    jpeg_set_defaults(&state);
    jpeg_set_quality(&state, 92, TRUE);
    // Subsampled colour would smear thin boxes and their labels.
    state.comp_info[0].h_samp_factor = 1;
    state.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&state, TRUE);
    for (int64_t y = 0; y < image.height; ++y) {
      auto* row = const_cast<JSAMPROW>(image.pixels.data() + y * image.width * 3);
      jpeg_write_scanlines(&state, &row, 1);
    }
    jpeg_finish_compress(&state);
  });
  return sink.bytes.substr(0, sink.bytes.size() - sink.free_in_buffer);
}

}  // namespace headrace::io
