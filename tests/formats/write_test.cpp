#include "formats/onnx/export/write.h"
#include "formats/onnx/read.h"
#include "formats/source_models.h"

namespace headrace::testing {
namespace {

TEST(WriteOnnx, FourBitWeightsKeepTheirSignedness) {
  SourceModel model = model_of({conv_node("a", "x")});
  model.graph.initializers["signed"] = Tensor::of<int8_t>({-8, 7, -1});
  model.graph.initializers["unsigned"] = Tensor::of<uint8_t>({15, 0, 8});
  model.graph.four_bit_initializers = {"signed", "unsigned"};
  const SourceGraph read = parse_onnx(Bytes(serialize_onnx(model, "net")), "net.onnx").graph;
  EXPECT_TRUE(read.initializers == model.graph.initializers);
  EXPECT_EQ(read.four_bit_initializers, model.graph.four_bit_initializers);
}

}  // namespace
}  // namespace headrace::testing
