#include "formats/onnx/export/layers.h"

namespace headrace {
namespace {

Attribute flag_attribute(bool value) { return integer_attribute(value ? 1 : 0); }

std::string integer_math(FunctionWriter& out, IntegerMath function,
                         const std::vector<std::string>& operands) {
  constexpr std::array kOps = {"Add", "Sub", "Mul",        "Div",       "Mod",        "Mod",      "Min",
                               "Max", "Pow", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitShift", "BitShift"};
  static_assert(kOps.size() == enum_count<IntegerMath>());
  Attributes attributes;
  if (function == IntegerMath::remainder) attributes["fmod"] = flag_attribute(true);
  if (function == IntegerMath::shift_left) attributes["direction"] = "LEFT";
  if (function == IntegerMath::shift_right) attributes["direction"] = "RIGHT";
  return out.node(kOps[static_cast<size_t>(function)], operands, attributes);
}

// Runtimes compute with few types narrower than 32 bits, and ONNX's arithmetic takes no bools.
bool is_narrow_integer(DType dtype) { return !is_float(dtype) && size_of(dtype) < 4; }

std::string widened_input(const LayerWriter& writer, int index, DType wide = DType::int32) {
  const std::string name = writer.input(index);
  return is_narrow_integer(writer.type(index).real_dtype()) ? writer.out.cast(name, wide) : name;
}

void give_narrowed(const LayerWriter& writer, const std::string& result) {
  const DType dtype = writer.result_type().real_dtype();
  writer.give(is_narrow_integer(dtype) ? writer.out.cast(result, dtype) : result);
}

// ONNX names a gate's function from a short list, and has one limit for all that are clipped.
Attributes gate_attributes(const Recurrent& op) {
  std::vector<std::string> names;
  Attributes attributes;
  for (const Activation& activation : op.activations) {
    const Term first = activation.empty() ? Term() : activation.terms[0];
    const bool is_clipped =
        activation.size() > 1 && first.function == Math::clip && first.alpha == -first.beta;
    if (is_clipped) attributes["clip"] = first.beta;
    const Activation before = is_clipped ? Activation::of(Math::clip, first.alpha, first.beta) : Activation();
    if (activation == before.then(Math::sigmoid)) {
      names.emplace_back("Sigmoid");
    } else if (activation == before.then(Math::tanh)) {
      names.emplace_back("Tanh");
    } else if (activation == before.then(Activation::relu())) {
      names.emplace_back("Relu");
    } else {
      throw Error("export-unsupported", cat("a recurrent gate has the activation ", activation));
    }
  }
  attributes["activations"] = names;
  return attributes;
}

// The first `declared` inputs are the subgraph's own. It reads the others, `outer`, from the graph around it.
Attribute body_attribute(const LayerWriter& writer, int function, size_t declared,
                         std::span<const std::string> outer) {
  FunctionWriter body = writer.out.for_body(function);
  body.set_prefix(writer.layer.name);
  const Function& inner = body.function();
  for (size_t index = 0; index < inner.inputs.size(); ++index) {
    const int value = inner.inputs[index].value;
    const std::string name = index < declared ? body.fresh_name("input") : outer[index - declared];
    if (index < declared) body.graph().inputs.push_back({name, inner.type(value).real_dtype()});
    // The turn and the condition.
    if (index < std::min<size_t>(declared, 2)) body.graph().inputs.back().shape.emplace();
    body.define(value, {name});
  }
  write_layers(body);
  for (const Port& port : inner.outputs) {
    const std::string result = body.node("Identity", {body.real(port.value)});
    body.graph().outputs.push_back({result, inner.type(port.value).real_dtype()});
  }
  return std::make_shared<const SourceGraph>(std::move(body.graph()));
}

}  // namespace

void LayerWriter::operator()(const IntegerBinary& op) const {
  const DType wide = op.function >= IntegerMath::shift_left ? DType::uint32 : DType::int32;
  give_narrowed(
      *this, integer_math(out, op.function, {widened_input(*this, 0, wide), widened_input(*this, 1, wide)}));
}

void LayerWriter::operator()(const Compare& op) const {
  constexpr std::array kOps = {"Equal", "Less", "LessOrEqual"};
  give(
      out.node(kOps[static_cast<size_t>(op.comparison)], {widened_input(*this, 0), widened_input(*this, 1)}));
}

void LayerWriter::operator()(const Where& /*op*/) const {
  give_narrowed(*this, out.node("Where", {input(0), widened_input(*this, 1), widened_input(*this, 2)}));
}

void LayerWriter::operator()(const Cast& op) const {
  const OnnxTensor x = as_held();
  give(out.cast(x.name, op.to), x.axes);
}

void LayerWriter::operator()(const Scan& op) const {
  if (op.reduction != Reduction::sum) throw Error("export-unsupported", "opset 21 has no running product");
  give_narrowed(
      *this,
      out.node("CumSum", {widened_input(*this, 0), out.constant(Tensor::scalar<int64_t>(op.axis))},
               {{"exclusive", flag_attribute(op.exclusive)}, {"reverse", flag_attribute(op.reverse)}}));
}

void LayerWriter::operator()(const TopK& op) const {
  const std::vector<std::string> results =
      out.node_with(2, "TopK", {widened_input(*this, 0), out.node("Reshape", {input(1), out.integers({1})})},
                    {{"axis", integer_attribute(op.axis)}, {"largest", flag_attribute(op.largest)}});
  give_narrowed(*this, results[0]);
  out.define(layer.outputs[1], {results[1]});
}

void LayerWriter::operator()(const NonZero& /*op*/) const { as_node("NonZero"); }

void LayerWriter::operator()(const ShapeOf& /*op*/) const { as_node("Shape"); }

void LayerWriter::operator()(const Range& /*op*/) const { as_node("Range"); }

void LayerWriter::operator()(const NonMaxSuppression& op) const {
  as_node("NonMaxSuppression", {{"center_point_box", flag_attribute(op.centred)}});
}

void LayerWriter::operator()(const GridSample& op) const {
  const AxisMap axes = channels_first_axes(type().shape.rank());
  give(out.node("GridSample", {input(0, axes), input(1)},
                {{"mode", cat(op.interpolation)},
                 {"padding_mode", cat(op.outside)},
                 {"align_corners", flag_attribute(op.align_corners)}}),
       axes);
}

void LayerWriter::operator()(const RoiAlign& op) const {
  const AxisMap axes = channels_first_axes(4);
  give(out.node("RoiAlign", {input(0, axes), input(1), input(2)},
                {{"output_height", op.height},
                 {"output_width", op.width},
                 {"sampling_ratio", op.samples},
                 {"spatial_scale", op.scale},
                 {"coordinate_transformation_mode", op.half_pixel ? "half_pixel" : "output_half_pixel"},
                 {"mode", op.take_max ? "max" : "avg"}}),
       axes);
}

// The input has been through its weights already, so the node's own are the identity.
void LayerWriter::operator()(const Recurrent& op) const {
  const int64_t width = type(Recurrent::kWeights).shape[0];
  std::vector<float> identity(width * width);
  for (int64_t at = 0; at < width; ++at) identity[at * width + at] = 1;
  const auto one_direction = [&](const std::string& name) {
    return out.node("Unsqueeze", {name, out.integers({0})});
  };
  const std::string biases =
      out.node("Concat", {out.constant(Tensor::zeros(DType::float32, {width})), input(Recurrent::kBias)},
               {{"axis", integer_attribute(0)}});
  std::vector<std::string> operands = {input(Recurrent::kProjected),
                                       out.constant(Tensor::of({1, width, width}, std::move(identity))),
                                       one_direction(input(Recurrent::kWeights)), one_direction(biases),
                                       out.cast(input(Recurrent::kLengths), DType::int32)};
  for (int index = Recurrent::kHidden; index < std::ssize(layer.inputs); ++index)
    operands.push_back(one_direction(input(index)));

  Attributes attributes = gate_attributes(op);
  attributes["hidden_size"] = width / op.gates();
  attributes["direction"] = op.reverse ? "reverse" : "forward";
  if (op.cell == Cell::gru) attributes["linear_before_reset"] = flag_attribute(op.linear_before_reset);
  if (op.cell == Cell::lstm) attributes["input_forget"] = flag_attribute(op.couple_input_and_forget);
  constexpr std::array kOps = {"RNN", "GRU", "LSTM"};
  std::vector<std::string> results =
      out.node_with(layer.outputs.size(), kOps[static_cast<size_t>(op.cell)], operands, attributes);
  for (size_t index = 0; index < results.size(); ++index)
    results[index] = out.node("Squeeze", {results[index], out.integers({index == 0 ? 1 : 0})});
  give_all(results);
}

void LayerWriter::operator()(const If& /*op*/) const {
  const std::vector<std::string> operands = inputs();
  const auto arguments = std::span(operands).subspan(1);
  give_all(out.node_with(layer.outputs.size(), "If", {operands[0]},
                         {{"then_branch", body_attribute(*this, layer.bodies[0], 0, arguments)},
                          {"else_branch", body_attribute(*this, layer.bodies[1], 0, arguments)}}));
}

void LayerWriter::operator()(const Loop& op) const {
  const std::vector<std::string> operands = inputs();
  const int declared = 2 + op.carried;
  give_all(out.node_with(
      layer.outputs.size(), "Loop", {operands.begin(), operands.begin() + declared},
      {{"body", body_attribute(*this, layer.bodies[0], declared, std::span(operands).subspan(declared))}}));
}

}  // namespace headrace
