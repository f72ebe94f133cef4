// Ops that DFC parses only when they are spelled out in simpler ones, as PyTorch's tracer does it.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "dfc/operators/groups.h"

namespace headrace {
namespace {

void spell_gelu(const OpSite& site, SourceEditor& editor) {
  const std::string x = site.input();
  std::string gate;
  if (site.text("approximate", "none") == "tanh") {
    const std::string cube = editor.add("Mul", {x, editor.add("Mul", {x, x})});
    const std::string inner = editor.add("Add", {x, with_number(editor, "Mul", cube, 0.044715)});
    gate = editor.add("Tanh", {with_number(editor, "Mul", inner, std::sqrt(2 / std::numbers::pi))});
  } else {
    gate = editor.add("Erf", {with_number(editor, "Div", x, std::numbers::sqrt2)});
  }
  const std::string twice = editor.add("Mul", {x, with_number(editor, "Add", gate, 1)});
  editor.replace(site.node, "Mul", {twice, float_constant(editor, 0.5)});
}

void spell_mish(const OpSite& site, SourceEditor& editor) {
  editor.replace(site.node, "Mul",
                 {site.input(), editor.add("Tanh", {editor.add("Softplus", {site.input()})})});
}

void spell_swish(const OpSite& site, SourceEditor& editor) {
  const float alpha = site.number("alpha", 1);
  const std::string scaled = alpha == 1 ? site.input() : with_number(editor, "Mul", site.input(), alpha);
  editor.replace(site.node, "Mul", {site.input(), editor.add("Sigmoid", {scaled})});
}

void spell_selu(const OpSite& site, SourceEditor& editor) {
  const std::string elu = editor.add("Elu", {site.input()}, {{"alpha", site.number("alpha", 1.67326319F)}});
  editor.replace(site.node, "Mul", {elu, float_constant(editor, site.number("gamma", 1.05070102F))});
}

void spell_l1_norm(const OpSite& site, SourceEditor& editor) {
  editor.replace(site.node, "ReduceSum",
                 {editor.add("Abs", {site.input()}), editor.integers(site.reduced_axes())},
                 {{"keepdims", site.integer("keepdims", 1)}});
}

void spell_rms_norm(const OpSite& site, SourceEditor& editor) {
  const int64_t axis = site.integer("axis", -1);
  OpSite::Ints axes(axis < 0 ? -axis : std::ssize(site.sizes()) - axis);
  std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  const std::string mean =
      editor.add("ReduceMean", {with_number(editor, "Pow", site.input(), 2)}, {{"axes", axes}});
  const std::string size =
      editor.add("Sqrt", {with_number(editor, "Add", mean, site.number("epsilon", 1e-5F))});
  editor.replace(site.node, "Mul", {editor.add("Div", {site.input(), size}), site.input(1)});
}

// An InstanceNormalization of the groups. Before opset 21 a whole group had one gain.
void spell_group_norm(const OpSite& site, SourceEditor& editor) {
  const OpSite::Ints sizes = site.sizes();
  const int64_t groups = site.integer("num_groups", 1);
  const auto by_channel = [&](size_t index) {
    const std::vector<float> given = site.constant(index)->to_vector<float>();
    std::vector<float> values(sizes[1]);
    for (size_t channel = 0; channel < values.size(); ++channel)
      values[channel] = given[channel * given.size() / values.size()];
    return editor.constant(Tensor::of(Shape(OpSite::Ints(sizes.size() - 1, 1)).with(0, sizes[1]), values));
  };
  const std::string normalized =
      editor.add("InstanceNormalization",
                 {editor.add("Reshape", {site.input(), editor.integers({0, groups, -1})}),
                  editor.constant(Tensor::of(std::vector<float>(groups, 1))),
                  editor.constant(Tensor::zeros(DType::float32, {groups}))},
                 {{"epsilon", site.number("epsilon", 1e-5F)}});
  const std::string image = editor.add("Reshape", {normalized, editor.integers(sizes)});
  editor.replace(site.node, "Add", {editor.add("Mul", {image, by_channel(1)}), by_channel(2)});
}

// Self-attention over [batch, heads, tokens, features], or over tokens whose heads are still side by side.
bool is_plain_attention(const OpSite& site) {
  const bool has_heads_each = site.sizes().size() == 4
                                  ? site.sizes(1).size() == 4 && site.sizes()[1] == site.sizes(1)[1]
                                  : site.integer("q_num_heads", 0) == site.integer("kv_num_heads", 1);
  const Type* mask = site.survey.type(site.input(3));
  return has_heads_each && !site.sizes().empty() && !site.sizes(1).empty() && site.node.inputs.size() <= 4 &&
         site.node.outputs.size() == 1 && site.integer("is_causal", 0) == 0 &&
         site.number("softcap", 0) == 0 &&
         (site.input(3).empty() || (mask != nullptr && is_float(mask->dtype)));
}

void spell_attention(const OpSite& site, SourceEditor& editor) {
  const bool is_split = site.sizes().size() == 4;
  const int64_t heads = is_split ? 1 : site.integer("q_num_heads", 1);
  const auto reordered = [&](const std::string& x, const OpSite::Ints& order) {
    return editor.add("Transpose", {x}, {{"perm", order}});
  };
  const auto by_head = [&](size_t index, const OpSite::Ints& order) {
    const OpSite::Ints sizes = site.sizes(index);
    return reordered(editor.add("Reshape", {site.input(index),
                                            editor.integers({sizes[0], sizes[1], heads, sizes[2] / heads})}),
                     order);
  };
  const std::string queries = is_split ? site.input(0) : by_head(0, {0, 2, 1, 3});
  const std::string keys = is_split ? reordered(site.input(1), {0, 1, 3, 2}) : by_head(1, {0, 2, 3, 1});
  const std::string values = is_split ? site.input(2) : by_head(2, {0, 2, 1, 3});
  const float scale =
      site.number("scale", std::sqrt(static_cast<float>(heads) / static_cast<float>(site.sizes().back())));
  std::string scores = with_number(editor, "Mul", editor.add("MatMul", {queries, keys}), scale);
  if (!site.input(3).empty()) scores = editor.add("Add", {scores, site.input(3)});
  const SourceEditor::Names operands = {editor.add("Softmax", {scores}, {{"axis", int64_t{-1}}}), values};
  if (is_split) {
    editor.replace(site.node, "MatMul", operands);
  } else {
    editor.replace(
        site.node, "Reshape",
        {reordered(editor.add("MatMul", operands), {0, 2, 1, 3}), editor.integers(site.output_sizes())});
  }
}

using Speller = void (*)(const OpSite&, SourceEditor&);

Speller speller_of(const OpSite& site) {
  const std::string& op = site.node.op;
  if (op == "Gelu") return spell_gelu;
  if (op == "Mish") return spell_mish;
  if (op == "Swish") return spell_swish;
  if (op == "Selu") return spell_selu;
  if (site.sizes().empty()) return nullptr;
  if (op == "ReduceL1") return site.reduced_axes().empty() ? nullptr : spell_l1_norm;
  if (op == "RMSNormalization") return spell_rms_norm;
  if (op == "Attention") return is_plain_attention(site) ? spell_attention : nullptr;
  return site.constant(1) != nullptr && site.constant(2) != nullptr ? spell_group_norm : nullptr;
}

std::optional<Match> inspect_fused_op(const OpSite& site) {
  const Speller spell = speller_of(site);
  return site.match(
      site.node.op,
      spell == nullptr ? site.move_to_host() : [site, spell](SourceEditor& editor) { spell(site, editor); });
}

// The labels of the two operands and the result, if a MatMul between transposes does the same: one summed
// label, one of its own on each side, and the others shared by all.
std::optional<std::array<std::string, 3>> matmul_orders(const std::string& left, const std::string& right,
                                                        const std::string& result) {
  std::string batch, rows, summed, columns;
  for (const char label : left) {
    if (right.find(label) == std::string::npos) {
      rows += label;
    } else {
      (result.find(label) == std::string::npos ? summed : batch) += label;
    }
  }
  for (const char label : right) {
    if (left.find(label) == std::string::npos) columns += label;
  }
  const std::string all = batch + rows + summed + columns;
  if (rows.size() != 1 || summed.size() != 1 || columns.size() != 1 || right.size() != left.size() ||
      std::set(all.begin(), all.end()).size() != all.size() ||
      !std::ranges::is_permutation(result, batch + rows + columns))
    return std::nullopt;
  return std::array{batch + rows + summed, batch + summed + columns, batch + rows + columns};
}

std::optional<Match> inspect_einsum(const OpSite& site) {
  std::string equation = site.text("equation", "");
  std::erase(equation, ' ');
  const std::string detail = cat("its equation is ", ticked(equation));
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  if (site.node.inputs.size() != 2 || arrow == std::string::npos || equation.find('.') != std::string::npos)
    return site.match(detail, {});
  const std::array given = {equation.substr(0, comma), equation.substr(comma + 1, arrow - comma - 1),
                            equation.substr(arrow + 2)};
  const auto wanted = matmul_orders(given[0], given[1], given[2]);
  if (!wanted) return site.match(detail, {});
  return site.match(detail, [site, given, wanted = *wanted](SourceEditor& editor) {
    const auto order = [](const std::string& from, const std::string& to) {
      OpSite::Ints axes;
      for (const char label : to) axes.push_back(static_cast<int64_t>(from.find(label)));
      return SourceEditor::Attributes{{"perm", axes}};
    };
    SourceEditor::Names operands = site.node.inputs;
    for (size_t side = 0; side < 2; ++side) {
      if (given[side] != wanted[side])
        operands[side] = editor.add("Transpose", {operands[side]}, order(given[side], wanted[side]));
    }
    editor.replace(site.node, "MatMul", operands);
    if (given[2] != wanted[2])
      editor.produce(site.output(), "Transpose", {editor.detach_output(site.node)},
                     order(wanted[2], given[2]));
  });
}

}  // namespace

std::vector<Rule> spelling_rules() {
  return {
      {{.code = "fused-op",
        .title = "DFC does not parse this op as one node",
        .dfc_error = "An IndexError or an unsupported op, in the parser",
        .fix = "Spell it out in simpler ops; export attention in its eager form. Failing that, run it on the "
               "host, with `--split-at`",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::single_source},
       [](const Survey& survey) {
         return find_at_ops(survey, "Gelu Mish Selu ReduceL1 Attention", inspect_fused_op);
       }},
      {{.code = "recent-op",
        .severity = Severity::warning,
        .title = "This op is newer than opset 17, and no public model shows DFC parsing it",
        .dfc_error = "Perhaps an unsupported op, in the parser",
        .fix = "Spell it out in simpler ops",
        .evidence = Evidence::unconfirmed,
        .source = "other ops that came after opset 17 fail in one tester's probes",
        .repair_evidence = Evidence::unconfirmed},
       [](const Survey& survey) {
         return find_at_ops(survey, "GroupNormalization RMSNormalization Swish", inspect_fused_op);
       }},
      {{.code = "einsum",
        .severity = Severity::warning,
        .title = "DFC may not parse an Einsum",
        .dfc_error = "An exception in the parser",
        .fix = "Write it as a MatMul between transposes, or run it on the host, with `--split-at`",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::unconfirmed},
       [](const Survey& survey) { return find_at_ops(survey, "Einsum", inspect_einsum); }},
  };
}

}  // namespace headrace
