#include "allocate/split.h"

#include "target/demand.h"

namespace headrace {

std::vector<MappedNode> split_layers(const Program& program, const Target& target) {
  const Function& function = program.main();
  std::vector<MappedNode> nodes;
  for (int index = 0; index < std::ssize(function.layers); ++index) {
    const Layer& layer = function.layers[index];
    if (layer.device != Device::npu) continue;
    const std::vector<Operand> operands = operands_of(program, function, layer);
    const Type& output = function.type(layer.outputs[0]);
    const std::string reason = obstacle(target, layer.op, Operands(operands), output);
    ensure(reason.empty(), describe(layer), " was left on the NPU, but ", reason);

    const LayerDemand demand(target, layer.op, Operands(operands), output);
    const int64_t parts = demand.divisible() ? ceil_div(demand.channels(), demand.widest_node()) : 1;
    for (int64_t part = 0; part < parts; ++part) {
      const int64_t first = demand.channels() * part / parts;
      const int64_t count = demand.channels() * (part + 1) / parts - first;
      nodes.push_back(
          {.layer = index, .first_channel = first, .channels = count, .resources = demand.of(count)});
    }
  }
  return nodes;
}

}  // namespace headrace
