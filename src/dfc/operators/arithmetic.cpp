// Element-wise ops that DFC refuses, or computes badly, and that have an equal which it takes.
#include <algorithm>
#include <cmath>

#include "dfc/operators/groups.h"
#include "formats/onnx/export/write.h"

namespace headrace {
namespace {

bool gives_floats(const OpSite& site) {
  const Type* type = site.survey.type(site.output());
  return type != nullptr && is_float(type->dtype);
}

// x^3 inside the tanh form of GELU is part of a pattern, which a rewrite would hide from the parser.
bool feeds_tanh_gelu(const OpSite& cube) {
  const std::optional<OpSite> scaled = cube.after("Mul");
  return scaled && std::fabs(scaled->scalar(0).value_or(scaled->scalar(1).value_or(0)) - 0.044715F) < 1e-4F;
}

std::optional<Match> inspect_power(const OpSite& site) {
  const std::optional<float> exponent = site.scalar(1);
  if (!gives_floats(site) || site.sizes() != site.output_sizes()) return std::nullopt;
  if (exponent == -0.5F) {
    return site.match("the exponent is -0.5", [site](SourceEditor& editor) {
      editor.replace(site.node, "Reciprocal", {editor.add("Sqrt", {site.input()})});
    });
  }
  if (exponent != 3.0F || feeds_tanh_gelu(site)) return std::nullopt;
  return site.match("the exponent is 3", [site](SourceEditor& editor) {
    editor.replace(site.node, "Mul", {with_number(editor, "Pow", site.input(), 2), site.input()});
  });
}

std::optional<Match> inspect_noisy_arithmetic(const OpSite& site) {
  if (site.node.inputs.size() != 2 || site.constant(0) != nullptr || site.constant(1) != nullptr ||
      !gives_floats(site))
    return std::nullopt;
  if (site.node.op == "Max") {
    return site.match("Max of two tensors", [site](SourceEditor& editor) {
      const std::string excess = editor.add("Relu", {editor.add("Sub", {site.input(1), site.input(0)})});
      editor.replace(site.node, "Add", {site.input(0), excess});
    });
  }
  const std::optional<OpSite> cube = site.after("Mul");
  if (site.input(0) != site.input(1) || (cube && feeds_tanh_gelu(*cube))) return std::nullopt;
  return site.match("Mul of a tensor by itself", [site](SourceEditor& editor) {
    editor.replace(site.node, "Pow", {site.input(), float_constant(editor, 2)});
  });
}

// Only a comparison that is then used as a number has a rewrite: one minus its opposite.
std::optional<Match> inspect_comparison(const OpSite& site) {
  const std::optional<OpSite> cast = site.after("Cast");
  const Type* operand = site.survey.type(site.input());
  const bool is_negation = site.node.op == "Not";
  if (!cast || !gives_floats(*cast) || operand == nullptr || !(is_negation || is_float(operand->dtype)))
    return site.match(site.node.op, site.move_to_host());
  Match match = site.match(site.node.op, [site, cast = *cast, is_negation](SourceEditor& editor) {
    SourceEditor::Names operands = site.node.inputs;
    if (site.node.op == "GreaterOrEqual") {
      for (std::string& side : operands) side = with_number(editor, "Mul", side, -1);
    }
    if (!is_negation) editor.replace(site.node, "Greater", operands);
    const std::string opposite = editor.add("Cast", {is_negation ? site.input() : site.output()},
                                            {{"to", onnx_type_code(DType::float32)}});
    editor.replace(cast.node, "Sub", {float_constant(editor, 1), opposite});
  });
  match.nodes.push_back(&cast->node);
  return match;
}

// The ReduceSum that a Div divides by, with or without an epsilon.
std::optional<OpSite> dividing_sum(const OpSite& division) {
  const std::optional<OpSite> guard = division.before("Add", 1);
  if (!guard) return division.before("ReduceSum", 1);
  const size_t epsilon = guard->scalar(0) ? 0 : 1;
  if (std::fabs(guard->scalar(epsilon).value_or(1)) > 1e-3F) return std::nullopt;
  return guard->before("ReduceSum", 1 - epsilon);
}

std::optional<Match> inspect_renormalized_softmax(const OpSite& site) {
  const std::optional<OpSite> sum = dividing_sum(site);
  if (!site.before("Softmax") || !sum || sum->input() != site.input() || sum->reduced_axes().size() != 1 ||
      sum->integer("keepdims", 1) == 0)
    return std::nullopt;
  Match match = site.match("", [site, axis = sum->reduced_axes()[0]](SourceEditor& editor) {
    editor.replace(site.node, "Softmax", {editor.add("Log", {site.input()})}, {{"axis", axis}});
  });
  match.is_approximate = true;
  return match;
}

std::optional<Match> inspect_unsigned_operand(const OpSite& site) {
  constexpr std::string_view kMovers = "Reshape Transpose Flatten Squeeze Unsqueeze Slice Split";
  if (site.constant(0) != nullptr) return std::nullopt;
  const SourceNode* source = site.survey.producer(site.input(1));
  while (source != nullptr && is_op_among(source->op, kMovers))
    source = site.survey.producer(source->inputs[0]);
  if (source == nullptr || source->op != "Relu" || !site.survey.is_on_chip(*source)) return std::nullopt;
  return site.match(cat("its second operand comes from ", ticked(source->name)), {});
}

// The quantizer of ONNX Runtime leaves out a Relu that the range of the codes implies, so the range stays.
std::optional<Match> inspect_fake_quantization(const OpSite& site) {
  const std::optional<OpSite> quantize = site.before("QuantizeLinear");
  if (site.node.op == "QuantizeLinear") {
    const auto readers = site.survey.consumers(site.output());
    const auto dequantizes = [&](const SourceNode* node) {
      return node->op == "DequantizeLinear" && site.survey.is_on_chip(*node);
    };
    if (!site.survey.is_output(site.output()) && std::ranges::all_of(readers, dequantizes))
      return std::nullopt;
  }
  const Type* codes = site.survey.type(site.input());
  if (site.node.op != "DequantizeLinear" || !quantize || codes == nullptr)
    return site.match(site.node.op, is_op_among(site.node.op, "QuantizeLinear DequantizeLinear")
                                        ? site.move_to_host()
                                        : nullptr);
  const std::optional<float> scale = site.scalar(1);
  const std::optional<float> zero = site.input(2).empty() ? 0.0F : site.scalar(2);
  if (!scale || !zero || quantize->scalar(1) != scale) return site.match("it has more than one scale", {});
  const float count = std::exp2(8 * static_cast<float>(size_of(codes->dtype)));
  const float lowest = (codes->dtype == DType::int8 || codes->dtype == DType::int16 ? -count / 2 : 0) - *zero;
  Match match = site.match("", [site, x = quantize->input(), low = lowest * *scale,
                                high = (lowest + count - 1) * *scale](SourceEditor& editor) {
    editor.replace(site.node, "Clip", {x, float_constant(editor, low), float_constant(editor, high)});
  });
  match.is_approximate = true;
  return match;
}

std::vector<Match> find_quantized_ops(const Survey& survey) {
  return find_at_ops(survey, "", [](const OpSite& site) {
    return is_quantized_op(site.node.op) ? inspect_fake_quantization(site) : std::nullopt;
  });
}

}  // namespace

bool is_quantized_op(std::string_view op) {
  return op.starts_with("QLinear") ||
         is_op_among(op,
                     "QuantizeLinear DequantizeLinear DynamicQuantizeLinear ConvInteger MatMulInteger QGemm");
}

std::vector<Rule> arithmetic_rules() {
  return {
      {{.code = "quantized-graph",
        .title = "The model is already quantized, and DFC takes float models",
        .dfc_error = "The parser does not accept the graph",
        .fix = "Export the float model. `--approximate` turns each QuantizeLinear and DequantizeLinear pair "
               "into a Clip to its range",
        .evidence = Evidence::reported,
        .source = "https://community.hailo.ai/t/19782",
        .repair_evidence = Evidence::unconfirmed},
       find_quantized_ops},
      {{.code = "power",
        .title = "DFC refuses, or miscomputes, a Pow with this exponent",
        .dfc_error = "An exception in the parser for 3, and wrong results with no message for -0.5",
        .fix = "Write Pow(x, 2) * x, or Reciprocal(Sqrt(x))",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::single_source},
       [](const Survey& survey) { return find_at_ops(survey, "Pow", inspect_power); }},
      {{.code = "noisy-arithmetic",
        .severity = Severity::warning,
        .title = "This form of Max or Mul may give wrong or very noisy results",
        .dfc_error = "None",
        .fix = "Write a + Relu(b - a), or Pow(x, 2)",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::single_source},
       [](const Survey& survey) { return find_at_ops(survey, "Max Mul", inspect_noisy_arithmetic); }},
      {{.code = "comparison",
        .title = "DFC does not parse LessOrEqual, GreaterOrEqual or Not",
        .dfc_error = "InvalidHNError",
        .fix = "Write 1 - Greater(x, c), or run it on the host, with `--split-at`",
        .evidence = Evidence::confirmed,
        .source = "a user's report of operator probes",
        .repair_evidence = Evidence::confirmed},
       [](const Survey& survey) {
         return find_at_ops(survey, "LessOrEqual GreaterOrEqual Not", inspect_comparison);
       }},
      {{.code = "renormalized-softmax",
        .severity = Severity::warning,
        .title = "A Softmax's output is divided by its own sum, whose range may be too wide to quantize",
        .dfc_error = "NegativeSlopeExponentNonFixable",
        .fix = "Write Softmax(Log(u)) on that axis. It drops the epsilon, so it needs `--approximate`",
        .evidence = Evidence::confirmed,
        .source = "https://github.com/FeedOnMilkT/semantic-sensing-hailo-deployment",
        .repair_evidence = Evidence::confirmed},
       [](const Survey& survey) { return find_at_ops(survey, "Div", inspect_renormalized_softmax); }},
      {{.code = "unsigned-matmul",
        .severity = Severity::warning,
        .title = "A MatMul's second operand is never negative, which may give wrong results on the chip",
        .dfc_error = "None, and the vendor's emulator does not show it",
        .fix = "In the model script, give the operand's layer `force_range_out=[0, R]`, with R four times "
               "its largest value",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes},
       [](const Survey& survey) { return find_at_ops(survey, "MatMul", inspect_unsigned_operand); }},
  };
}

}  // namespace headrace
