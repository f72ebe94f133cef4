// Single layers that are too large, and are exactly equal to several smaller ones.
#include <algorithm>
#include <numeric>

#include "dfc/tokens/operands.h"
#include "dfc/tokens/rules.h"

namespace headrace::tokens {
namespace {

constexpr int64_t kPatch = 16;
constexpr int64_t kSubPatch = 4;
// It compiles at 224x224, and fails at 640x640.
constexpr int64_t kFailingPatchPixels = int64_t{640} * 640;

// The first Conv only moves each 4x4 block of pixels into channels, and the second has the weights.
void split_patch_convolution(SourceEditor& editor, const SourceNode& conv, const Tensor& weights) {
  const int64_t channels = weights.shape()[1];
  const int64_t moved = channels * kSubPatch * kSubPatch;
  std::vector<float> identity(moved * moved);
  for (int64_t index = 0; index < moved; ++index) identity[index * moved + index] = 1;

  const std::vector<float> values = weights.to_vector<float>();
  std::vector<float> regrouped(values.size());
  for (int64_t index = 0; index < weights.size(); ++index) {
    const int64_t plane = index / (kPatch * kPatch);
    const int64_t y = index / kPatch % kPatch;
    const int64_t x = index % kPatch;
    const int64_t channel = (plane * kSubPatch + y % kSubPatch) * kSubPatch + x % kSubPatch;
    regrouped[(channel * kSubPatch + y / kSubPatch) * kSubPatch + x / kSubPatch] = values[index];
  }

  const SourceEditor::Attributes window = {{"kernel_shape", Integers(2, kSubPatch)},
                                           {"strides", Integers(2, kSubPatch)},
                                           {"pads", Integers(4, 0)},
                                           {"dilations", Integers(2, 1)},
                                           {"group", int64_t{1}}};
  SourceEditor::Names inputs = conv.inputs;
  const std::string mover =
      editor.constant(Tensor::of({moved, channels, kSubPatch, kSubPatch}, std::move(identity)));
  inputs[0] = editor.add("Conv", {inputs[0], mover}, window);
  inputs[1] =
      editor.constant(Tensor::of({weights.shape()[0], moved, kSubPatch, kSubPatch}, std::move(regrouped)));
  editor.replace(conv, "Conv", std::move(inputs), window);
}

std::vector<Match> find_large_patch_convolutions(const Survey& survey) {
  std::vector<Match> matches;
  for (const SourceNode* conv : survey.chip_nodes("Conv")) {
    const Shape image = shape_of(survey, conv->inputs[0]);
    const Tensor* weights = survey.constant_input(*conv, 1);
    if (image.rank() != 4 || weights == nullptr || image[2] * image[3] < kFailingPatchPixels) continue;
    const auto is = [conv](const std::string& name, const Integers& plain) {
      return attribute_or(*conv, name, plain) == plain;
    };
    const bool is_unpadded =
        is("pads", Integers(4, 0)) && (!attribute_or(*conv, "auto_pad", std::string()).starts_with("SAME") ||
                                       (image[2] % kPatch == 0 && image[3] % kPatch == 0));
    if (weights->shape().slice(1, 4) != Shape{image[1], kPatch, kPatch} || !is_unpadded ||
        !is("dilations", {1, 1}) || attribute_or(*conv, "strides", Integers()) != Integers(2, kPatch))
      continue;
    matches.push_back(
        {{conv}, cat("its input is ", image[2], "x", image[3]), [conv, weights](SourceEditor& editor) {
           split_patch_convolution(editor, *conv, *weights);
         }});
  }
  return matches;
}

// 51865 columns fail and compile as four shards; the vendor's zoo has a layer of 30522.
constexpr int64_t kFailingColumns = 50'000;
constexpr int64_t kShardColumns = 13'000;

void shard_columns(const Survey& survey, SourceEditor& editor, const SourceNode& node) {
  const Shape result = shape_of(survey, node.outputs[0]);
  const int64_t columns = result[-1];
  const int64_t width = ceil_div(columns, ceil_div(columns, kShardColumns));
  SourceEditor::Names shards;
  for (int64_t first = 0; first < columns; first += width) {
    Integers own(std::min(width, columns - first));
    std::iota(own.begin(), own.end(), first);
    SourceEditor::Names inputs = node.inputs;
    for (size_t index = 1; index < inputs.size(); ++index) {
      const Tensor* values = survey.constant(inputs[index]);
      if (values == nullptr || values->size() == 1) continue;
      const bool is_transposed = index == 1 && attribute_or<int64_t>(node, "transB", 0) != 0;
      const int axis = is_transposed ? 0 : values->shape().rank() - 1;
      if (values->shape()[axis] == columns) inputs[index] = editor.constant(taken(*values, axis, own));
    }
    if (first == 0) editor.change(node).inputs = inputs;
    shards.push_back(first == 0 ? editor.detach_output(node) : editor.add(node.op, inputs, node.attributes));
  }
  const int host = survey.parted().part_of(node) + 1;
  for (const SourceNode* reader : survey.consumers(node.outputs[0])) editor.move_later(*reader, host);
  editor.work_at(node, host);
  editor.produce(node.outputs[0], "Concat", std::move(shards), {{"axis", int64_t{result.rank() - 1}}});
}

std::vector<Match> find_wide_products(const Survey& survey) {
  std::vector<Match> matches;
  for (const SourceNode* node : survey.chip_nodes()) {
    if (!is_one_of(*node, {"MatMul", "Gemm"})) continue;
    const Tensor* weights = survey.constant_input(*node, 1);
    const int64_t columns = shape_of(survey, node->outputs[0]).channels();
    if (weights == nullptr || weights->shape().rank() < 2 || columns < kFailingColumns) continue;
    Match match = {{node}, cat("it has ", columns, " outputs")};
    // Joining its result on the host would take that layer there too.
    if (leads_to(survey, *node, "Conv ConvTranspose Gemm MatMul")) {
      match.detail += ", which another layer reads: split the model after it with --split-at";
    } else if (node->inputs.size() > 2 && !node->inputs[2].empty() &&
               survey.constant_input(*node, 2) == nullptr) {
      match.detail += ", and a bias that is not constant";
    } else {
      match.repair = [&survey, node](SourceEditor& editor) { shard_columns(survey, editor, *node); };
    }
    matches.push_back(std::move(match));
  }
  return matches;
}

}  // namespace

Rule patch_convolution_rule() {
  return {{.code = "large-patch-conv",
           .title = "A 16x16 Conv of stride 16 reads a large image",
           .dfc_error = "Reshape is needed for layers",
           .fix = "Replace it with two 4x4 Convs of stride 4",
           .evidence = Evidence::confirmed,
           .source = "https://github.com/eldolor/vision-picar",
           .repair_evidence = Evidence::confirmed},
          find_large_patch_convolutions,
          DfcLine::hailo8};
}

Rule wide_product_rule() {
  return {{.code = "wide-matmul",
           .title = "A dense layer is as wide as a vocabulary",
           .dfc_error = "Too many subclusters, or Memory units exceeded",
           .fix = "Divide its columns into shards that are separate outputs, and join them on the host",
           .evidence = Evidence::confirmed,
           .source = "https://github.com/hailocs/hailo-whisper/blob/HEAD/hailo-compatibility-changes.patch",
           .repair_evidence = Evidence::confirmed},
          find_wide_products};
}

}  // namespace headrace::tokens
