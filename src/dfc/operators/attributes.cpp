// Valid ways to state an op that DFC's parser does not expect. It is used to what PyTorch's tracer writes.
#include <algorithm>
#include <numeric>

#include "dfc/operators/groups.h"

namespace headrace {
namespace {

OpSite::Ints window_sizes(const OpSite& site) {
  const OpSite::Ints weights = site.sizes(1);
  return site.integers(
      "kernel_shape", weights.size() < 3 ? OpSite::Ints() : OpSite::Ints(weights.begin() + 2, weights.end()));
}

std::optional<Match> inspect_kernel_shape(const OpSite& site) {
  if (site.has("kernel_shape") || window_sizes(site).empty()) return std::nullopt;
  return site.match("", [site](SourceEditor& editor) {
    editor.change(site.node).attributes["kernel_shape"] = window_sizes(site);
  });
}

bool has_automatic_pads(const OpSite& site) {
  return is_op_among(site.node.op, "Conv MaxPool AveragePool") &&
         site.text("auto_pad", "NOTSET") != "NOTSET" && !site.sizes().empty();
}

// On both sides of a spatial axis together. It is negative if the last window ends before the input does.
int64_t padding_needed(const OpSite& site, size_t axis) {
  const OpSite::Ints kernel = window_sizes(site);
  const OpSite::Ints ones(kernel.size(), 1);
  const int64_t last_start = (site.output_sizes()[axis + 2] - 1) * site.integers("strides", ones)[axis];
  return last_start + (kernel[axis] - 1) * site.integers("dilations", ones)[axis] + 1 -
         site.sizes()[axis + 2];
}

OpSite::Ints automatic_pads(const OpSite& site) {
  const size_t axes = window_sizes(site).size();
  const std::string mode = site.text("auto_pad", "");
  OpSite::Ints pads(2 * axes);
  for (size_t axis = 0; axis < axes && mode != "VALID"; ++axis) {
    const int64_t total = std::max<int64_t>(padding_needed(site, axis), 0);
    pads[axis] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    pads[axes + axis] = total - pads[axis];
  }
  return pads;
}

SourceEditor::Attributes window_defaults(const OpSite& site) {
  const size_t axes = window_sizes(site).size();
  SourceEditor::Attributes defaults = {{"strides", OpSite::Ints(axes, 1)}};
  if (site.text("auto_pad", "NOTSET") == "NOTSET" && !site.has("output_shape"))
    defaults["pads"] = OpSite::Ints(2 * axes);
  if (site.node.op.starts_with("Conv"))
    defaults.insert({{"dilations", OpSite::Ints(axes, 1)}, {"group", int64_t{1}}});
  return defaults;
}

// Those that PyTorch writes even where they have the value that ONNX assumes.
SourceEditor::Attributes usual_attributes(const OpSite& site) {
  const std::string& op = site.node.op;
  if (is_op_among(op, "Conv ConvTranspose MaxPool AveragePool")) return window_defaults(site);
  if (op == "Gemm") return {{"alpha", 1.0F}, {"beta", 1.0F}};
  if (op == "LeakyRelu") return {{"alpha", 0.01F}};
  if (op == "Elu") return {{"alpha", 1.0F}};
  if (op == "HardSigmoid") return {{"alpha", 0.2F}};
  if (is_op_among(op, "BatchNormalization InstanceNormalization")) return {{"epsilon", 1e-5F}};
  if (op == "LayerNormalization") return {{"epsilon", 1e-5F}, {"axis", int64_t{-1}}};
  if (op == "Softmax") return {{"axis", int64_t{site.node.opset < 13 ? 1 : -1}}};
  if (op == "Flatten") return {{"axis", int64_t{1}}};
  if (is_op_among(op, "Split Gather")) return {{"axis", int64_t{0}}};
  if (op == "DepthToSpace" && site.node.opset >= 11) return {{"mode", std::string("DCR")}};
  if (op == "Pad") return {{"mode", std::string("constant")}};
  if (op.starts_with("Reduce")) return {{"keepdims", int64_t{1}}};
  if (op == "Resize" && site.node.opset >= 11) {
    return {{"mode", std::string("nearest")},
            {"coordinate_transformation_mode", std::string("half_pixel")},
            {"nearest_mode", std::string("round_prefer_floor")}};
  }
  if (op == "Transpose" && !site.sizes().empty()) {
    OpSite::Ints backwards(site.sizes().size());
    std::iota(backwards.rbegin(), backwards.rend(), 0);
    return {{"perm", backwards}};
  }
  return {};
}

bool lacks_split_sizes(const OpSite& site) {
  return site.node.op == "Split" && !site.has("split") && site.input(1).empty() && !site.sizes().empty();
}

std::optional<Match> inspect_omitted_attributes(const OpSite& site) {
  SourceEditor::Attributes missing = usual_attributes(site);
  std::erase_if(missing, [&](const auto& entry) { return site.has(entry.first); });
  std::vector<std::string> names;
  for (const auto& [name, value] : missing) names.push_back(name);
  if (has_automatic_pads(site)) names.emplace_back("pads");
  if (lacks_split_sizes(site)) names.emplace_back("split");
  if (names.empty()) return std::nullopt;
  return site.match(cat(site.node.op, " leaves out ", join(names)), [site, missing](SourceEditor& editor) {
    SourceNode& node = editor.change(site.node);
    node.attributes.insert(missing.begin(), missing.end());
    if (has_automatic_pads(site)) {
      node.attributes["pads"] = automatic_pads(site);
      node.attributes.erase("auto_pad");
      if (site.text("auto_pad", "") != "VALID") node.attributes.erase("ceil_mode");
    }
    if (lacks_split_sizes(site)) {
      const auto parts = std::ssize(node.outputs);
      const int64_t total = Shape(site.sizes())[static_cast<int>(site.integer("axis", 0))];
      node.inputs = {site.input(), editor.integers(OpSite::Ints(parts, total / parts))};
    }
  });
}

// Runtimes drop a last window that would start in the padding, but ONNX's shape inference counts it.
std::optional<Match> inspect_ceil_mode(const OpSite& site) {
  if (site.integer("ceil_mode", 0) == 0 || site.text("auto_pad", "NOTSET") != "NOTSET" ||
      site.sizes().empty())
    return std::nullopt;
  const size_t axes = window_sizes(site).size();
  OpSite::Ints pads = site.integers("pads", OpSite::Ints(2 * axes));
  bool drops_window = false;
  bool overhangs = false;
  for (size_t axis = 0; axis < axes; ++axis) {
    const int64_t overhang = padding_needed(site, axis) - pads[axis] - pads[axes + axis];
    drops_window = drops_window || overhang < 0;
    overhangs = overhangs || overhang > 0;
    pads[axes + axis] += std::max<int64_t>(overhang, 0);
  }
  if (!drops_window) return std::nullopt;
  if (overhangs && site.integer("count_include_pad", 0) != 0) return site.match("it counts its padding", {});
  return site.match("", [site, pads](SourceEditor& editor) {
    SourceNode& node = editor.change(site.node);
    node.attributes["pads"] = pads;
    node.attributes["ceil_mode"] = int64_t{0};
  });
}

std::optional<Match> inspect_allow_zero(const OpSite& site) {
  const OpSite::Ints sizes = site.output_sizes();
  if (site.integer("allowzero", 0) == 0 || sizes.empty() || std::ranges::min(sizes) == 0) return std::nullopt;
  return site.match("",
                    [site](SourceEditor& editor) { editor.change(site.node).attributes.erase("allowzero"); });
}

// A fraction as a float32 scale could be rounded to another size, so only whole factors are restated.
std::optional<Match> inspect_resize_sizes(const OpSite& site) {
  const OpSite::Ints from = site.sizes();
  const OpSite::Ints to = site.output_sizes();
  if (site.input(3).empty() || from.empty() || from.size() != to.size() || site.has("axes"))
    return std::nullopt;
  std::vector<float> scales;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 0 || to[axis] % from[axis] != 0) return std::nullopt;
    scales.push_back(static_cast<float>(to[axis]) / static_cast<float>(from[axis]));
  }
  return site.match("", [site, scales](SourceEditor& editor) {
    editor.change(site.node).inputs = {site.input(), site.input(1), editor.constant(Tensor::of(scales))};
  });
}

std::optional<Match> inspect_lstm_activations(const OpSite& site) {
  if (!site.has("activations")) return std::nullopt;
  const auto* names = std::get_if<std::vector<std::string>>(&site.node.attributes.at("activations"));
  const std::string given = names == nullptr ? "" : join(*names);
  const bool are_defaults =
      given == "Sigmoid, Tanh, Tanh" || given == "Sigmoid, Tanh, Tanh, Sigmoid, Tanh, Tanh";
  const Repair drop = [site](SourceEditor& editor) {
    editor.change(site.node).attributes.erase("activations");
  };
  return site.match(cat("its activations are ", printable(given)), are_defaults ? drop : site.move_to_host());
}

}  // namespace

std::vector<Rule> attribute_rules() {
  return {
      {{.code = "kernel-shape",
        .title = "A convolution has no `kernel_shape`",
        .dfc_error = "An exception in the parser, about the missing attribute",
        .fix = "Write the attribute, from the shape of the weights",
        .evidence = Evidence::confirmed,
        .source = "https://community.hailo.ai/t/18423",
        .repair_evidence = Evidence::confirmed},
       [](const Survey& survey) { return find_at_ops(survey, "Conv ConvTranspose", inspect_kernel_shape); }},
      {{.code = "omitted-attribute",
        .severity = Severity::note,
        .title = "A node leaves attributes or pads to ONNX's defaults",
        .dfc_error = "Often none. For some ops, an IndexError in the parser",
        .fix = "Write them out, as PyTorch does",
        .evidence = Evidence::single_source,
        .source = kOperatorProbes,
        .repair_evidence = Evidence::single_source},
       [](const Survey& survey) { return find_at_ops(survey, "", inspect_omitted_attributes); }},
      {{.code = "ceil-mode",
        .severity = Severity::warning,
        .title = "With `ceil_mode`, a pool's size is one less than ONNX's shape inference says",
        .dfc_error = "None is known; shapes that do not match are likely",
        .fix = "Round down, and pad the ends that need it",
        .evidence = Evidence::unconfirmed,
        .source = "ONNX's own checker refuses such a model once its outputs have shapes",
        .repair_evidence = Evidence::unconfirmed},
       [](const Survey& survey) { return find_at_ops(survey, "MaxPool AveragePool", inspect_ceil_mode); }},
      {{.code = "reshape-allowzero",
        .severity = Severity::warning,
        .title = "A Reshape sets `allowzero`",
        .dfc_error = "An exception in the parser",
        .fix = "Drop the attribute, which changes nothing here",
        .evidence = Evidence::reported,
        .source = kParserFixLog,
        .repair_evidence = Evidence::reported},
       [](const Survey& survey) { return find_at_ops(survey, "Reshape", inspect_allow_zero); }},
      {{.code = "resize-sizes",
        .severity = Severity::note,
        .title = "A Resize is given sizes, and not scales",
        .dfc_error = "An exception in the parser in one report. Other models with this form compile",
        .fix = "Give it scales",
        .evidence = Evidence::reported,
        .source = kParserFixLog,
        .repair_evidence = Evidence::reported},
       [](const Survey& survey) { return find_at_ops(survey, "Resize", inspect_resize_sizes); }},
      {{.code = "lstm-activations",
        .severity = Severity::warning,
        .title = "An LSTM lists its activations",
        .dfc_error = "UnsupportedLSTMLayerError",
        .fix = "Drop the attribute if it lists the defaults. Otherwise run the LSTM on the host, with "
               "`--split-at`",
        .evidence = Evidence::reported,
        .source = "a user's report on a bidirectional LSTM from Keras",
        .repair_evidence = Evidence::unconfirmed},
       [](const Survey& survey) { return find_at_ops(survey, "LSTM", inspect_lstm_activations); }},
  };
}

}  // namespace headrace
