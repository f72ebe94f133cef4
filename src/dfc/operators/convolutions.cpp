// Convolutions and norms that parse, but were wrong on the chip in one tester's probes. The vendor's zoo
// ships models with some of these forms, so all are warnings.
#include <algorithm>

#include "dfc/operators/groups.h"

namespace headrace {
namespace {

bool is_plain_transposed_conv(const OpSite& site) {
  return site.sizes().size() == 4 && site.constant(1) != nullptr &&
         (site.input(2).empty() || site.constant(2) != nullptr) && !site.has("output_shape") &&
         site.text("auto_pad", "NOTSET") == "NOTSET" &&
         site.integers("dilations", {1, 1}) == OpSite::Ints{1, 1};
}

// Each position of the kernel becomes an output channel of a 1x1 Conv, in the order that mode CRD expects.
void write_as_pixel_shuffle(const OpSite& site, SourceEditor& editor) {
  const Shape& shape = site.constant(1)->shape();
  const int64_t inputs = shape[0];
  const int64_t outputs = shape.elements(1, 4);
  const std::vector<float> given = site.constant(1)->to_vector<float>();
  std::vector<float> weights(given.size());
  for (int64_t input = 0; input < inputs; ++input) {
    for (int64_t output = 0; output < outputs; ++output)
      weights[output * inputs + input] = given[input * outputs + output];
  }
  std::vector<float> biases(outputs);
  if (site.constant(2) != nullptr) {
    const std::vector<float> by_channel = site.constant(2)->to_vector<float>();
    for (int64_t output = 0; output < outputs; ++output)
      biases[output] = by_channel[output / shape.elements(2, 4)];
  }
  editor.replace(site.node, "Conv",
                 {site.input(), editor.constant(Tensor::of({outputs, inputs, 1, 1}, weights)),
                  editor.constant(Tensor::of(biases))},
                 {{"kernel_shape", OpSite::Ints{1, 1}}});
  editor.produce(site.output(), "DepthToSpace", {editor.detach_output(site.node)},
                 {{"blocksize", shape[2]}, {"mode", std::string("CRD")}});
}

// A row and a column of zeros after the kernel stand for the output padding.
void write_with_kernel_of_four(const OpSite& site, SourceEditor& editor) {
  const Shape& shape = site.constant(1)->shape();
  const std::vector<float> given = site.constant(1)->to_vector<float>();
  std::vector<float> weights(given.size() / 9 * 16);
  for (size_t at = 0; at < given.size(); ++at) weights[at / 9 * 16 + at % 9 / 3 * 4 + at % 3] = given[at];
  SourceNode& node = editor.change(site.node);
  node.inputs[1] = editor.constant(Tensor::of({shape[0], shape[1], 4, 4}, weights));
  node.attributes["kernel_shape"] = OpSite::Ints{4, 4};
  node.attributes.erase("output_padding");
}

std::optional<Match> inspect_transposed_conv(const OpSite& site) {
  if (!is_plain_transposed_conv(site)) return std::nullopt;
  const int64_t kernel = site.sizes(1)[2];
  const auto is_all = [&](const std::string& attribute, int64_t fallback, int64_t value) {
    return std::ranges::all_of(site.integers(attribute, {fallback}),
                               [value](int64_t given) { return given == value; });
  };
  if (site.sizes(1)[3] != kernel) return std::nullopt;
  if (kernel == 3 && is_all("strides", 1, 2) && is_all("pads", 0, 1) && is_all("output_padding", 0, 1)) {
    return site.match("kernel 3 with stride 2 gives a shifted output",
                      [site](SourceEditor& editor) { write_with_kernel_of_four(site, editor); });
  }
  if ((kernel != 2 && kernel != 4) || !is_all("strides", 1, kernel) || !is_all("pads", 0, 0) ||
      !is_all("output_padding", 0, 0) || site.integer("group", 1) != 1)
    return std::nullopt;
  return site.match(cat("its kernel and stride are both ", kernel),
                    [site](SourceEditor& editor) { write_as_pixel_shuffle(site, editor); });
}

const SourceNode& end_of_layer(const OpSite& site) {
  const std::optional<OpSite> next = site.after("BatchNormalization Relu Clip LeakyRelu HardSwish");
  return next ? end_of_layer(*next) : site.node;
}

// The crop comes after the activation, which DFC can then still join to the convolution.
std::optional<Match> inspect_dilated_width(const OpSite& site) {
  constexpr int64_t kSafeMultiple = 8;
  if (site.output_sizes().size() != 4 || site.sizes(1).size() != 4) return std::nullopt;
  const int64_t dilation = site.integers("dilations", {1, 1})[1];
  const int64_t width = site.output_sizes()[3];
  if (dilation < 2 || dilation > 4 || site.sizes(1)[3] == 1 || width % kSafeMultiple == 0 ||
      site.integers("strides", {1, 1})[1] != 1)
    return std::nullopt;
  const SourceNode& last = end_of_layer(site);
  const auto widen = [site, &last, width](SourceEditor& editor) {
    const OpSite::Ints pads = {0, 0, 0, 0, 0, 0, 0, round_up(width, kSafeMultiple) - width};
    editor.change(site.node).inputs[0] = editor.add("Pad", {site.input(), editor.integers(pads)});
    editor.produce(last.outputs[0], "Slice", slice_operands(editor, editor.detach_output(last), 3, 0, width));
  };
  Match match = site.match(cat("dilation ", dilation, " at a width of ", width), widen);
  if (&last != &site.node) match.nodes.push_back(&last);
  return match;
}

// PyTorch writes a GroupNorm as an InstanceNormalization between two Reshapes.
std::optional<Match> inspect_single_group_norm(const OpSite& site) {
  const std::optional<OpSite> merge = site.before("Reshape");
  const std::optional<OpSite> restore = site.after("Reshape");
  if (!merge || !restore || !site.scalar(1) || !site.scalar(2) || merge->sizes().size() != 4 ||
      merge->sizes()[1] == 1 || restore->output_sizes() != merge->sizes() ||
      site.sizes()[0] != merge->sizes()[0])
    return std::nullopt;
  Match match = site.match("", [site, x = merge->input(), &last = restore->node](SourceEditor& editor) {
    const auto mean = [&](const std::string& image) {
      return editor.add("ReduceMean", {editor.add("GlobalAveragePool", {image})},
                        {{"axes", OpSite::Ints{1}}});
    };
    const SourceEditor::Names operands = norm_operands(editor, x, site.number("epsilon", 1e-5F), mean);
    if (site.scalar(1) == 1.0F && site.scalar(2) == 0.0F) {
      editor.replace(last, "Div", operands);
    } else {
      const std::string scaled = editor.add("Mul", {editor.add("Div", operands), site.input(1)});
      editor.replace(last, "Add", {scaled, site.input(2)});
    }
  });
  match.nodes.push_back(&restore->node);
  return match;
}

Problem wrong_on_chip(std::string_view code, std::string_view title, std::string_view fix) {
  return {.code = code,
          .severity = Severity::warning,
          .title = title,
          .dfc_error = "None, and the vendor's emulator may not show it",
          .fix = fix,
          .evidence = Evidence::single_source,
          .source = kOperatorProbes,
          .repair_evidence = Evidence::single_source};
}

}  // namespace

std::vector<Rule> convolution_rules() {
  return {
      {wrong_on_chip("transposed-conv", "This form of ConvTranspose may give wrong results",
                     "Write a 1x1 Conv and a DepthToSpace if the kernel equals the stride, and a kernel of 4 "
                     "for one of 3"),
       [](const Survey& survey) { return find_at_ops(survey, "ConvTranspose", inspect_transposed_conv); }},
      {wrong_on_chip("dilated-width",
                     "A dilated Conv may give wrong results at a width that is no multiple of 8",
                     "Pad the width to a multiple of 8, and crop the result"),
       [](const Survey& survey) { return find_at_ops(survey, "Conv", inspect_dilated_width); }},
      {wrong_on_chip("single-group-norm", "A GroupNorm with one group may give wrong results",
                     "Take its means over the pixels first, and then over the channels"),
       [](const Survey& survey) {
         return find_at_ops(survey, "InstanceNormalization", inspect_single_group_norm);
       }},
  };
}

}  // namespace headrace
