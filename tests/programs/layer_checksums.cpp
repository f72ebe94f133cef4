// Runs a program on one raw RGB image from standard input, and prints a checksum of every layer's outputs,
// so that two machines can be compared. The first line names the instruction set.
#include <iostream>

#include "base/file.h"
#include "program/checksum.h"
#include "program/program_file.h"
#include "runtime/preprocess.h"
#include "runtime/session.h"

namespace headrace {
namespace {

void print_checksums(const std::string& path, int width, int height) {
  Image image = {width, height, std::vector<uint8_t>(size_t{3} * width * height)};
  ensure(std::cin.read(reinterpret_cast<char*>(image.pixels.data()), std::ssize(image.pixels)).good(),
         "the image is too short");
  Session session(std::make_shared<const Executable>(parse_program(read_file(path), path)), 2);
  const Function& main = session.program().main();
  const Tensor input =
      prepare_image(image, session.program().preprocessing.value(), main.type(main.inputs[0].value)).input;

  std::cout << to_string(session.executable().isa()) << '\n';
  session.run(std::span(&input, 1), [&](int index, const Frame& frame) {
    const Layer& layer = main.layers[index];
    for (int output = 0; output < std::ssize(layer.outputs); ++output) {
      const Tensor values = frame.output(output).to_tensor();
      const std::string_view bytes(reinterpret_cast<const char*>(values.bytes().data()),
                                   values.bytes().size());
      std::cout << cat(values.dtype(), " ", checksum(bytes), " ", layer.name, "\n");
    }
  });
}

}  // namespace
}  // namespace headrace

int main(int argc, char** argv) try {
  headrace::ensure(argc == 4, "usage: layer_checksums PROGRAM WIDTH HEIGHT < IMAGE");
  headrace::print_checksums(argv[1], std::stoi(argv[2]), std::stoi(argv[3]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
