#include "runtime/executable.h"

#include <algorithm>
#include <utility>

#include "base/grouped.h"

namespace headrace {
namespace {

constexpr size_t kLargeTable = size_t{4} << 20U;

// By constant. The weights of a Conv or a Dense do not count: they are packed once, or are a language model's
// and too many to copy.
std::vector<bool> constants_read_in_runs(const Program& program) {
  std::vector<bool> is_read(program.constants.size());
  for (const Function& function : program.functions) {
    const auto is_constant = [&](int value) { return function.values[value].storage == Storage::constant; };
    const auto read = [&](int value) {
      if (is_constant(value)) is_read[function.values[value].index] = true;
    };
    for (const Layer& layer : function.layers) {
      const bool packs = is_any<Conv, Dense>(layer.op) && is_constant(layer.inputs[kBias]);
      for (int index = 0; index < std::ssize(layer.inputs); ++index) {
        if (!packs || index != kWeights) read(layer.inputs[index]);
      }
    }
    for (const Port& port : function.outputs) read(port.value);
  }
  return is_read;
}

// With copies of the constants that runs read, a program survives its file being overwritten. Large tables
// stay where they are, since most of their rows are never read.
void copy_small_constants(Program& program) {
  const std::vector<bool> is_read = constants_read_in_runs(program);
  for (size_t index = 0; index < is_read.size(); ++index) {
    Tensor& constant = program.constants[index];
    if (!is_read[index] || !constant.bytes().is_mapped() || constant.bytes().size() > kLargeTable) continue;
    const Tensor mapped = std::exchange(constant, View::of(constant).to_tensor());
    mapped.bytes().evict();
  }
}

// Packing would double 16-bit weights. A model that is this large in them is a reference to compare with, so
// it gives up some speed to stay out of memory.
bool can_keep_packed_weights(const Program& program) {
  constexpr size_t kMostHalves = size_t{512} << 20U;
  size_t halves = 0;
  for (const Tensor& constant : program.constants)
    halves += constant.dtype() == DType::float16 || constant.dtype() == DType::bfloat16 ? constant.size() : 0;
  return halves <= kMostHalves;
}

}  // namespace

bool runs_from_its_file(const Program& program) {
  if (!can_keep_packed_weights(program) || program.entry_index() + 1 < std::ssize(program.functions))
    return true;
  const std::vector<bool> is_read = constants_read_in_runs(program);
  for (size_t index = 0; index < is_read.size(); ++index) {
    if (is_read[index] && program.constants[index].bytes().size() > kLargeTable) return true;
  }
  return std::ranges::any_of(program.functions, [](const Function& function) {
    return std::ranges::any_of(function.values,
                               [](const ProgramValue& value) { return is_grouped(value.type); });
  });
}

Executable::Executable(Program program, const Kernels& kernels)
    : program_(std::move(program)),
      kernels_(kernels),
      keeps_packed_weights_(can_keep_packed_weights(program_)),
      once_(program_.functions.size()),
      functions_(program_.functions.size()) {
  copy_small_constants(program_);
  const int main = program_.entry_index();
  for (int function = 0; function <= main; ++function) prepared(function);
  // The steps have packed copies of most of them.
  for (const Tensor& constant : program_.constants) constant.bytes().evict();
}

const Executable::Prepared& Executable::prepared(int function) const {
  std::call_once(once_[function], [&] {
    const Function& body = program_.functions[function];
    Prepared prepared = {plan_memory(body)};
    for (const Layer& layer : body.layers) {
      const Setup setup = {kernels_, program_, body, layer, keeps_packed_weights_};
      prepared.steps.push_back(layer.op.visit([&](const auto& op) { return make_step(op, setup); }));
      prepared.dynamic.push_back(is_dynamic(body, layer));
    }
    functions_[function] = std::move(prepared);
  });
  return functions_[function];
}

}  // namespace headrace
