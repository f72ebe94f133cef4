#include "program/program.h"

namespace headrace {

int Program::entry_index(std::string_view entry) const {
  for (int index = 0; index < std::ssize(functions); ++index) {
    const std::string& candidate = functions[index].name;
    if (!candidate.empty() && (entry.empty() || entry == candidate)) return index;
  }
  std::vector<std::string> names;
  for (const Function& function : functions) {
    if (!function.name.empty()) names.push_back(ticked(function.name));
  }
  throw Error("entry-point", cat("the program has no entry point ", ticked(entry)),
              cat("it has: ", join(names)));
}

std::vector<Operand> operands_of(const Program& program, const Function& function, const Layer& layer) {
  std::vector<Operand> operands;
  for (const int input : layer.inputs) {
    const ProgramValue& value = function.values[input];
    const bool known = value.storage == Storage::constant;
    operands.push_back({&value.type, known ? program.constants[value.index].bytes().data() : nullptr});
  }
  return operands;
}

std::string describe(const Layer& layer) {
  if (layer.onnx_nodes.empty()) return printable(layer.name);
  return printable(cat(layer.name, " (", layer.onnx_nodes.front(), ")"));
}

}  // namespace headrace
