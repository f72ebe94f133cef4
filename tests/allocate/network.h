// Programs built by hand from shapes alone, and small targets to map them on.
#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "program/program.h"
#include "support/numbers.h"
#include "target/target.h"

namespace headrace::testing {

// Two clusters that each hold two nodes and 8 KiB.
inline Hardware small_target() {
  Hardware device = *load_target("hailo8");
  device.name = "small";
  device.clusters = device.subclusters_per_node = 2;
  device.controllers_per_cluster = 2;
  device.subclusters_per_cluster = 4;
  device.banks_per_cluster = 8;
  device.bank_bytes = 1024;
  device.streams_in = device.streams_out = 3;
  return device;
}

// Each method adds a value to the main entry point and gives its index. With `numbers`, the NPU's layers are
// quantized and have random weights, so that the program can run.
class Network {
 public:
  explicit Network(Numbers* numbers = nullptr) : numbers_(numbers) {
    program_.functions.push_back({.name = "main"});
  }

  const Program& program() const { return program_; }
  const Type& type(int value) const { return program_.main().type(value); }
  Shape shape(int value) const { return type(value).shape; }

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
  int weights(const Shape& shape) {
    return numbers_ == nullptr ? variable({DType::float32, shape})
                               : constant(Tensor::of(shape, numbers_->reals(shape.elements())));
  }
  int constant(const Tensor& tensor) {
    program_.constants.push_back(tensor);
    return add_value(Type::of(tensor), Storage::constant, static_cast<int>(program_.constants.size()) - 1);
  }

  int layer(Op op, std::vector<int> inputs, Device device = Device::npu) {
    Layer layer = {.name = cat(op_name(op), main().layers.size()),
                   .op = std::move(op),
                   .inputs = std::move(inputs),
                   .device = device};
    Type type = infer(layer.op, Operands(operands_of(program_, main(), layer)))[0];
    if (numbers_ != nullptr && op_role(layer.op) == Role::movement) {
      const Type& moved = this->type(layer.inputs[0]);
      if (moved.is_quantized()) type = activation(type.shape, moved.quantization->bits, false);
    } else if (numbers_ != nullptr && device == Device::npu) {
      type = activation(type.shape, numbers_->integer(0, 3) == 0 ? 16 : 8, numbers_->integer(0, 1) == 0);
    }
    layer.outputs = {add_value(type, Storage::computed)};
    return main().layers.emplace_back(std::move(layer)).outputs[0];
  }
  int relu(int x, Device device = Device::npu) { return layer(Unary{Activation::relu()}, {x}, device); }
  // In a quantized network, the same values in bytes with one scale, which any op takes.
  int plain(int x) {
    if (numbers_ == nullptr || (type(x).dtype == DType::uint8 && type(x).quantization->scales.size() == 1))
      return x;
    const int converted = layer(Unary{}, {x}, type(x).is_quantized() ? Device::npu : Device::host);
    main().values[converted].type = activation(shape(x), 8, false);
    return converted;
  }
  int add(int a, int b) { return layer(Binary{}, {a, b}); }
  int dense(int x, int64_t outputs) {
    return layer(Dense{}, {x, filters({outputs, shape(x).channels()}, x), weights({outputs})});
  }
  // Padded to keep the size, at a stride of 1.
  int conv(int x, int64_t outputs, int64_t kernel, int64_t stride = 1, int64_t groups = 1) {
    const Sweep sweep = {stride, 1, kernel / 2, kernel / 2};
    const int taps = filters({outputs, shape(x).channels() / groups, kernel, kernel}, x);
    return layer(Conv{{sweep, sweep}, groups}, {x, taps, weights({outputs})});
  }
  // For a layer that reads `x`, and scaled so that its sums are mostly within an activation's range.
  int filters(const Shape& shape, int x) {
    if (numbers_ == nullptr) return weights(shape);
    Quantization grid = {Scaling::per_weight_row, 4 << numbers_->integer(0, 2)};
    const float scale =
        6.0F / grid.highest() / type(x).quantization->highest() / std::sqrt(shape.elements(1, shape.rank()));
    grid.scales = numbers_->reals(shape[0], scale, 2 * scale);
    const int value = constant(
        Tensor::of(shape, numbers_->integers<int32_t>(shape.elements(), grid.lowest(), grid.highest()))
            .cast(grid.storage()));
    main().values[value].type = Type::quantized(shape, grid);
    return value;
  }

 private:
  Function& main() { return program_.functions[0]; }
  // It spans about -2 to 2.
  Type activation(const Shape& shape, int bits, bool by_channel) {
    const int64_t count = by_channel && shape.rank() > 0 ? shape.channels() : 1;
    const int32_t codes = 1 << bits;
    return Type::quantized(shape, {count > 1 ? Scaling::per_channel : Scaling::per_tensor, bits, 0,
                                   numbers_->reals(count, 3.0F / codes, 5.0F / codes),
                                   numbers_->integers<int32_t>(count, codes / 3, codes * 2 / 3)});
  }
  int add_value(const Type& type, Storage storage, int index = 0) {
    const int value = static_cast<int>(main().values.size());
    main().values.push_back({cat("v", value), type, storage, index});
    return value;
  }

  Numbers* numbers_;
  Program program_;
};

}  // namespace headrace::testing
