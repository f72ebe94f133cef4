#include "allocate/checker.h"

#include <gmock/gmock.h>

#include <limits>

#include "allocate/allocate.h"
#include "allocate/network.h"

namespace headrace::testing {
namespace {

// Each test breaks one thing in this mapping:
//
//   context 0   two thirds of dense0
//   context 1   the last third, and unary1
//   host        unary2
//   context 2   binary3, and transpose4, which spills
class Checker : public ::testing::Test {
 protected:
  Checker() {
    Network net;
    const int wide = net.dense(net.input({96}), 200);
    const int sum = net.add(net.relu(net.relu(wide), Device::host), net.input({64, 200}));
    net.output(net.layer(Transpose{{1, 0}}, {sum}));
    program = net.program();
    mapping = allocate(program, target);
  }

  MappedNode& node(int context, int index) { return mapping.contexts.at(context).nodes.at(index); }
  void expect_fault(const std::string& text) const {
    EXPECT_THAT(check_mapping(program, target, mapping), ::testing::Contains(::testing::HasSubstr(text)));
  }

  Target target = small_target();
  Program program;
  Mapping mapping;
};

TEST_F(Checker, AcceptsTheMappingAndSpareResources) {
  ASSERT_EQ(mapping.contexts.size(), 3);
  node(2, 0).resources.subclusters = 2;
  EXPECT_THAT(check_mapping(program, target, mapping), ::testing::IsEmpty());
}

TEST_F(Checker, CatchesAnotherTarget) {
  mapping.target = "large";
  expect_fault("it is for `large`, not `small`");
}

TEST_F(Checker, CatchesIndicesOutOfRange) {
  node(0, 0).layer = -1;
  node(0, 1).cluster = 2;
  mapping.contexts.emplace_back();
  expect_fault("there is no layer -1");
  expect_fault("there is no cluster 2");
  expect_fault("context 3 is empty");
}

TEST_F(Checker, CatchesALayerOnTheWrongDevice) {
  program.functions[0].layers[1].device = Device::host;
  program.functions[0].layers[2].device = Device::npu;
  expect_fault("unary1 is a host layer, but is mapped");
  expect_fault("unary2 is not mapped");
}

TEST_F(Checker, CatchesAnObstacle) {
  program.functions[0].layers[1].op = Cast{};
  expect_fault("unary1 is an NPU layer, but small cannot run cast");
}

TEST_F(Checker, CatchesGapsAndOverlaps) {
  for (const int64_t channels :
       {int64_t{-1}, int64_t{66}, int64_t{68}, std::numeric_limits<int64_t>::max()}) {
    node(0, 1).channels = channels;
    expect_fault("the nodes of dense0 do not cover its 200 channels exactly once");
  }
}

TEST_F(Checker, CatchesAMissingLastPart) {
  mapping.contexts[1].nodes.erase(mapping.contexts[1].nodes.begin());
  expect_fault("the nodes of dense0 do not cover");
}

TEST_F(Checker, CatchesASplitOfAnIndivisibleLayer) {
  node(2, 1).channels = 32;
  mapping.contexts[2].nodes.push_back(node(2, 1));
  node(2, 2).first_channel = 32;
  expect_fault("transpose4 cannot be split");
}

TEST_F(Checker, CatchesUnderstatedAndImpossibleResources) {
  node(0, 0).resources.weight_banks = 6;
  node(0, 1).resources.subclusters = 3;
  node(2, 1).resources.spills_buffers = false;
  expect_fault("dense0 has 6 weight banks, but needs 7");
  expect_fault("dense0 has 3 subclusters, but a node can have 2");
  expect_fault("transpose4 must spill its buffers");
}

TEST_F(Checker, CatchesNodesOutOfOrder) {
  std::swap(node(2, 0), node(2, 1));
  expect_fault("the nodes of context 2 are out of order");
}

TEST_F(Checker, CatchesABackwardEdge) {
  std::swap(mapping.contexts[0], mapping.contexts[1]);
  expect_fault("unary1 is in context 0, but value 3 (`v3`) is not ready before context 1");
}

TEST_F(Checker, CatchesATripThroughTheHostWithinAContext) {
  mapping.contexts[1].nodes.push_back(node(2, 0));
  mapping.contexts[2].nodes.erase(mapping.contexts[2].nodes.begin());
  expect_fault("binary3 is in context 1, but value");
}

TEST_F(Checker, CatchesAnOverfullCluster) {
  node(0, 0).cluster = node(0, 1).cluster = 0;
  target.controllers_per_cluster = target.subclusters_per_cluster = 1;
  expect_fault("cluster 0 of context 0 uses 2 controllers of 1");
  expect_fault("cluster 0 of context 0 uses 2 subclusters of 1");
  expect_fault("cluster 0 of context 0 uses 16 banks of 8");
}

TEST_F(Checker, CountsTheStreamsOfASpill) {
  target.streams_in = 2;
  target.streams_out = 1;
  expect_fault("context 2 uses 3 input streams of 2");
  expect_fault("context 2 uses 2 output streams of 1");
}

TEST_F(Checker, CatchesMissingAndNeedlessStreams) {
  mapping.contexts[0].outputs.clear();
  mapping.contexts[1].inputs.pop_back();
  mapping.contexts[1].outputs.push_back({{99}});
  mapping.contexts[0].inputs.emplace_back();
  expect_fault("context 0 has no output stream for value 3");
  expect_fault("context 1 has no input stream for value 3");
  expect_fault("context 1 has a needless output stream for value 99");
  expect_fault("context 0 has an empty input stream");
}

TEST_F(Checker, CatchesUnrelatedValuesOnOneStream) {
  mapping.contexts[1].inputs = {{{0, 3}}};
  mapping.contexts[1].outputs[0].values.push_back(3);
  expect_fault("context 1 interleaves inputs that no one layer reads together");
  expect_fault("context 1 interleaves outputs");
}

}  // namespace
}  // namespace headrace::testing
