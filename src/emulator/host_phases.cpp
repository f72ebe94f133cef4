#include "emulator/host_phases.h"

#include <algorithm>
#include <map>

namespace headrace {
namespace {

// By layer. For one on the NPU it is the phase after its last context.
std::vector<int> phases_of(const Function& function, const Mapping& mapping) {
  std::vector<int> phases(function.layers.size());
  for (int context = 0; context < std::ssize(mapping.contexts); ++context) {
    for (const MappedNode& node : mapping.contexts[context].nodes) phases[node.layer] = context + 1;
  }
  std::vector<int> ready(function.values.size());
  for (size_t index = 0; index < phases.size(); ++index) {
    for (const int value : function.layers[index].inputs)
      phases[index] = std::max(phases[index], ready[value]);
    for (const int value : function.layers[index].outputs) ready[value] = phases[index];
  }
  return phases;
}

// By value: whether the program, the NPU or a later phase needs it from the host layer that makes it.
std::vector<bool> values_that_leave(const Function& function, const std::vector<int>& phases) {
  std::vector<bool> leaves(function.values.size());
  std::vector<int> made_in(function.values.size());
  for (size_t index = 0; index < phases.size(); ++index) {
    const Layer& layer = function.layers[index];
    for (const int value : layer.inputs) {
      if (layer.device == Device::npu || made_in[value] != phases[index]) leaves[value] = true;
    }
    for (const int value : layer.outputs) made_in[value] = phases[index];
  }
  for (const Port& port : function.outputs) leaves[port.value] = true;
  return leaves;
}

Function function_of(const Function& main, const std::vector<int>& layers, const std::vector<bool>& leaves,
                     HostPhase& phase) {
  Function function = {.name = phase.entry};
  std::map<int, int> own;  // by the main entry point's value
  const auto renumber = [&](int& value, bool is_result) {
    const auto [entry, is_new] = own.try_emplace(value, function.values.size());
    if (is_new) function.values.push_back(main.values[value]);
    Storage& storage = function.values[entry->second].storage;
    if (is_new && !is_result && (storage == Storage::computed || storage == Storage::input)) {
      storage = Storage::input;
      function.inputs.push_back({main.values[value].name, entry->second});
      phase.inputs.push_back(value);
    }
    if (is_result && leaves[value] && storage == Storage::computed) {
      function.outputs.push_back({main.values[value].name, entry->second});
      phase.outputs.push_back(value);
    }
    value = entry->second;
  };
  for (const int index : layers) {
    Layer& layer = function.layers.emplace_back(main.layers[index]);
    for (int& value : layer.inputs) renumber(value, false);
    for (int& value : layer.outputs) renumber(value, true);
  }
  return function;
}

}  // namespace

HostPhases host_phases(const Program& program, const Mapping& mapping) {
  const Function& main = program.main();
  HostPhases host = {{.constants = program.constants, .states = program.states, .slots = program.slots},
                     std::vector<HostPhase>(mapping.contexts.size() + 1)};
  // Bodies keep their places, since layers refer to them by number.
  for (const Function& function : program.functions)
    host.program.functions.push_back(function.name.empty() ? function : Function());
  const std::vector<int> phases = phases_of(main, mapping);
  const std::vector<bool> leaves = values_that_leave(main, phases);
  std::vector<std::vector<int>> layers(host.phases.size());
  for (int index = 0; index < std::ssize(phases); ++index) {
    if (main.layers[index].device == Device::host) layers[phases[index]].push_back(index);
  }
  for (size_t phase = 0; phase < layers.size(); ++phase) {
    if (layers[phase].empty()) continue;
    host.phases[phase].entry = cat("phase ", phase);
    host.program.functions.push_back(function_of(main, layers[phase], leaves, host.phases[phase]));
  }
  return host;
}

}  // namespace headrace
