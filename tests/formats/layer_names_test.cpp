#include "formats/onnx/layer_names.h"
#include "formats/source_models.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
// "conv1 a b" for each layer: its name, and its ONNX nodes.
std::vector<std::string> layers_of(const SourceModel& model, const ParseOptions& options = {}) {
  const ImportedModel imported = import_onnx(model, options);
  std::vector<std::string> lines;
  for (const SourceLayer& layer : name_layers(model, imported, imported.is_imported)) {
    lines.push_back(layer.name());
    for (const int node : layer.nodes) lines.back() += " " + model.graph.nodes[node].name;
  }
  return lines;
}

SourceNode concat_node(const std::string& name, std::vector<std::string> inputs) {
  return source_node(name, "Concat", std::move(inputs), {{"axis", int64_t{1}}});
}

TEST(LayerNames, NormsAndActivationsJoinTheirConv) {
  const SourceModel model =
      model_of({conv_node("a", "x"),
                source_node("norm", "BatchNormalization", {"a:0", "pair", "pair", "pair", "pair"}),
                source_node("gate", "Sigmoid", {"norm:0"}), source_node("silu", "Mul", {"norm:0", "gate:0"}),
                conv_node("b", "silu:0")});
  EXPECT_THAT(layers_of(model), ElementsAre("conv1 a norm gate silu", "conv2 b"));
}

TEST(LayerNames, EachKindHasItsOwnCounter) {
  SourceModel model =
      model_of({source_node("a", "Conv", {"x", "taps"}, {{"group", int64_t{2}}}),
                source_node("b", "Add", {"a:0", "x"}), source_node("c", "Mul", {"b:0", "three"}),
                source_node("d", "GlobalAveragePool", {"c:0"}), source_node("e", "Tanh", {"d:0"}),
                source_node("f", "Flatten", {"e:0"}), source_node("g", "MatMul", {"f:0", "matrix"}),
                source_node("h", "Add", {"g:0", "pair"}), source_node("i", "ReduceMax", {"h:0"})});
  model.graph.initializers["taps"] = Tensor::zeros(DType::float32, {2, 1, 1, 1});
  model.graph.initializers["matrix"] = Tensor::zeros(DType::float32, {2, 2});
  EXPECT_THAT(layers_of(model), ElementsAre("dw1 a", "ew_add1 b", "mul_and_add1 c", "avgpool1 d",
                                            "activation1 e f", "fc1 g h", "reduce_max1 i"));
}

TEST(LayerNames, OnlyTheLastLayerOfAPerceptronIsFc) {
  SourceModel model =
      model_of({source_node("a", "Gemm", {"x", "matrix"}), source_node("relu", "Relu", {"a:0"}),
                source_node("b", "Gemm", {"relu:0", "matrix"})});
  model.graph.inputs = {float_port("x", {{1}, {2}})};
  model.graph.initializers["matrix"] = Tensor::zeros(DType::float32, {2, 2});
  EXPECT_THAT(layers_of(model), ElementsAre("conv1 a relu", "fc1 b"));
}

TEST(LayerNames, WorkOnConstantsMakesNoLayer) {
  const SourceModel model = model_of(
      {source_node("weights", "Mul", {"filter", "three"}), source_node("a", "Conv", {"x", "weights:0"})});
  EXPECT_THAT(layers_of(model), ElementsAre("conv1 a"));
}

// The order of the file is the reverse of the order of the names.
SourceModel forked_model() {
  return model_of({conv_node("right", "x"), conv_node("left", "x"), conv_node("deep", "left:0"),
                   concat_node("join", {"right:0", "deep:0"})});
}

TEST(LayerNames, BranchesAreNumberedBreadthFirstByName) {
  const SourceModel model = forked_model();
  EXPECT_THAT(layers_of(model), ElementsAre("conv1 left", "conv2 right", "conv3 deep", "concat1 join"));
  const ImportedModel imported = import_onnx(model, {});
  EXPECT_THAT(name_layers(model, imported, imported.is_imported).back().inputs, ElementsAre(1, 2));
}

TEST(LayerNames, NumbersDependOnTheCut) {
  EXPECT_THAT(layers_of(forked_model(), {.end_nodes = {"deep"}}), ElementsAre("conv1 left", "conv2 deep"));
}

// Breadth first gives left 9, right 10 and deep 11. As a string conv10 sorts before conv9, so the first
// renumbering gives right 9, left 10 and deep 11, and the second takes conv10 and conv11 before conv9.
TEST(LayerNames, NamesCompareAsStrings) {
  SourceModel model = forked_model();
  model.graph.nodes[0].inputs[0] = model.graph.nodes[1].inputs[0] = "8:0";
  for (int index = 1; index <= 8; ++index)
    model.graph.nodes.push_back(conv_node(cat(index), index == 1 ? "x" : cat(index - 1, ":0")));
  normalize(model.graph);
  const std::vector<std::string> layers = layers_of(model);
  EXPECT_THAT(std::vector(layers.begin() + 8, layers.end()),
              ElementsAre("conv9 left", "conv10 deep", "conv11 right", "concat1 join"));
}

TEST(LayerNames, APartHasItsAncestorsAndItsEndNodes) {
  const SourceModel model = forked_model();
  const ImportedModel imported = import_onnx(model, {});
  EXPECT_THAT(with_ancestors(model, imported, {false, false, true, false}),
              ElementsAre(false, true, true, false));
  EXPECT_THAT(end_nodes_of(model, imported, {true, true, true, false}), ElementsAre(0, 2));
  EXPECT_THAT(end_nodes_of(model, imported, imported.is_imported), ElementsAre(3));
}

}  // namespace
}  // namespace headrace::testing
