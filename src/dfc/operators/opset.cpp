// Bringing a model to an opset that DFC's parser has been seen to read, by ONNX's own changelog.
#include "dfc/operators/opset.h"

#include <algorithm>
#include <utility>

#include "dfc/operators/groups.h"
#include "dfc/surgery/bodies.h"

namespace headrace {
namespace {

constexpr int64_t kNewestDfcOpset = 17;

constexpr std::string_view kSoftmaxOps = "Softmax LogSoftmax Hardmax";
constexpr std::string_view kOpsAfter17 =
    "AffineGrid Attention BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im CumProd DeformConv "
    "Expm1 GeGLU Gelu GroupNormalization Mish RMSNormalization RotaryEmbedding SwiGLU Swish TensorScatter";

// ReduceSum has had them as an input since opset 13.
bool takes_axes_as_input_from_18(const SourceNode& node) {
  return node.op.starts_with("Reduce") && node.op != "ReduceSum";
}

void set_operand(SourceNode& node, size_t index, std::string tensor) {
  node.inputs.resize(std::max(node.inputs.size(), index + 1));
  node.inputs[index] = std::move(tensor);
}

std::optional<Tensor> take_attribute(SourceNode& node, const std::string& name) {
  const auto taken = node.attributes.extract(name);
  if (taken.empty()) return std::nullopt;
  if (const auto* list = std::get_if<OpSite::Ints>(&taken.mapped()))
    return list->empty() ? std::nullopt : std::optional(Tensor::of(*list));
  if (const auto* list = std::get_if<std::vector<float>>(&taken.mapped())) return Tensor::of(*list);
  if (const auto* count = std::get_if<int64_t>(&taken.mapped())) return Tensor::of(OpSite::Ints{*count});
  const auto* number = std::get_if<float>(&taken.mapped());
  return number == nullptr ? std::nullopt : std::optional(Tensor::scalar(*number));
}

// The attributes that became inputs by opset 13, in the order of those inputs.
std::vector<std::string> attributes_now_inputs(const std::string& op) {
  if (is_op_among(op, "Squeeze Unsqueeze ReduceSum")) return {"axes"};
  if (op == "Split") return {"split"};
  if (op == "Clip") return {"min", "max"};
  if (op == "Pad") return {"pads", "value"};
  if (op == "Slice") return {"starts", "ends", "axes"};
  if (op == "TopK") return {"k"};
  if (op == "Dropout") return {"ratio"};
  if (op == "Upsample") return {"scales"};
  return {};
}

void raise_resize(const OpSite& old, SourceNode& node) {
  const Tensor* scales = old.constant(1);
  const bool shrinks = scales != nullptr && std::ranges::min(scales->to_vector<float>()) < 1;
  node.op = "Resize";
  node.inputs = {node.inputs[0], "", node.inputs.at(1)};
  node.attributes = {{"mode", std::string(old.text("mode", "nearest") == "nearest" ? "nearest" : "linear")},
                     {"coordinate_transformation_mode", std::string("asymmetric")},
                     {"nearest_mode", std::string(shrinks ? "ceil" : "floor")}};
}

// Before opset 13 a Softmax took all the axes from `axis` on as one. Returns the nodes that now do the same.
std::vector<SourceNode> raised_softmax(const OpSite& old, SourceNode node) {
  const OpSite::Ints sizes = old.sizes();
  const int64_t axis = old.integer("axis", 1);
  node.attributes["axis"] = axis;
  if (axis == -1) return {node};
  const int64_t first_merged = (axis < 0 ? axis + std::ssize(sizes) : axis) + 1;
  if (!sizes.empty() && Shape(sizes).elements(static_cast<int>(std::min(first_merged, std::ssize(sizes))),
                                              static_cast<int>(sizes.size())) == 1)
    return {node};
  const auto step = [&](const std::string& op, std::vector<std::string> inputs) {
    return SourceNode{cat(node.name, "/", op),     op, {}, node.opset, std::move(inputs),
                      {cat(old.output(), "/", op)}};
  };
  SourceNode rows = step("Flatten", node.inputs);
  rows.attributes = std::exchange(node.attributes, {{"axis", int64_t{1}}});
  const SourceNode shape = step("Shape", node.inputs);
  node.inputs = rows.outputs;
  node.outputs = {cat(old.output(), "/rows")};
  SourceNode restored = step("Reshape", {node.outputs[0], shape.outputs[0]});
  restored.outputs = old.node.outputs;
  return {node, rows, shape, restored};
}

// The first of the nodes returned takes the old one's place. Opsets 13 to 15 have the same forms.
std::vector<SourceNode> raised_node(const OpSite& old, SourceEditor& editor) {
  SourceNode node = old.node;
  if (!node.domain.empty()) return {node};
  node.opset = editor.whole().opset;
  change_bodies(node, [&](SourceGraph& body) {
    for (const SourceNode& inner : std::exchange(body.nodes, {}))
      std::ranges::move(raised_node({old.survey, inner}, editor), std::back_inserter(body.nodes));
    normalize(body);
  });
  if (old.node.opset >= 13) return {node};
  const std::vector<std::string> moved = attributes_now_inputs(node.op);
  for (size_t index = 0; index < moved.size(); ++index) {
    if (const auto values = take_attribute(node, moved[index]))
      set_operand(node, index + 1, editor.constant(*values));
  }
  for (const char* gone : {"spatial", "is_test", "output_sequence"}) node.attributes.erase(gone);
  if (node.op == "Scatter") node.op = "ScatterElements";
  if (is_op_among(node.op, "Resize Upsample") && old.node.opset < 11) {
    raise_resize(old, node);
  } else if (node.op == "Resize") {
    for (size_t index = 1; index < node.inputs.size(); ++index) {
      if (old.constant(index) != nullptr && old.constant(index)->size() == 0) node.inputs[index].clear();
    }
  }
  return is_op_among(node.op, kSoftmaxOps) ? raised_softmax(old, node) : std::vector{node};
}

void raise_node(const OpSite& site, SourceEditor& editor) {
  const std::vector<SourceNode> nodes = raised_node(site, editor);
  editor.change(site.node) = nodes.front();
  for (const SourceNode& added : std::span(nodes).subspan(1))
    editor.produce(added.outputs[0], added.op, added.inputs, added.attributes);
}

bool has_form_in_17(const OpSite& site) {
  const SourceNode& node = site.node;
  const auto is_known = [&](size_t index) {
    return site.input(index).empty() || site.constant(index) != nullptr;
  };
  if (is_op_among(node.op, kOpsAfter17) || !bodies_of(node).empty()) return false;
  if (takes_axes_as_input_from_18(node))
    return is_known(1) && (!site.listed("axes", 1).empty() || site.integer("noop_with_empty_axes", 0) == 0);
  if (node.op == "Split") return !site.has("num_outputs") || !site.sizes().empty();
  if (node.op == "Pad")
    return site.text("mode", "") != "wrap" &&
           (site.input(3).empty() || (is_known(1) && is_known(3) && !site.sizes().empty()));
  if (node.op == "Resize") {
    const std::string coordinates = site.text("coordinate_transformation_mode", "");
    return site.integer("antialias", 0) == 0 && coordinates != "half_pixel_symmetric" &&
           site.text("keep_aspect_ratio_policy", "stretch") == "stretch" &&
           (!site.has("axes") || (coordinates != "tf_crop_and_resize" && !site.sizes().empty()));
  }
  if (is_op_among(node.op, "AveragePool LpPool"))
    return std::ranges::max(site.integers("dilations", {1})) == 1 &&
           (node.op == "AveragePool" || site.integer("ceil_mode", 0) == 0);
  if (node.op.starts_with("Scatter")) return !is_op_among(site.text("reduction", "none"), "min max");
  if (node.op == "GridSample") return site.sizes().size() == 4;
  return !is_op_among(node.op, "DFT QuantizeLinear DequantizeLinear");
}

// A list for the named axes only, as one for all of them.
template <class T>
std::vector<T> on_all_axes(std::vector<T> all, const OpSite::Ints& axes, std::span<const T> named) {
  for (size_t index = 0; index < axes.size(); ++index)
    all.at(axes[index] < 0 ? axes[index] + std::ssize(all) : axes[index]) = named[index];
  return all;
}

void lower_node(const OpSite& site, SourceEditor& editor) {
  if (!site.node.domain.empty() || !has_form_in_17(site)) return;
  SourceNode& node = editor.change(site.node);
  const OpSite::Ints sizes = site.sizes();
  node.opset = kNewestDfcOpset;
  if (takes_axes_as_input_from_18(node)) {
    if (const OpSite::Ints axes = site.listed("axes", 1); !axes.empty()) node.attributes["axes"] = axes;
    node.inputs.resize(1);
    node.attributes.erase("noop_with_empty_axes");
  } else if (node.op == "Split" && site.has("num_outputs")) {
    const int64_t total = Shape(sizes)[static_cast<int>(site.integer("axis", 0))];
    OpSite::Ints lengths(node.outputs.size(), ceil_div(total, std::ssize(node.outputs)));
    lengths.back() = total - lengths.front() * (std::ssize(lengths) - 1);
    set_operand(node, 1, editor.integers(lengths));
  } else if (node.op == "Pad" && !site.input(3).empty()) {
    const OpSite::Ints axes = site.listed("axes", 3);
    const OpSite::Ints named = site.listed("pads", 1);
    OpSite::Ints pads;
    for (const size_t first : {size_t{0}, axes.size()}) {
      std::ranges::copy(on_all_axes(OpSite::Ints(sizes.size()), axes, std::span(named).subspan(first)),
                        std::back_inserter(pads));
    }
    node.inputs[1] = editor.integers(pads);
  } else if (node.op == "Resize" && site.has("axes")) {
    if (site.input(3).empty()) {
      const std::vector<float> named = site.constant(2)->to_vector<float>();
      const auto scales =
          on_all_axes(std::vector<float>(sizes.size(), 1), site.integers("axes"), std::span(named));
      node.inputs = {site.input(), "", editor.constant(Tensor::of(scales))};
    } else {
      node.inputs = {site.input(), "", "", editor.integers(site.output_sizes())};
    }
    node.attributes.erase("axes");
  } else if (node.op == "GridSample" && is_op_among(site.text("mode", ""), "linear cubic")) {
    node.attributes["mode"] = "bi" + site.text("mode", "");
  }
  if (node.op == "Pad") node.inputs.resize(site.input(2).empty() ? 2 : 3);
  if (node.op == "LpPool") node.attributes.erase("ceil_mode");
  if (is_op_among(node.op, "AveragePool LpPool")) node.attributes.erase("dilations");
  for (const char* gone : {"num_outputs", "antialias", "keep_aspect_ratio_policy", "saturate", "round_mode"})
    node.attributes.erase(gone);
}

template <int64_t kOldest>
std::vector<Match> find_other_opset(const Survey& survey) {
  const SourceModel& model = survey.model();
  const int64_t wanted = std::clamp(model.opset, kOldest, kNewestDfcOpset);
  if (wanted == model.opset || model.graph.nodes.empty()) return {};
  const auto convert = [&survey, &model, wanted](SourceEditor& editor) {
    editor.whole().opset = wanted;
    for (const SourceNode& node : model.graph.nodes) {
      editor.work_at(node);
      (model.opset < wanted ? raise_node : lower_node)({survey, node}, editor);
    }
  };
  const SourceNode& first =
      survey.chip_nodes().empty() ? model.graph.nodes.front() : *survey.chip_nodes().front();
  return {OpSite(survey, first).match(cat("the whole model is of opset ", model.opset), convert)};
}

std::vector<Match> find_opset_13_or_14(const Survey& survey) {
  return survey.model().opset < 13 ? std::vector<Match>() : find_other_opset<15>(survey);
}

}  // namespace

void settle_on_one_opset(SourceModel& part) {
  for (const SourceNode& node : part.graph.nodes) {
    if (node.domain.empty()) part.opset = std::max(part.opset, node.opset);
  }
  if (part.opset <= kNewestDfcOpset) return;
  for (SourceNode& node : part.graph.nodes) {
    if (!node.domain.empty() || std::exchange(node.opset, part.opset) > kNewestDfcOpset) continue;
    if (const auto axes = takes_axes_as_input_from_18(node) ? take_attribute(node, "axes") : std::nullopt) {
      set_operand(node, 1, node.outputs[0] + "/axes");
      part.graph.initializers[node.inputs[1]] = *axes;
    }
    if (node.op == "Split" && (node.inputs.size() < 2 || node.inputs[1].empty()))
      node.attributes["num_outputs"] = std::ssize(node.outputs);
    if (node.op == "GridSample" && part.opset >= 20 && node.attributes.contains("mode")) {
      auto& mode = std::get<std::string>(node.attributes.at("mode"));
      if (mode.starts_with("bi")) mode.erase(0, 2);
    }
  }
}

std::vector<Rule> opset_rules() {
  return {
      {{.code = "opset",
        .severity = Severity::note,
        .title = "The opset is not one from 13 to 17",
        .dfc_error =
            "None for the number itself. The forms that some ops take in newer opsets stop the parser",
        .fix = "Write the nodes in their forms of opset 13 or 17",
        .evidence = Evidence::reported,
        .source = kParserFixLog,
        .repair_evidence = Evidence::reported},
       find_other_opset<13>},
      {{.code = "opset-before-15",
        .severity = Severity::note,
        .title = "DFC 5 is said to take opsets from 15 on",
        .dfc_error = "None is known",
        .fix = "Mark the model as opset 15, whose forms are the same",
        .evidence = Evidence::reported,
        .source = "https://github.com/hailo-ai/hailo_model_zoo",
        .repair_evidence = Evidence::unconfirmed},
       find_opset_13_or_14,
       DfcLine::hailo10},
  };
}

}  // namespace headrace
