#include "allocate/allocate.h"

#include <gmock/gmock.h>

#include "allocate/checker.h"
#include "allocate/models.h"
#include "support/errors.h"
#include "target/estimate.h"

namespace headrace::testing {
namespace {

double estimated_fps(const Network& net, const Hardware& device, const AllocateOptions& options = {}) {
  return frames_per_second(device, estimate({device, net.program().main()},
                                            allocate(net.program(), device, options), options.batch));
}

// The most that any context takes.
Resources peak_use(const Mapping& mapping) {
  Resources peak;
  for (const NpuContext& context : mapping.contexts) {
    Resources used;
    for (const MappedNode& node : context.nodes) used.add(node.resources);
    peak = {std::max(peak.controllers, used.controllers), std::max(peak.subclusters, used.subclusters),
            std::max(peak.banks, used.banks)};
  }
  return peak;
}

TEST(Allocate, GivesNoContextToAProgramWithNoNpuLayer) {
  Network net;
  net.output(net.relu(net.input({1, 4}), Device::host));
  EXPECT_TRUE(allocate(net.program(), small_target()).contexts.empty());
}

TEST(Allocate, EndsAContextWhereTheHostComesBetween) {
  Network net;
  net.output(net.relu(net.relu(net.relu(net.input({1, 4})), Device::host)));
  EXPECT_THAT(layer_contexts(allocate(net.program(), small_target()), 3),
              ::testing::ElementsAre(0, std::nullopt, 1));
}

TEST(Allocate, ReordersBranchesSoThatTheyShareTheirTripsThroughTheHost) {
  Network net;
  for (int branch = 0; branch < 3; ++branch)
    net.output(net.relu(net.relu(net.relu(net.input({1, 4})), Device::host)));
  EXPECT_EQ(allocate(net.program(), small_target(), {.effort = 0}).contexts.size(), 4);
  EXPECT_EQ(allocate(net.program(), small_target()).contexts.size(), 2);
}

TEST(Allocate, GivesSubclustersToTheLayerThatNeedsThem) {
  Network net;
  net.output(net.conv(net.conv(net.input({1, 32, 32, 64}), 256, 3), 8, 1));
  std::array<int64_t, 2> subclusters = {};
  const Mapping mapping = allocate(net.program(), *load_target("hailo8"));
  for (const MappedNode& node : mapping.contexts.at(0).nodes)
    subclusters.at(node.layer) += node.resources.subclusters;
  EXPECT_GT(subclusters[0], 10 * subclusters[1]);
}

// Each 3x3 window is a row ahead of its output, and each layer takes a row's time.
TEST(Allocate, SizesASkipBufferForTheDelayOfTheOtherPath) {
  Network net;
  const int x = net.input({1, 64, 4, 4});
  net.output(net.add(net.conv(net.conv(x, 4, 3), 4, 3), x));
  const Mapping mapping = allocate(net.program(), *load_target("hailo8"));
  const MappedNode& add = mapping.contexts.at(0).nodes.back();
  EXPECT_EQ(add.buffers[0].rows, 2);
  EXPECT_EQ(add.buffers[1].rows, 6);
}

TEST(Allocate, SpillsASkipThatNoClusterCanHold) {
  Network net;
  const int y = net.relu(net.input({1, 4096, 4096}));
  net.output(net.layer(Softmax{}, {y, net.dense(net.layer(Slice{{{1, 4095, 4096}}}, {y}), 4096)}));
  Hardware device = *load_target("hailo8");
  device.context_switch_ms = 1000;
  const Mapping mapping = allocate(net.program(), device);
  ASSERT_EQ(mapping.contexts.size(), 1);
  const LineBuffer skip = mapping.contexts[0].nodes.back().buffers[0];
  EXPECT_TRUE(skip.spilled);
  EXPECT_EQ(skip.rows, 4096);
}

TEST(Allocate, SplitsADeepSumOfWideRowsByItsInputs) {
  Network net;
  net.output(net.dense(net.input({1, 4, 6000}), 1));
  Hardware device = small_target();
  device.clusters = 8;
  device.banks_per_cluster = 16;
  const Mapping mapping = allocate(net.program(), device);
  const std::vector<MappedNode>& nodes = mapping.contexts.at(0).nodes;
  EXPECT_GT(nodes.at(1).share.inputs.first, 0);
  EXPECT_EQ(nodes.back().share.inputs.count, 0);
}

// With all its inputs beside it the concatenation would need too many ports, which estimates do not see.
TEST(Allocate, PlansAgainWhenAContextCannotBePlaced) {
  Network net;
  const int x = net.input({1, 32, 32, 16});
  std::vector<int> branches(100);
  for (int& branch : branches) branch = net.conv(x, 8, 1);
  net.output(net.layer(Concat{3}, branches));
  EXPECT_LE(allocate(net.program(), *load_target("hailo8")).contexts.size(), 8);
  EXPECT_THAT(
      [&] { allocate(net.program(), *load_target("hailo8"), {.max_contexts = 2}); },
      fails_with("constraint", "streams and ports into one layer: it needs 100, and the capacity is 24"));
}

TEST(Allocate, MoreEffortIsNeverSlower) {
  const Network net = resnet50();
  const Hardware device = *load_target("hailo8l");
  EXPECT_LE(estimated_fps(net, device, {.effort = 0}), estimated_fps(net, device, {.effort = 1}));
  EXPECT_LE(estimated_fps(net, device, {.effort = 1}), estimated_fps(net, device, {.effort = 2}));
}

TEST(Allocate, BatchesShareTheLoadingAndOneLaneSlowsIt) {
  const Network net = resnet50();
  Hardware device = *load_target("hailo8l");
  const double alone = estimated_fps(net, device);
  EXPECT_GT(estimated_fps(net, device, {.batch = 8}), 2 * alone);
  device.link_lanes = 1;
  EXPECT_LT(estimated_fps(net, device), alone / 2);
}

TEST(Allocate, KeepsTheVendorsCapsAndTheUsers) {
  const Network net = transformer({});
  const Hardware device = *load_target("hailo8l");
  EXPECT_TRUE(peak_use(allocate(net.program(), device, {.like_dfc = true})).fits({38, 153, 435}));
  EXPECT_TRUE(peak_use(allocate(net.program(), device, {.caps = {0.5, 0.25, 0.75}})).fits({32, 64, 384}));
}

TEST(Allocate, TradesTimeForFewerContextsWhenAsked) {
  Network net;
  int x = net.input({1, 256, 256, 32});
  for (int layer = 0; layer < 6; ++layer) x = net.conv(x, 32, 3);
  net.output(x);
  Hardware device = small_target();
  device.bank_bytes = 32768;
  device.subclusters_per_cluster = device.subclusters_per_node = 7;
  device.context_switch_ms = 0;
  EXPECT_GT(allocate(net.program(), device).contexts.size(), 2);
  EXPECT_EQ(allocate(net.program(), device, {.max_contexts = 2}).contexts.size(), 2);
}

struct ProgressLog final : Reporter {
  void progress(std::string_view task, int64_t done, int64_t total) override {
    EXPECT_EQ(task, "mapping");
    if (cancels) throw std::runtime_error("cancelled");
    shares.push_back(static_cast<double>(done) / static_cast<double>(total));
  }

  bool cancels = false;
  std::vector<double> shares;
};

TEST(Progress, OfALongSearchRisesToItsEndAndChangesNothing) {
  const Network net = transformer({.blocks = 30});
  const Hardware device = *load_target("hailo8l");
  ProgressLog log;
  EXPECT_TRUE(allocate(net.program(), device, {}, &log) == allocate(net.program(), device));
  ASSERT_GT(log.shares.size(), 2);
  EXPECT_TRUE(std::ranges::is_sorted(log.shares));
  EXPECT_EQ(log.shares.back(), 1);
  EXPECT_EQ(std::ranges::count(log.shares, 1), 1);

  log.cancels = true;
  EXPECT_THAT([&] { allocate(net.program(), device, {}, &log); },
              ::testing::ThrowsMessage<std::runtime_error>(::testing::StrEq("cancelled")));
}

TEST(Progress, OfAShortSearchIsNotReported) {
  Network net;
  net.output(net.relu(net.relu(net.relu(net.input({1, 4})), Device::host)));
  ProgressLog log;
  allocate(net.program(), small_target(), {}, &log);
  EXPECT_THAT(log.shares, ::testing::IsEmpty());
}

TEST(Constraints, NameTheResourceTheNeedTheCapacityAndTheConsumers) {
  const Network net = resnet50();
  const auto with = [&](const char* target, const AllocateOptions& options) {
    return [&net, target, options] { allocate(net.program(), *load_target(target), options); };
  };
  EXPECT_THAT(
      with("hailo8l", {.max_contexts = 1}),
      fails_with("constraint",
                 "does not fit 1 context on hailo8l; the fewest found is 2\n  memory banks: it needs"));
  EXPECT_THAT(with("hailo8l", {.max_contexts = 1}),
              fails_with("constraint", "and the capacity is 512\n    conv"));
  EXPECT_THAT(with("hailo8l", {.fps = 500}), fails_with("constraint", "contexts for a batch of 1: it needs"));
  EXPECT_THAT(with("hailo8", {.fps = 4000}),
              fails_with("constraint",
                         "does not reach 4000 frames a second on hailo8; the best found is an estimated"));
  EXPECT_THAT(with("hailo8", {.caps = {.controllers = 0.001}}),
              fails_with("constraint", "controllers: it needs 2, and the capacity is 0\n    conv0 takes 2"));
}

TEST(Constraints, BlameTheHostsLayersWhereThoseForceContexts) {
  Network net;
  net.output(net.relu(net.relu(net.relu(net.input({1, 4})), Device::host)));
  EXPECT_THAT(
      [&] { allocate(net.program(), small_target(), {.max_contexts = 1}); },
      fails_with(
          "constraint",
          "with the host's layers between them: it needs 2, and the capacity is 1\n    unary1 takes 1"));
}

}  // namespace
}  // namespace headrace::testing
