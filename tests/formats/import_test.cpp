#include "formats/onnx/import.h"
#include "formats/source_models.h"
#include "ir/outline.h"
#include "ir/verify.h"
#include "lower/evaluate.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
class Importing : public ::testing::Test {
 protected:
  // "x float32[1,2,4,4]" for each input, "->", and the same for each output.
  std::vector<std::string> ports(const ParseOptions& options = {}) const {
    const Graph graph = import_onnx(model, options).graph;
    verify(graph);
    std::vector<std::string> lines;
    for (const GraphPort& port : graph.inputs()) lines.push_back(cat(port.name, " ", graph.type(port.value)));
    lines.emplace_back("->");
    for (const GraphPort& port : graph.outputs())
      lines.push_back(cat(port.name, " ", graph.type(port.value)));
    return lines;
  }
  auto importing(const ParseOptions& options = {}) const {
    return [this, options] { import_onnx(model, options); };
  }

  SourceModel model = model_of({conv_node("stem", "x"), source_node("pool", "GlobalAveragePool", {"stem:0"}),
                                source_node("score", "Sigmoid", {"pool:0"})});
  SourcePort& image = model.graph.inputs[0];
};

TEST_F(Importing, LayoutChangesOfOursHaveNoOrigin) {
  const ImportedModel imported = import_onnx(model, {.end_nodes = {"stem"}});
  EXPECT_THAT(outline_of(imported.graph), ElementsAre("transpose", "conv 0", "transpose"));
  EXPECT_THAT(imported.is_imported, ElementsAre(true, false, false));
  EXPECT_EQ(to_string(imported.tensors.at("stem:0").type), "float32[1,2,4,4]");
  EXPECT_THAT(imported.assumptions, ElementsAre());
}

TEST_F(Importing, ShapeArithmeticLeavesNoTraceAndAnIdentityJoinsItsProducer) {
  model = model_of({source_node("a", "Relu", {"x"}), source_node("same", "Identity", {"a:0"}),
                    source_node("size", "Shape", {"x"}), source_node("b", "Reshape", {"same:0", "size:0"})});
  const ImportedModel imported = import_onnx(model, {});
  EXPECT_THAT(outline_of(imported.graph), ElementsAre("unary 0 1 3"));
  EXPECT_TRUE(imported.tensors.at("size:0").constant.has_value());
}

TEST_F(Importing, AGemmAndItsBiasAreOneNode) {
  model = model_of({source_node("fc", "Gemm", {"x", "column", "three"}, {{"beta", 2.0F}})});
  model.graph.inputs = {float_port("x", {{1}, {2}})};
  model.graph.initializers["column"] = Tensor::of<float>({2, 1}, {1, 10});
  const Tensor x = Tensor::of<float>({1, 2}, {1, 2});
  const Graph graph = import_onnx(model, {}).graph;
  EXPECT_THAT(outline_of(graph), ElementsAre("dense 0"));
  EXPECT_THAT(evaluate(graph, {x})[0].to_vector<float>(), ElementsAre(27));
  model.graph.nodes[0].attributes["alpha"] = 2.0F;
  EXPECT_THAT(evaluate(import_onnx(model, {}).graph, {x})[0].to_vector<float>(), ElementsAre(48));
}

TEST_F(Importing, HalfPrecisionPortsKeepTheirType) {
  image.dtype = model.graph.outputs[0].dtype = DType::float16;
  EXPECT_THAT(ports(), ElementsAre("x float16[1,2,4,4]", "->", "score:0 float16[1,2,1,1]"));
}

TEST_F(Importing, ADynamicBatchIsTakenAsOneAndSaidSo) {
  image.shape->front() = symbolic("batch");
  EXPECT_EQ(ports()[0], "x float32[1,2,4,4]");
  EXPECT_THAT(import_onnx(model, {}).assumptions,
              ElementsAre("input `x` is [batch,2,4,4]: its batch is taken as 1"));
}

TEST_F(Importing, OtherDynamicAxesAreAllAskedFor) {
  image.shape = {symbolic("batch"), {2}, symbolic("height"), {}};
  model.graph.inputs.push_back({"extra", DType::float32});
  EXPECT_THAT(importing(), fails_with("input-shape", "input `x` is [batch,2,height,?]"));
  EXPECT_THAT(importing(),
              fails_with("input-shape", "pass --input-shape x=1,2,N,N --input-shape extra=N,N,..."));
}

TEST_F(Importing, AGivenShapeOverridesTheFilesAndBindsItsSymbols) {
  EXPECT_EQ(ports({{{"", {3, 2, 8, 8}}}})[0], "x float32[3,2,8,8]");
  image.shape->back() = symbolic("width");
  model.graph.inputs.push_back(float_port("mask", {{1}, symbolic("width")}));
  EXPECT_EQ(ports({{{"x", {1, 2, 4, 9}}}})[1], "mask float32[1,9]");
}

TEST_F(Importing, RefusesAShapeThatFitsNoInput) {
  EXPECT_THAT(importing({{{"x", {1, 2}}}}),
              fails_with("input-shape", "input `x` is [1,2,4,4], so it cannot be [1,2]"));
  EXPECT_THAT(importing({{{"y", {1}}}}), fails_with("input-shape", "the model has no input `y`"));
  model.graph.inputs.push_back(float_port("mask", {{1}}));
  EXPECT_THAT(importing({{{"", {1}}}}), fails_with("input-shape", "a shape needs the name of its input"));
}

TEST_F(Importing, EndsAtNodesOrTensorsInTheOrderGiven) {
  EXPECT_THAT(ports({.end_nodes = {"pool:0", "stem", "pool"}}),
              ElementsAre("x float32[1,2,4,4]", "->", "pool:0 float32[1,2,1,1]", "stem:0 float32[1,2,4,4]"));
}

TEST_F(Importing, StartsAtANodesInputsOrAtATensor) {
  for (const std::string name : {"score", "pool:0"})
    EXPECT_THAT(ports({.start_nodes = {name}}),
                ElementsAre("pool:0 float32[1,2,1,1]", "->", "score:0 float32[1,2,1,1]"));
  EXPECT_EQ(ports({.start_nodes = {"stem"}}), ports());
}

TEST_F(Importing, AStartTensorsShapeCanBeGivenPastARefusedNode) {
  model.graph.nodes[0].op = "Mystery";
  EXPECT_THAT(importing({.start_nodes = {"pool"}}),
              fails_with("unsupported", "the shape of `stem:0`, which --input-shape can give"));
  EXPECT_EQ(ports({{{"stem:0", {1, 5, 3, 3}}}, {"pool"}})[0], "stem:0 float32[1,5,3,3]");
}

TEST_F(Importing, AShapeWithNoNameIsTheStartTensorsAndNotTheFilesInputs) {
  EXPECT_EQ(ports({{{"", {1, 5, 3, 3}}}, {"pool"}})[0], "stem:0 float32[1,5,3,3]");
}

TEST_F(Importing, AnInputThatIsStillNeededStays) {
  model.graph.nodes[2] = source_node("score", "Mul", {"pool:0", "x"});
  EXPECT_THAT(ports({.start_nodes = {"pool:0"}}),
              ElementsAre("pool:0 float32[1,2,1,1]", "x float32[1,2,4,4]", "->", "score:0 float32[1,2,4,4]"));
}

TEST_F(Importing, SuggestsNearNames) {
  EXPECT_THAT(importing({.end_nodes = {"stam"}}),
              fails_with("node-name", "no node or tensor `stam` to end at"));
  EXPECT_THAT(importing({.start_nodes = {"stam"}}), fails_with("node-name", "did you mean `stem`?"));
}

TEST_F(Importing, ListsEveryRefusedNodeButNotWhatFollowsFromOne) {
  model.graph.nodes[0].op = "Mystery";
  model.graph.nodes[2].domain = "com.example";
  for (const std::string text :
       {"has 2 nodes that", "Mystery `stem`: headrace does not have this op", "com.example.Sigmoid `score`"})
    EXPECT_THAT(importing(), fails_with("unsupported", text));
}

TEST_F(Importing, ANodeAfterTheEndIsNotJudged) {
  model.graph.nodes[2].opset = 1000;
  EXPECT_THAT(importing(), fails_with("unsupported", "it is of opset 1000"));
  EXPECT_EQ(ports({.end_nodes = {"pool"}}).back(), "pool:0 float32[1,2,1,1]");
}

TEST_F(Importing, NamesAWeightThatItCannotUse) {
  model.graph.initializers["filter"] = Unreadable{"float8e5m2"};
  EXPECT_THAT(importing(), fails_with("unsupported", "the tensor `filter` has the type float8e5m2"));
  model.graph.initializers.clear();
  EXPECT_THAT(importing(), fails_with("unsupported", "nothing in the model provides the tensor `filter`"));
}

TEST_F(Importing, RefusesPortsThatItCannotGive) {
  model.graph.outputs = {{"nowhere"}};
  EXPECT_THAT(importing(), fails_with("onnx-invalid", "output `nowhere` cannot be computed"));
  image = {.name = "x", .other_type = "string"};
  EXPECT_THAT(importing(), fails_with("unsupported", "input `x` has the type string"));
  model.graph.outputs.clear();
  EXPECT_THAT(importing(), fails_with("onnx-invalid", "the model has no outputs"));
}

TEST_F(Importing, ExampleInputsGiveOperandsThatMustBeKnown) {
  model = model_of({source_node("sum", "ReduceSum", {"x", "axes"})});
  model.graph.inputs.push_back({"axes", DType::int64, {}, std::vector<SourceDim>{{1}}});
  EXPECT_THAT(importing(), fails_with("unsupported", "ReduceSum `sum`"));
  const Tensor x = Tensor::of<float>({2, 1, 1, 2}, {1, 2, 3, 4});
  const Tensor axes = Tensor::of(std::vector<int64_t>{3});
  const Graph graph = import_onnx(model, {}, {{"x", x}, {"axes", axes}}).graph;
  EXPECT_THAT(evaluate(graph, {x, axes})[0].to_vector<float>(), ElementsAre(3, 7));
}

}  // namespace
}  // namespace headrace::testing
