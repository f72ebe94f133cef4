#pragma once

#include <memory>

#include "runtime/executable.h"

namespace headrace {

// Sees each layer of an entry point just after it has run: its index, inputs and outputs. The memory
// plan says which layers overwrite an input.
using Observer = FunctionRef<void(int layer, const Frame& frame)>;

// Throws Error `input-shape` for inputs of the wrong number, type or shape.
void check_inputs(const Function& function, std::span<const View> inputs);

// Everything that changes while a program runs: threads, activations, states and bound weights.
// One thread uses a session at a time. With fixed shapes, no run after the first allocates, except in layers
// that have bodies or whose weights are not constants.
class Session {
 public:
  // 0 threads means default_thread_count().
  explicit Session(std::shared_ptr<const Executable> executable, int threads = 0);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const Executable& executable() const { return *executable_; }
  const Program& program() const { return executable_->program(); }
  int threads() const { return workers_.threads(); }

  // Inputs and outputs are dense, and in the entry point's order. Outputs last until the next run, and as
  // long as the inputs. Throws as check_inputs does.
  std::span<const View> run(std::span<const View> inputs, Observer observer = {},
                            std::string_view entry = {});
  std::span<const View> run(std::span<const Tensor> inputs, Observer observer = {},
                            std::string_view entry = {});

  // Gives a slot its weights, for this session alone. An axis that varies has no extent until then, and may
  // get any, since its bound is only the room that a mapping reserves. Throws Error `slot`.
  void bind(std::string_view slot, Tensor weights);

 private:
  class Invocation;

  Invocation& invocation(int function);

  std::shared_ptr<const Executable> executable_;
  Workers workers_;
  std::vector<Buffer> states_;
  std::vector<Tensor> slots_;
  std::vector<std::unique_ptr<Invocation>> invocations_;  // by function, made on first use
  std::vector<View> input_views_;
};

}  // namespace headrace
