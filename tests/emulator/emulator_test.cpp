// Equal bits on random graphs and mappings are tested with the allocator.
#include "emulator/emulator.h"

#include <gmock/gmock.h>

#include "allocate/allocate.h"
#include "allocate/network.h"
#include "support/errors.h"
#include "target/estimate.h"

namespace headrace::testing {
namespace {

// Two convolutions and a skip round them, a node each.
class Residual : public ::testing::Test {
 protected:
  Residual() {
    Network net(&numbers);
    const int x = net.plain(net.input(image));
    net.output(net.add(net.conv(net.conv(x, 8, 3), 8, 3), x));
    Hardware device = *load_target("hailo8");
    device.clusters = 1;
    device.controllers_per_cluster = 3;
    program = net.program();
    program.mapping = allocate(program, device);
  }

  LineBuffer& skip() { return program.mapping->contexts.at(0).nodes.at(2).buffers[1]; }
  Tensor emulated() const { return Emulator(program, 2).run({&input, 1})[0].to_tensor(); }
  Tensor computed() const {
    return Session(std::make_shared<const Executable>(program)).run({&input, 1})[0].to_tensor();
  }

  const Shape image = {1, 200, 16, 8};
  Numbers numbers;
  Program program;
  Tensor input = Tensor::of(image, numbers.reals(image.elements()));
};

TEST_F(Residual, HoldsAFewRowsAndGivesTheEnginesBits) {
  EXPECT_TRUE(emulated() == computed());
  int64_t allocated = 0;
  for (const MappedNode& node : program.mapping->contexts[0].nodes) {
    const Layer& layer = program.main().layers[node.layer];
    for (size_t index = 0; index < layer.inputs.size(); ++index)
      allocated +=
          node.buffers[index].rows * 16 * 8 * size_of(program.main().type(layer.inputs[index]).dtype);
  }
  EXPECT_EQ(Emulator(program).buffer_bytes(), allocated);
  EXPECT_LT(allocated, image.elements() / 4);
}

TEST_F(Residual, AShallowerSkipStallsButGivesTheSameBits) {
  const double unhindered = Emulator(program).cycles();
  const Demands demands(program.mapping->hardware, program.main());
  EXPECT_NEAR(unhindered / estimate(demands, *program.mapping, 1).latency_cycles, 1, 0.02);
  skip().rows = 3;
  EXPECT_GT(Emulator(program).cycles(), 1.5 * unhindered);
  EXPECT_TRUE(emulated() == computed());
}

TEST_F(Residual, ASkipBelowItsMinimumDeadlocksAndTheReportNamesTheCycle) {
  skip().rows = 2;
  for (const char* line :
       {"the stream in from unary0, at row 2, waits for room in the full buffer of 2 rows of binary3",
        "binary3, at row 0, waits for a row from conv2", "conv2, at row 0, waits for a row from conv1",
        "conv1, at row 1, waits for a row from the stream in from unary0"})
    EXPECT_THAT([&] { emulated(); }, fails_with("deadlock", line));
}

TEST_F(Residual, RefusesAMissingOrWrongMapping) {
  program.mapping->contexts[0].nodes[0].share.output.columns.count = 17;
  EXPECT_THAT([&] { emulated(); }, fails_with("mapping-invalid", "a node of conv1 lies outside the layer"));
  program.mapping.reset();
  EXPECT_THAT([&] { emulated(); }, fails_with("no-mapping", "this model has none"));
}

TEST_F(Residual, RefusesAnInputOfAnotherShape) {
  input = Tensor::zeros(DType::float32, {1, 2, 16, 8});
  EXPECT_THAT([&] { emulated(); }, fails_with("input-shape", "must be float32[1,200,16,8]"));
}

}  // namespace
}  // namespace headrace::testing
