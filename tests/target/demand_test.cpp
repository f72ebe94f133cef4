#include "target/demand.h"

#include <gtest/gtest.h>

namespace headrace::testing {
namespace {

const Target& hailo8() {
  static const Target target = *load_target("hailo8");
  return target;
}

Type floats(const Shape& shape) { return {DType::float32, shape}; }

Type integers(const Shape& shape, int bits, Scaling scaling = Scaling::per_tensor) {
  return Type::quantized(shape, {.scaling = scaling, .bits = bits});
}

// `constant` is the index of an input whose values are known.
LayerDemand demand_of(const Op& op, const std::vector<Type>& inputs, int constant = -1) {
  static constexpr std::byte kNeverRead{};
  std::vector<Operand> operands;
  for (const Type& type : inputs)
    operands.push_back({&type, std::ssize(operands) == constant ? &kNeverRead : nullptr});
  return {hailo8(), op, Operands(operands), infer(op, Operands(operands))[0]};
}

LayerDemand dense_demand(int64_t inputs, int64_t outputs) {
  return demand_of(Dense{}, {floats({1, inputs}), floats({outputs, inputs}), floats({outputs})});
}

NodeResources whole(const LayerDemand& demand) { return demand.of(demand.channels()); }

// Both are figures from a log of the vendor's compiler.
TEST(Demand, CountsWeightBanksAsTheVendorDoes) {
  EXPECT_EQ(whole(dense_demand(576, 160)).weight_banks, 3);
  EXPECT_EQ(whole(dense_demand(384, 96)).weight_banks, 2);
}

TEST(Demand, FollowsThePrecision) {
  const auto conv = [](int data_bits, int weight_bits) {
    return whole(
        demand_of(Conv{}, {integers({1, 12, 64, 256}, data_bits),
                           integers({256, 256, 3, 3}, weight_bits, Scaling::per_weight_row), floats({256})}));
  };
  // 18 banks of 8-bit weights and a little for the bias; 4 rows of 16 KiB; 5.4 budgets' worth of products.
  EXPECT_TRUE(conv(8, 8) == (NodeResources{1, 6, 19, 2}));
  EXPECT_TRUE(conv(8, 4) == (NodeResources{1, 6, 10, 2}));
  EXPECT_TRUE(conv(16, 16) == (NodeResources{1, 8, 37, 4}));
  EXPECT_TRUE(conv(8, 8) ==
              whole(demand_of(Conv{}, {floats({1, 12, 64, 256}), floats({256, 256, 3, 3}), floats({256})})));
}

TEST(Demand, APartOfAGroupedConvBuffersOnlyItsGroups) {
  const auto conv = [](int64_t groups) {
    return demand_of(Conv{.groups = groups},
                     {floats({1, 64, 1024, 256}), floats({256, 256 / groups, 3, 3}), floats({256})});
  };
  EXPECT_EQ(conv(1).of(64).buffer_banks, 32);
  EXPECT_EQ(conv(256).of(64).buffer_banks, 8);
  EXPECT_EQ(conv(4).of(64).buffer_banks, 16);  // they may straddle two groups
  EXPECT_EQ(conv(4).of(256).buffer_banks, 32);
}

TEST(Demand, HoldsWhatIsReadAgainOrOutOfOrder) {
  const Type tensor = floats({4, 512, 512});  // 8 banks a matrix
  EXPECT_EQ(whole(demand_of(Unary{}, {tensor})).buffer_banks, 1);
  EXPECT_EQ(whole(demand_of(Transpose{{0, 2, 1}}, {tensor})).buffer_banks, 8);
  EXPECT_EQ(whole(demand_of(Transpose{{1, 0, 2}}, {tensor})).buffer_banks, 32);
  EXPECT_EQ(whole(demand_of(Slice{{{1, -1, 0, -1}}}, {tensor})).buffer_banks, 8);
  EXPECT_EQ(whole(demand_of(MatMul{}, {tensor, tensor})).buffer_banks, 9);
  EXPECT_EQ(whole(demand_of(Binary{}, {tensor, floats({512, 512})})).buffer_banks, 9);
  EXPECT_TRUE(whole(demand_of(Binary{}, {tensor, tensor}, 1)) == (NodeResources{1, 1, 32, 1}));
  EXPECT_TRUE(whole(demand_of(Reshape{{-1}}, {tensor})) == NodeResources{});
}

TEST(Demand, TheWidestNodeJustFitsACluster) {
  const LayerDemand demand = dense_demand(25088, 4096);
  EXPECT_EQ(demand.of(demand.widest_node()).banks(), 128);
  EXPECT_GT(demand.of(demand.widest_node() + 1).banks(), 128);
  EXPECT_EQ(dense_demand(768, 768).widest_node(), 768);
}

TEST(Demand, SpillsWhatNoSplitCanShrink) {
  const LayerDemand table = demand_of(Gather{}, {floats({152000, 768}), {DType::int64, {96}}}, 0);
  EXPECT_TRUE(whole(table) == (NodeResources{1, 1, 1, 1, true, false}));
  const LayerDemand wide =
      demand_of(Conv{}, {floats({1, 3040, 4064, 512}), floats({8, 512, 3, 3}), floats({8})});
  EXPECT_TRUE(whole(wide) == (NodeResources{1, 8, 2, 1, false, true}));
}

TEST(Obstacle, IsAHostOpOrAnUnboundedShape) {
  const auto obstacle_to = [](const Op& op, Dim length) {
    const Type type = floats(Shape{1, 4}.with(0, length));
    const std::vector<Operand> operands = {{&type}};
    return obstacle(hailo8(), op, Operands(operands), type);
  };
  EXPECT_EQ(obstacle_to(Softmax{}, Dim::up_to(int64_t{1} << 36)), "");
  EXPECT_EQ(obstacle_to(Softmax{}, Dim::unbounded()), "hailo8 needs a bound on every axis of [?,4]");
  EXPECT_EQ(obstacle_to(Scan{}, 1), "hailo8 cannot run scan");
}

}  // namespace
}  // namespace headrace::testing
