#include "runtime/executable.h"

namespace headrace {

Executable::Executable(Program program, const Kernels& kernels)
    : program_(std::move(program)), isa_(kernels.isa) {
  for (const Function& function : program_.functions) {
    Prepared& prepared = functions_.emplace_back(Prepared{plan_memory(function)});
    for (const Layer& layer : function.layers) {
      const Setup setup = {kernels, program_, function, layer};
      prepared.steps.push_back(std::visit([&](const auto& op) { return make_step(op, setup); }, layer.op));
      prepared.dynamic.push_back(is_dynamic(function, layer));
    }
  }
  // The steps have packed copies of most of them.
  for (const Tensor& constant : program_.constants) constant.bytes().evict();
}

}  // namespace headrace
