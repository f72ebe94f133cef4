#include "emulator/emulator.h"

#include "allocate/checker.h"
#include "target/estimate.h"

namespace headrace {
namespace {

// Why the emulator cannot run one of the NPU's layers, or nothing if it can.
std::string emulation_obstacle(const Function& function, const Layer& layer) {
  for (const std::vector<int>* values : {&layer.inputs, &layer.outputs}) {
    for (const int index : *values) {
      const ProgramValue& value = function.values[index];
      if (!value.type.shape.is_fixed() || value.type.shape.elements() == 0)
        return cat("has a tensor of shape ", value.type.shape);
      if (value.storage == Storage::state || value.storage == Storage::slot)
        return cat("reads a ", value.storage);
    }
  }
  if (!is_any<Conv, Dense>(layer.op)) return {};
  const auto is_constant = [&](int input) {
    return function.values[layer.inputs[input]].storage == Storage::constant;
  };
  return function.type(layer.inputs[kWeights]).is_quantized() && is_constant(kWeights) && is_constant(kBias)
             ? ""
             : "has weights that are not constant integers";
}

const Mapping& checked_mapping(const Program& program) {
  if (!program.mapping) {
    throw Error("no-mapping", "the dataflow engine runs a mapping, and this model has none",
                "run `headrace compile` with a target other than `cpu`, and give the program that it writes");
  }
  if (const std::vector<std::string> faults = check_mapping(program, *program.mapping); !faults.empty())
    throw Error("mapping-invalid", cat("the program's mapping is wrong: ", faults[0]),
                "compile the model again");
  for (const Layer& layer : program.main().layers) {
    const std::string reason = layer.device == Device::npu ? emulation_obstacle(program.main(), layer) : "";
    if (!reason.empty())
      throw Error("mapping-invalid",
                  cat("the dataflow engine cannot run ", describe(layer), ", which ", reason),
                  "use --engine cpu");
  }
  return *program.mapping;
}

}  // namespace

Emulator::Emulator(Program program, int threads)
    : program_(std::move(program)),
      mapping_(checked_mapping(program_)),
      demands_(mapping_.hardware, program_.main()),
      crew_(threads) {
  const Function& main = program_.main();
  for (const ProgramValue& value : main.values)
    tensors_.push_back(value.storage == Storage::constant ? View::of(program_.constants[value.index])
                                                          : View());

  std::vector<std::vector<Region>> made(main.values.size());
  for (const NpuContext& context : mapping_.contexts) {
    const EmulatedContext& emulated = contexts_.emplace_back(program_, demands_, context, made);
    cycles_ += emulated.cycles();
    buffer_bytes_ = std::max(buffer_bytes_, emulated.buffer_bytes());
    for (const MappedNode& node : context.nodes) {
      if (demands_[node.layer].duty(node.share) != Duty::partial)
        made[main.layers[node.layer].outputs[0]].push_back(node.share.output);
    }
    for (const HostStream& stream : context.outputs) {
      const Type& type = main.type(stream.values[0]);
      View& tensor = tensors_[stream.values[0]];
      if (tensor.data == nullptr)
        tensor = View::dense(type.dtype, type.shape, streamed_.emplace_back(type.bytes()).data());
    }
  }
  for (const ContextEstimate& context : estimate(demands_, mapping_, 1).contexts) cycles_ += context.load;

  device_memory_.reserve(buffer_bytes_);

  HostPhases host = host_phases(program_, mapping_);
  phases_ = std::move(host.phases);
  // A second pool's workers would only take cores from the crew's.
  host_ = std::make_unique<Session>(std::make_shared<const Executable>(std::move(host.program)), 1);
}

void Emulator::run_phase(const HostPhase& phase) {
  if (phase.entry.empty()) return;
  arguments_.clear();
  for (const int value : phase.inputs) arguments_.push_back(tensors_[value]);
  const std::span<const View> results = host_->run(arguments_, {}, phase.entry);
  for (size_t index = 0; index < results.size(); ++index) tensors_[phase.outputs[index]] = results[index];
}

std::span<const View> Emulator::run(std::span<const Tensor> inputs) {
  const Function& main = program_.main();
  arguments_.clear();
  for (const Tensor& input : inputs) arguments_.push_back(View::of(input));
  check_inputs(main, arguments_);
  for (size_t index = 0; index < inputs.size(); ++index)
    tensors_[main.inputs[index].value] = arguments_[index];

  for (size_t index = 0; index < contexts_.size(); ++index) {
    run_phase(phases_[index]);
    contexts_[index].run(device_memory_.data(), tensors_, crew_);
  }
  run_phase(phases_.back());
  arguments_.clear();
  for (const Port& port : main.outputs) arguments_.push_back(tensors_[port.value]);
  return arguments_;
}

}  // namespace headrace
