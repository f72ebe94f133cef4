// Programs built by hand from shapes alone, and small targets to map them on.
#pragma once

#include <utility>
#include <vector>

#include "program/program.h"
#include "target/target.h"

namespace headrace::testing {

// Two clusters that each hold two nodes and 8 KiB.
inline Target small_target() {
  return {.name = "small",
          .clusters = 2,
          .controllers_per_cluster = 2,
          .subclusters_per_cluster = 4,
          .subclusters_per_node = 2,
          .macs_per_subcluster = 64,
          .clock_mhz = 100,
          .banks_per_cluster = 8,
          .bank_bytes = 1024,
          .streams_in = 3,
          .streams_out = 3};
}

// Each method adds a value to the main entry point and gives its index.
class Network {
 public:
  Network() { program_.functions.push_back({.name = "main"}); }

  const Program& program() const { return program_; }
  Shape shape(int value) const { return program_.main().type(value).shape; }

  int input(const Shape& shape) {
    const int value = add_value({DType::float32, shape}, Storage::input);
    main().inputs.push_back({cat("in", value), value});
    return value;
  }
  int output(int value) {
    main().outputs.push_back({cat("out", value), value});
    return value;
  }
  // A slot or a state, which unlike a constant takes no memory here however large it is.
  int variable(const Type& type, Storage storage = Storage::slot) {
    std::vector<Variable>& variables = storage == Storage::slot ? program_.slots : program_.states;
    variables.push_back({cat("variable", variables.size()), type});
    return add_value(type, storage, static_cast<int>(variables.size()) - 1);
  }
  int weights(const Shape& shape) { return variable({DType::float32, shape}); }
  int constant(const Tensor& tensor) {
    program_.constants.push_back(tensor);
    return add_value(Type::of(tensor), Storage::constant, static_cast<int>(program_.constants.size()) - 1);
  }

  int layer(Op op, std::vector<int> inputs, Device device = Device::npu) {
    Layer layer = {.name = cat(op_name(op), main().layers.size()),
                   .op = std::move(op),
                   .inputs = std::move(inputs),
                   .device = device};
    const Type type = infer(layer.op, Operands(operands_of(program_, main(), layer)))[0];
    layer.outputs = {add_value(type, Storage::computed)};
    return main().layers.emplace_back(std::move(layer)).outputs[0];
  }
  int relu(int x, Device device = Device::npu) { return layer(Unary{Activation::relu()}, {x}, device); }
  int add(int a, int b) { return layer(Binary{}, {a, b}); }
  int dense(int x, int64_t outputs) {
    return layer(Dense{}, {x, weights({outputs, shape(x).channels()}), weights({outputs})});
  }
  // Padded to keep the size, at a stride of 1.
  int conv(int x, int64_t outputs, int64_t kernel, int64_t stride = 1, int64_t groups = 1) {
    const Sweep sweep = {stride, 1, kernel / 2, kernel / 2};
    const int filters = weights({outputs, shape(x).channels() / groups, kernel, kernel});
    return layer(Conv{{sweep, sweep}, groups}, {x, filters, weights({outputs})});
  }

 private:
  Function& main() { return program_.functions[0]; }
  int add_value(const Type& type, Storage storage, int index = 0) {
    const int value = static_cast<int>(main().values.size());
    main().values.push_back({cat("v", value), type, storage, index});
    return value;
  }

  Program program_;
};

}  // namespace headrace::testing
