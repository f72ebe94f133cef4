#include "formats/onnx/operators.h"

namespace headrace {
namespace {

const std::map<std::string_view, Operator>& all_operators() {
  static const auto table = [] {
    std::map<std::string_view, Operator> operators;
    for (const auto family :
         {activation_operators, arithmetic_operators, attention_operators, constant_operators,
          control_operators, convolution_operators, indexing_operators, microsoft_operators,
          movement_operators, normalization_operators, patch_operators, pooling_operators, product_operators,
          quantization_operators, recurrent_operators, reduction_operators, resize_operators,
          signal_operators, vision_operators}) {
      for (const Operator& entry : family()) operators.emplace(entry.name, entry);
    }
    return operators;
  }();
  return table;
}

std::string table_name(const SourceNode& node) {
  return node.domain.empty() ? node.op : cat(node.domain, ".", node.op);
}

}  // namespace

const Operator& find_operator(const SourceNode& node) {
  const auto found = all_operators().find(table_name(node));
  if (found == all_operators().end()) {
    refuse(node.domain.empty()
               ? "headrace does not have this op"
               : cat("it is not one of ONNX's standard ops, but of the domain ", ticked(node.domain)));
  }
  // An op that has not changed since may still name an older opset. These attributes mark the ones that have.
  const bool outdated = node.opset < kOldestOpset && (node.attributes.contains("broadcast") ||
                                                      node.attributes.contains("consumed_inputs"));
  if (outdated || node.opset > kNewestOpset) {
    refuse("it is of opset ", node.opset, ", and headrace knows opsets ", kOldestOpset, " to ", kNewestOpset);
  }
  return found->second;
}

std::string qualified_op(const SourceNode& node) { return printable(table_name(node)); }

std::string operators_page() {
  std::vector<std::string> types;
  for (size_t index = 0; index < enum_count<DType>(); ++index)
    types.push_back(cat("`", static_cast<DType>(index), "`"));
  std::string page = cat(
      "# ONNX operators\n\n"
      "This page is generated from the importer's tables, by `./dev docs`.\n\n"
      "headrace takes opsets ",
      kOldestOpset, " to ", kNewestOpset,
      " of the standard domain, a model's own functions, and the ops that\n"
      "ONNX Runtime's quantizer writes.\n\n"
      "Types: ",
      join(types),
      ".\n"
      "Every float is computed as `float32`. Initializers may also be `int4`, `uint4` or sparse. Strings, "
      "8-bit and\n"
      "4-bit floats, optionals, sequences as a graph's inputs or outputs, and training modes are refused.\n\n"
      "An op marked `npu` runs there in integers when it comes before the cut and works on floats of a fixed "
      "shape.\n"
      "Otherwise it runs on the host, in float, wherever it is in the graph. So do changes of layout next to "
      "the\n"
      "host, and light work between two host layers. An op on constants alone is computed at compile time.\n"
      "Operands that decide a shape, such as axes, pads and scales, must be constant unless the note says\n"
      "otherwise.\n\n"
      "| Operator | Runs on | Note |\n|---|---|---|\n");
  for (const auto& [name, entry] : all_operators())
    page += cat("| ", name, " | ", entry.device, " | ", entry.note, " |\n");
  return page;
}

}  // namespace headrace
