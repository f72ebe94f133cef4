// Runs programs that headrace has compiled. This is the library's only header, and it needs C++17.
//
//   const headrace::runtime::Program program("detector.hrp");
//   headrace::runtime::Session session(program);
//   for (const auto& found : session.detect({pixels, width, height, stride})) ...
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#define HEADRACE_API __attribute__((visibility("default")))

namespace headrace::runtime {

// A bad file, input or setting. `what()` is the message that the command line would print.
class HEADRACE_API Error : public std::runtime_error {
 public:
  Error(const std::string& code, const std::string& message) : std::runtime_error(message), code_(code) {}

  // Stable from release to release, such as "input-shape".
  const char* code() const noexcept { return code_.what(); }

 private:
  std::runtime_error code_;  // a string whose copy cannot throw
};

enum class ElementType : uint8_t {
  float32,
  float16,
  bfloat16,
  float64,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  boolean
};

// An input or output, as the ONNX file has it. A size that is only known at run time is -1.
struct Port {
  std::string name;
  ElementType type = ElementType::float32;
  std::vector<int64_t> shape;
};

// Dense, row-major elements, which the array does not own.
struct Array {
  ElementType type = ElementType::float32;
  std::vector<int64_t> shape;
  const void* data = nullptr;
};

// Rows of 8-bit red, green and blue, from the top down, which the image does not own.
struct Image {
  const uint8_t* pixels = nullptr;
  int width = 0;
  int height = 0;
  int64_t stride = 0;  // bytes from one row to the next; 0 means 3 * width
};

// The box is in the image's own pixels.
struct Detection {
  float left = 0, top = 0, right = 0, bottom = 0;
  float score = 0;
  int class_index = 0;
};

struct Guess {
  float score = 0;
  int class_index = 0;
};

// A loaded .hrp file. It never changes, so any thread may use it, and copies share it.
class HEADRACE_API Program {
 public:
  explicit Program(const std::string& path);
  // There is no moving, which would leave an empty program behind.
  Program(const Program&) = default;
  Program& operator=(const Program&) = default;
  ~Program() = default;

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  // The name of a class, or its number if the program has no names.
  std::string label(int class_index) const;
  // The kernels that were chosen for this CPU, as HEADRACE_ISA names them.
  std::string instruction_set() const;

 private:
  friend class Session;
  struct Loaded;
  std::shared_ptr<const Loaded> loaded_;
};

// The threads and memory for running a program, which it keeps alive. One thread uses a session at a time;
// any number of sessions may run one program at once.
class HEADRACE_API Session {
 public:
  // `threads` counts the caller. 0 means a thread for each core that this process may use.
  explicit Session(const Program& program, int threads = 0);
  // A session that has been moved from can only be assigned to or destroyed.
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  int threads() const;

  // Arrays are in the order of the program's ports. Outputs last until the next run, and as long as the
  // inputs.
  std::vector<Array> run(const std::vector<Array>& inputs);

  // These resize and normalize an image of any size as the program says.
  std::vector<Array> run(const Image& image);
  // Best first. Without a threshold, the program's own applies.
  std::vector<Detection> detect(const Image& image, std::optional<float> score_threshold = {});
  // The `count` likeliest classes, best first.
  std::vector<Guess> classify(const Image& image, int count = 5);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace::runtime
