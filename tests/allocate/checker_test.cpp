// Each test breaks a mapping that was written by hand in one way.
#include "allocate/checker.h"

#include <gmock/gmock.h>

#include "allocate/network.h"

namespace headrace::testing {
namespace {

// Context 0 has a Conv in two halves, and a Dense as two partial sums and their join. After a layer on the
// host, context 1 has a softmax.
class Checker : public ::testing::Test {
 protected:
  Checker() {
    const int x = net.input({1, 8, 8, 4});
    const int mixed = net.dense(net.conv(x, 8, 3), 4);
    const int hosted = net.relu(mixed, Device::host);
    const int result = net.output(net.layer(Softmax{}, {hosted}));
    mapping.hardware.controllers_per_cluster = 4;
    const auto node = [](int layer, Share share, int cluster, int64_t controllers, size_t inputs) {
      MappedNode made = {layer, share, cluster, {controllers, 1, 2}, std::vector<LineBuffer>(inputs + 1)};
      made.buffers[0].rows = 4;
      return made;
    };
    const Region four = {{0, 8}, {0, 4}};
    mapping.contexts = {
        {{node(0, {four, {0, 4}}, 0, 2, 3), node(0, {{{0, 8}, {4, 4}}, {0, 4}}, 0, 1, 3),
          node(1, {four, {0, 4}}, 1, 1, 3), node(1, {four, {4, 4}}, 1, 1, 3), node(1, {four, {}}, 1, 1, 3)},
         {{{x}}},
         {{{mixed}}}},
        {{node(3, {four, {}}, 0, 4, 1)}, {{{hosted}}}, {{{result}}}}};
  }

  // Gives the first fault of a copy that `change` has broken.
  template <class Change>
  std::string fault_after(Change change) const {
    Mapping broken = mapping;
    change(broken, broken.contexts[0].nodes);
    const std::vector<std::string> faults = check_mapping(net.program(), broken);
    return faults.empty() ? "none" : faults[0];
  }

  Network net;
  Mapping mapping = {small_target()};
};

#define EXPECT_FAULT(change, message)                                                                        \
  EXPECT_THAT(fault_after([]([[maybe_unused]] Mapping& m, [[maybe_unused]] std::vector<MappedNode>& nodes) { \
                change;                                                                                      \
              }),                                                                                            \
              ::testing::HasSubstr(message))

TEST_F(Checker, PassesTheRightMapping) {
  EXPECT_THAT(check_mapping(net.program(), mapping), ::testing::IsEmpty());
}

TEST_F(Checker, CatchesMalformedNodes) {
  EXPECT_FAULT(nodes[0].layer = 4, "there is no layer 4");
  EXPECT_FAULT(nodes[0].layer = 2, "unary2 is mapped, but runs on the host");
  EXPECT_FAULT(nodes[0].cluster = 2, "cluster 2, which does not exist");
  EXPECT_FAULT(nodes[1].share.output.channels.count = INT64_MAX, "lies outside the layer");
  EXPECT_FAULT(nodes[2].share.inputs.first = -1, "lies outside the layer");
  EXPECT_FAULT(m.contexts[1].nodes[0].share.output.channels.count = 2,
               "softmax3 is split where it cannot be");
  EXPECT_FAULT(nodes[0].buffers.pop_back(), "has 3 buffers");
  EXPECT_FAULT(nodes[0].buffers[0].rows = 0, "has 0 rows, for a tensor of 8");
  EXPECT_FAULT(nodes[0].buffers[0].rows = 9, "has 9 rows, for a tensor of 8");
  EXPECT_FAULT(m.contexts.emplace_back(), "context 2 is empty");
  EXPECT_FAULT(m.hardware.bank_bytes = 0, "the target's `bank_bytes` is 0");
  EXPECT_FAULT(m.hardware.subclusters_per_node = 5, "`subclusters_per_node` is 5, but a cluster has only 4");
}

TEST_F(Checker, CatchesWrongCoverage) {
  EXPECT_FAULT(m.contexts.pop_back(), "softmax3 is not mapped");
  EXPECT_FAULT(nodes[1].share.output.columns.count = 7, "part of conv0 is not mapped");
  EXPECT_FAULT(nodes[1].share.output.channels.first = 3, "part of conv0 is computed twice");
  EXPECT_FAULT(nodes[3].share.inputs.first = 3, "do not take each input channel once");
  EXPECT_FAULT(nodes.erase(nodes.begin() + 3), "do not take each input channel once");
  EXPECT_FAULT(nodes[4].share.inputs.count = 8, "partial sums of dense1 have no join");
}

TEST_F(Checker, CatchesWrongOrder) {
  EXPECT_FAULT(std::swap(nodes[1], nodes[2]), "dense1 comes before conv0, which it reads");
  EXPECT_FAULT(std::swap(nodes[3], nodes[4]), "partial sums of dense1 do not reach their join");
  EXPECT_FAULT(std::swap(m.contexts[0], m.contexts[1]), "softmax3 comes before unary2");
  EXPECT_FAULT((nodes.push_back(m.contexts[1].nodes[0]), m.contexts.pop_back()),
               "softmax3 comes before unary2");
}

TEST_F(Checker, CatchesNodesThatHaveTooLittle) {
  EXPECT_FAULT(nodes[0].resources.banks = 1, "has 1 bank, and needs 2");
  EXPECT_FAULT(nodes[4].buffers[0].rows = 8, "has 2 banks, and needs 3");
  EXPECT_FAULT(nodes[0].resources.controllers = 1, "has 1 controller, and needs 2");
  EXPECT_FAULT(nodes[0].resources.subclusters = 0, "has 0 subclusters, and may have 1 to 2");
}

TEST_F(Checker, CatchesOverfullClusters) {
  EXPECT_FAULT(nodes[1].resources.controllers = 3, "cluster 0 of context 0 uses 5 of its 4 controllers");
  EXPECT_FAULT(nodes[2].resources.subclusters = nodes[3].resources.subclusters = 2,
               "cluster 1 of context 0 uses 5 of its 4 subclusters");
  EXPECT_FAULT(nodes[1].resources.banks = 7, "uses 9 of its 8 banks");
  EXPECT_FAULT(m.hardware.ports_per_cluster = 0, "cluster 0 of context 0 uses 1 of its 0 ports out");
  EXPECT_FAULT((m.hardware.ports_per_cluster = 1, nodes[2].cluster = 0), "uses 2 of its 1 ports out");
}

TEST_F(Checker, CatchesWrongStreams) {
  EXPECT_FAULT(m.contexts[0].inputs.clear(),
               "the streams in of context 0 carry values [], and should carry [0]");
  EXPECT_FAULT(m.contexts[0].outputs.clear(), "the streams out of context 0 carry values []");
  EXPECT_FAULT(m.contexts[1].outputs.push_back({{99}}), "the streams out of context 1 carry");
  EXPECT_FAULT(m.contexts[0].inputs[0].values.push_back(0), "a stream in of context 0 carries 2 values");
  EXPECT_FAULT(for (MappedNode& node : nodes) node.spills_weights = true,
               "context 0 uses 6 of its 3 streams in");
}

}  // namespace
}  // namespace headrace::testing
