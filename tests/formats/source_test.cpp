#include "formats/source_models.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
std::vector<std::string> normalized_names(std::vector<SourceNode> nodes) {
  SourceModel model = model_of(std::move(nodes));
  normalize(model.graph);
  return model.node_names();
}

TEST(Normalize, KeepsTheFilesOrderWhereItCan) {
  EXPECT_THAT(normalized_names({conv_node("c", "x"), conv_node("a", "x"), conv_node("b", "c:0")}),
              ElementsAre("c", "a", "b"));
  EXPECT_THAT(normalized_names({conv_node("b", "a:0"), conv_node("a", "x"), conv_node("c", "x")}),
              ElementsAre("a", "b", "c"));
}

TEST(Normalize, WaitsForWhatASubgraphReadsFromOutside) {
  const SourceGraph body = {.nodes = {source_node("sum", "Sum", {"turn", "own", "a:0"})},
                            .inputs = {{"turn"}},
                            .outputs = {{"sum:0"}, {"b:0"}},
                            .initializers = {{"own", Tensor()}}};
  const SourceNode loop = source_node("loop", "Loop", {"", "x"}, {{"body", subgraph(body)}});
  EXPECT_THAT(loop.tensors_read(), ElementsAre("x", "a:0", "b:0"));
  EXPECT_THAT(normalized_names({loop, conv_node("a", "x"), conv_node("b", "x")}),
              ElementsAre("a", "b", "loop"));
}

TEST(Normalize, NamesEveryNodeWithoutTakingAUsersName) {
  EXPECT_THAT(
      normalized_names({{"", "Relu"}, {"a", "Relu"}, {"a", "Relu"}, {"Relu_0", "Relu", "", 17, {}, {"y"}}}),
      ElementsAre("Relu_0_", "a", "a_2", "Relu_0"));
}

TEST(Normalize, RefusesACycle) {
  EXPECT_THAT([] { normalized_names({conv_node("a", "x"), conv_node("b", "c:0"), conv_node("c", "b:0")}); },
              fails_with("onnx-invalid", "a cycle, at or before node `b`"));
}

TEST(Normalize, RefusesTwoWritersOfATensor) {
  EXPECT_THAT([] { normalized_names({conv_node("a", "x"), conv_node("a", "x")}); },
              fails_with("onnx-invalid", "two nodes write the tensor `a:0`"));
}

TEST(Source, KnowsOnnxsTypeCodes) {
  EXPECT_EQ(dtype_from_onnx(1), DType::float32);
  EXPECT_EQ(dtype_from_onnx(9), DType::bool_);
  EXPECT_EQ(dtype_from_onnx(16), DType::bfloat16);
  EXPECT_EQ(dtype_from_onnx(8), std::nullopt);
  EXPECT_EQ(onnx_type_name(8), "string");
  EXPECT_EQ(onnx_type_name(-1), "type -1");
}

}  // namespace
}  // namespace headrace::testing
