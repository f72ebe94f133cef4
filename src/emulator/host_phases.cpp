#include "emulator/host_phases.h"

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

Function function_of(const Function& main, const std::vector<int>& layers, HostPhase& phase) {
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
    value = entry->second;
  };
  std::vector<bool> is_inside(main.layers.size());
  for (const int index : layers) {
    is_inside[index] = true;
    Layer& layer = function.layers.emplace_back(main.layers[index]);
    for (int& value : layer.inputs) renumber(value, false);
    for (int& value : layer.outputs) renumber(value, true);
  }
  const auto give = [&](int value) {
    const auto entry = own.find(value);
    if (entry == own.end() || function.values[entry->second].storage != Storage::computed) return;
    function.outputs.push_back({main.values[value].name, entry->second});
    phase.outputs.push_back(value);
    own.erase(entry);
  };
  for (const Port& port : main.outputs) give(port.value);
  for (size_t index = 0; index < is_inside.size(); ++index) {
    if (!is_inside[index]) std::ranges::for_each(main.layers[index].inputs, give);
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
  std::vector<std::vector<int>> layers(host.phases.size());
  for (int index = 0; index < std::ssize(phases); ++index) {
    if (main.layers[index].device == Device::host) layers[phases[index]].push_back(index);
  }
  for (size_t phase = 0; phase < layers.size(); ++phase) {
    if (layers[phase].empty()) continue;
    host.phases[phase].entry = cat("phase ", phase);
    host.program.functions.push_back(function_of(main, layers[phase], host.phases[phase]));
  }
  return host;
}

}  // namespace headrace
