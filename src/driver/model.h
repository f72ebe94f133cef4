#pragma once

#include <mutex>

#include "driver/arrays.h"
#include "runtime/postprocess.h"
#include "runtime/session.h"

namespace headrace {

HEADRACE_ENUM(Engine, cpu, dataflow)

class Emulator;

struct ImageResult {
  std::vector<NamedTensor> outputs;
  Framing framing;
};

// A program that is ready to run. Any number of threads may call it at once: each borrows a session,
// or waits its turn on the dataflow engine.
class Model {
 public:
  // `threads` is for each run.
  Model(Program program, int threads, Engine engine = Engine::cpu);
  ~Model();

  const Program& program() const;
  // The device's cycles for a frame, on the dataflow engine.
  std::optional<double> emulated_cycles() const;
  // Null on the dataflow engine.
  const std::shared_ptr<const Executable>& executable() const { return executable_; }

  // Arrays are matched and converted as by_input and fit_input say. Outputs are in the model's order.
  std::vector<NamedTensor> run(std::span<const NamedTensor> arrays);

  // With the program's preprocessing. Throws Error `preprocess-needed` if it has none.
  ImageResult run(const Image& image);

 private:
  std::shared_ptr<const Executable> executable_;
  std::unique_ptr<Emulator> emulator_;
  int threads_;
  std::vector<PortType> inputs_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Session>> idle_sessions_;
};

// The objects in an image, best first, in its own pixels.
std::vector<Detection> detections_in(const ImageResult& result, const Postprocessing& postprocessing);

// The `count` likeliest classes, best first.
std::vector<Guess> guesses_in(std::span<const NamedTensor> outputs, const Postprocessing& postprocessing,
                              int64_t count);

// The class's name, or its number if it has none.
std::string label_of(const Postprocessing& postprocessing, int64_t class_index);

}  // namespace headrace
