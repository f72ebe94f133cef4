#include "target/demand.h"

#include <gtest/gtest.h>

#include "allocate/network.h"
#include "target/estimate.h"
#include "target/link.h"

namespace headrace::testing {
namespace {

class LastLayer : public ::testing::Test {
 protected:
  LastLayer() { device.mac_efficiency = 1; }
  LayerDemand demand() const { return {device, net.program().main(), net.program().main().layers.back()}; }
  Work work() const { return demand().work(demand().whole()); }

  Hardware device = *load_target("hailo8");
  Network net;
};

TEST_F(LastLayer, AWindowNeedsTheRowsAndColumnsUnderIt) {
  net.conv(net.input({2, 10, 20, 6}), 12, 3, 2, 3);
  EXPECT_EQ(demand().rows(kData, 0), (Span{0, 2}));
  EXPECT_EQ(demand().rows(kData, 4), (Span{7, 3}));
  EXPECT_EQ(demand().rows(kData, 5), (Span{10, 2}));
  EXPECT_EQ(demand().channel_unit(), 4);
  EXPECT_EQ(demand().region(kData, {{{2, 3}, {4, 8}}}), (Region{{3, 7}, {2, 4}}));
}

TEST_F(LastLayer, WhatReordersRowsIsABarrier) {
  const int x = net.input({1, 4, 5, 6});
  net.layer(Transpose{{0, 1, 3, 2}}, {x});
  EXPECT_FALSE(demand().is_barrier());
  net.layer(Transpose{{0, 2, 1, 3}}, {x});
  EXPECT_TRUE(demand().is_barrier());
  EXPECT_EQ(demand().rows(0, 0), (Span{0, 4}));
}

TEST_F(LastLayer, AResizeIsABarrierIfItsOutputsBoundsPassItsTables) {
  const Resampling doubling = {.indices = {0, 0, 1, 1}};
  const int y = net.layer(Resize{{doubling, doubling}}, {net.input({1, 2, 2, 3})});
  EXPECT_FALSE(demand().is_barrier());
  for (const int axis : {1, 2}) {
    Function wider = net.program().main();
    wider.values[y].type.shape = net.shape(y).with(axis, Dim::up_to(64));
    const LayerFlow flow(wider, wider.layers.back());
    EXPECT_TRUE(flow.is_barrier());
    EXPECT_EQ(flow.rows(0, flow.grid().rows - 1), (Span{0, 2}));
  }
}

TEST_F(LastLayer, ProductsFillWholeLanes) {
  net.conv(net.input({1, 7, 7, 3}), 64, 3);
  EXPECT_EQ(work().products, 7 * 8 * 8 * 9);
  EXPECT_EQ(work().cycles(2), 7 * 8 * 4 * 9);
  EXPECT_EQ(work().cycles(1000), 7 * 7 * 64 / 8);
  EXPECT_EQ(demand().weight_bytes(demand().whole()), 64 * (27 + 4));
}

TEST_F(LastLayer, PrecisionScalesCyclesAndMemory) {
  device.four_bit_speedup = 2;
  for (const auto& [activation_bits, weight_bits, slowdown] :
       {std::tuple(8, 8, 1.0), {8, 4, 0.5}, {16, 8, 2.0}, {16, 16, 4.0}}) {
    const int x =
        net.variable(Type::quantized({1, 10, 64}, {Scaling::per_tensor, activation_bits, 0, {1}, {0}}));
    const int weights =
        net.variable(Type::quantized({1, 64}, {Scaling::per_weight_row, weight_bits, 0, {1}}));
    net.layer(Dense{}, {x, weights, net.weights({1})});
    EXPECT_EQ(work().products, 10 * slowdown);
    EXPECT_EQ(demand().weight_bytes(demand().whole()), 80 * activation_bits + 8 * weight_bits + 4);
  }
}

TEST_F(LastLayer, HostOpsAndUnboundedAxesAreObstacles) {
  const auto reason = [&] { return obstacle(net.program().main(), net.program().main().layers.back()); };
  net.relu(net.input(Shape{1, 8}.with(0, Dim::up_to(300))));
  EXPECT_EQ(reason(), "");
  net.relu(net.input(Shape{1, 8}.with(0, Dim::unbounded())));
  EXPECT_EQ(reason(), "an NPU needs a bound on every axis of [?,8]");
  net.layer(Cast{}, {net.input({1})});
  EXPECT_EQ(reason(), "no NPU runs cast");
}

TEST(Link, OnlyTheHostsOwnTensorsCrossItOnADeviceWithMemory) {
  Hardware device = small_target();
  device.clock_mhz = 1000;
  device.link_lanes = 2;
  device.lane_gb_per_s = 0.5;
  EXPECT_DOUBLE_EQ(transfer_cycles(device, {1000, 200}), 1000);
  device.memory_gb_per_s = 10;
  EXPECT_DOUBLE_EQ(transfer_cycles(device, {1000, 200}), 200);
  EXPECT_DOUBLE_EQ(transfer_cycles(device, {1000, 0}), 100);
}

TEST(Estimate, OneContextStaysLoadedAndSeveralTakeTurns) {
  const ContextEstimate context = {.load = 1000, .latency = 30, .interval = 10};
  EXPECT_EQ(estimate({context}, 4).frame_cycles, 10);
  EXPECT_EQ(estimate({context}, 4).latency_cycles, 60);
  EXPECT_EQ(estimate({context, context}, 4).frame_cycles, 2 * 1060 / 4);
}

}  // namespace
}  // namespace headrace::testing
