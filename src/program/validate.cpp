#include "program/validate.h"

#include <algorithm>
#include <cmath>

namespace headrace {
namespace {

constexpr int kMaxBodyDepth = 64;
// With shared bodies, a small file could make a number of calls that doubles at each depth.
constexpr int kMaxUsesOfBody = 1;

template <class Items>
const auto& item_at(const Items& items, int index, std::string_view what) {
  expect(index >= 0 && index < std::ssize(items), "there is no ", what, " ", index);
  return items[index];
}

void check_type(const Type& type) {
  if (type.shape.is_bounded()) type.shape.elements();  // throws if it is too large
  const std::string fault = quantization_fault(type);
  expect(fault.empty(), "a tensor is ", type, ", but ", fault);
}

void check_value(const Program& program, const ProgramValue& value) {
  check_type(value.type);
  if (value.storage == Storage::constant) {
    const Tensor& constant = item_at(program.constants, value.index, "constant");
    expect(constant.dtype() == value.type.dtype && constant.shape() == value.type.shape, "a constant is not ",
           value.type);
  } else if (value.storage == Storage::state || value.storage == Storage::slot) {
    const auto& variables = value.storage == Storage::state ? program.states : program.slots;
    expect(item_at(variables, value.index, "variable").type == value.type, "a variable is not ", value.type);
  }
}

// The engine checks the shapes that pass in and out of a body on each call, so only the counts matter here.
void check_bodies(const Program& program, const Layer& layer) {
  const size_t wanted = is_any<If>(layer.op) ? 2 : is_any<Loop>(layer.op) ? 1 : 0;
  expect(layer.bodies.size() == wanted, "it has ", layer.bodies.size(), " bodies");
  const size_t is_if = is_any<If>(layer.op) ? 1 : 0;
  for (const int index : layer.bodies) {
    const Function& body = program.functions[index];
    expect(body.inputs.size() + is_if == layer.inputs.size() &&
               body.outputs.size() + is_if == layer.outputs.size() + 1,
           "its body does not match it");
  }
}

void check_layer(const Program& program, const Function& function, const Layer& layer,
                 std::vector<bool>& ready) {
  for (const int input : layer.inputs) {
    const ProgramValue& value = item_at(function.values, input, "value");
    expect(value.storage != Storage::slot || value.type.shape.is_fixed() || is_any<LowRank>(layer.op),
           "it reads a slot of varying shape");
    expect(ready[input], "it reads value ", input, " before that is written");
  }
  std::vector<Type> outputs;
  for (const int output : layer.outputs) {
    const ProgramValue& value = item_at(function.values, output, "value");
    expect(value.storage == Storage::computed && !ready[output], "it overwrites value ", output);
    ready[output] = true;
    outputs.push_back(value.type);
  }
  check_types(layer.op, Operands(operands_of(program, function, layer)), outputs);
  check_bodies(program, layer);
  if (is_any<UpdateState>(layer.op)) {
    const ProgramValue& state = function.values[layer.inputs[0]];
    expect(state.storage == Storage::state && state.type == outputs[0],
           "it updates something that is no state");
  }
}

void check_function(const Program& program, const Function& function) {
  std::vector<bool> ready;
  for (const ProgramValue& value : function.values) {
    check_value(program, value);
    ready.push_back(value.storage != Storage::computed && value.storage != Storage::input);
  }
  for (const Port& port : function.inputs) {
    const ProgramValue& value = item_at(function.values, port.value, "value");
    expect(value.storage == Storage::input && !ready[port.value], ticked(port.name), " is no input");
    ready[port.value] = true;
  }
  for (const Layer& layer : function.layers) {
    try {
      check_layer(program, function, layer, ready);
    } catch (const Error& error) {
      throw Error("shape", cat("in layer ", describe(layer), ", ", error.diagnostic().message));
    }
  }
  for (const Port& port : function.outputs) item_at(function.values, port.value, "value");
  expect(std::find(ready.begin(), ready.end(), false) == ready.end(), "a value is never written");
}

void check_nesting(const Program& program) {
  std::vector<int> depths(program.functions.size());
  std::vector<int> uses(program.functions.size());
  for (int index = 0; index < std::ssize(depths); ++index) {
    for (const Layer& layer : program.functions[index].layers) {
      for (const int body : layer.bodies) {
        expect(body >= 0 && body < index && ++uses[body] <= kMaxUsesOfBody, "function ", body,
               " cannot be a body here");
        depths[index] = std::max(depths[index], depths[body] + 1);
      }
    }
    expect(depths[index] <= kMaxBodyDepth, "bodies nest more than ", kMaxBodyDepth, " deep");
  }
}

void check_processing(const Program& program) {
  const Function& main = program.main();
  if (const auto& pre = program.preprocessing) {
    expect(!main.inputs.empty(), "there is no input to preprocess");
    const Shape& shape = main.type(main.inputs[0].value).shape;
    expect(shape.rank() == 4 && shape.is_fixed() && shape.elements() > 0, "an input of shape ", shape,
           " is no image");
    const int64_t channels = shape[pre->channels_last ? 3 : 1];
    expect((channels == 1 || channels == 3) && pre->mean.size() == channels && pre->std.size() == channels,
           "the preprocessing does not fit an input of shape ", shape);
  }
}

}  // namespace

void validate(const Program& program) {
  try {
    for (const Variable& slot : program.slots) check_type(slot.type);
    for (const Variable& state : program.states) {
      check_type(state.type);
      expect(state.type.shape.is_fixed(), ticked(state.name), " has no fixed shape");
    }
    check_nesting(program);
    for (const Function& function : program.functions) check_function(program, function);
    check_processing(program);
  } catch (const Error& error) {
    throw Error("program-invalid", cat("the program is not valid: ", error.diagnostic().message),
                "compile it again");
  }
}

}  // namespace headrace
