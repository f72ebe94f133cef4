#include "formats/onnx/export/qdq.h"

#include "formats/onnx/export/layers.h"

namespace headrace {
namespace {

// The first with 16-bit and 4-bit quantization.
constexpr int64_t kQdqOpset = 21;

SourcePort shaped_port(const std::string& name, const Type& type) {
  std::vector<SourceDim> shape(type.shape.rank());
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    if (type.shape.dim(axis).fixed) shape[axis].size = type.shape[axis];
  }
  return {name, type.real_dtype(), "", shape};
}

// A Python dict, as exporters write them.
std::string class_names_text(const std::vector<std::string>& labels) {
  std::vector<std::string> entries;
  for (const std::string& label : labels) {
    std::string& entry = entries.emplace_back(cat(entries.size(), ": '"));
    for (const char letter : label)
      entry += std::string(letter == '\'' || letter == '\\' ? "\\" : "") + letter;
    entry += '\'';
  }
  return cat("{", join(entries), "}");
}

}  // namespace

SourceModel to_qdq(const Program& program) {
  const auto entries =
      std::ranges::count_if(program.functions, [](const Function& one) { return !one.name.empty(); });
  if (entries > 1 || !program.states.empty() || !program.slots.empty()) {
    throw Error("export-unsupported",
                cat("the program has ", count_of(entries, "entry point"), ", ",
                    count_of(std::ssize(program.states), "state"), " and ",
                    count_of(std::ssize(program.slots), "slot"),
                    ", but an ONNX file is one function that keeps nothing between runs"));
  }
  const Function& main = program.main();
  std::set<std::string> names;
  for (const Port& port : main.inputs) names.insert(port.name);
  for (const Port& port : main.outputs) names.insert(port.name);

  FunctionWriter writer(program, main, names);
  for (const Port& port : main.inputs) {
    writer.graph().inputs.push_back(shaped_port(port.name, main.type(port.value)));
    writer.define(port.value, {port.name});
  }
  write_layers(writer);
  std::set<std::string> written;
  for (const Port& port : main.inputs) written.insert(port.name);
  for (const Port& port : main.outputs) {
    const std::string result = writer.real(port.value);
    if (written.insert(port.name).second)
      writer.graph().nodes.push_back(
          {.name = port.name, .op = "Identity", .inputs = {result}, .outputs = {port.name}});
    writer.graph().outputs.push_back(shaped_port(port.name, main.type(port.value)));
  }
  SourceModel model = {std::move(writer.graph()), "headrace", kQdqOpset};
  if (!program.postprocessing.labels.empty())
    model.metadata["names"] = class_names_text(program.postprocessing.labels);
  return model;
}

}  // namespace headrace
