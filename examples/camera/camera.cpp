// Prints what a detector finds in each raw RGB frame that arrives on standard input:
//
//   ffmpeg -i /dev/video0 -s 640x480 -pix_fmt rgb24 -f rawvideo - | camera detector.hrp 640 480
//
// Cameras often pad their rows. STRIDE, the bytes from one row to the next, lets a frame be used as it is.
#include <headrace/runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace hr = headrace::runtime;

namespace {

// 0 unless the text is a positive number of a sensible size.
int size_from(const char* text) {
  char* end = nullptr;
  const long size = std::strtol(text, &end, 10);
  return *end == '\0' && size > 0 && size < (1 << 16) ? static_cast<int>(size) : 0;
}

int watch(const char* path, int width, int height, int stride) {
  const hr::Program program(path);
  hr::Session session(program);
  std::fprintf(stderr, "kernels: %s, threads: %d\n", program.instruction_set().c_str(), session.threads());

  std::vector<uint8_t> buffer(static_cast<size_t>(stride) * height);
  for (int frame = 0;; ++frame) {
    const size_t bytes = std::fread(buffer.data(), 1, buffer.size(), stdin);
    if (bytes == 0) return 0;
    if (bytes < buffer.size()) {
      std::fprintf(stderr, "frame %d ends after %zu of its %zu bytes\n", frame, bytes, buffer.size());
      return 2;
    }
    for (const hr::Detection& found : session.detect({buffer.data(), width, height, stride})) {
      std::printf("frame %d: %s %.3f at %.1f %.1f %.1f %.1f\n", frame,
                  program.label(found.class_index).c_str(), found.score, found.left, found.top, found.right,
                  found.bottom);
    }
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const bool complete = argc == 4 || argc == 5;
  const int width = complete ? size_from(argv[2]) : 0;
  const int height = complete ? size_from(argv[3]) : 0;
  const int stride = argc == 5 ? size_from(argv[4]) : 3 * width;
  if (width == 0 || height == 0 || stride == 0) {
    std::fputs("usage: camera PROGRAM.hrp WIDTH HEIGHT [STRIDE] < FRAMES\n", stderr);
    return 2;
  }
  try {
    return watch(argv[1], width, height, stride);
  } catch (const hr::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
