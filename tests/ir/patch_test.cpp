#include "ir/patch.h"

#include "ir/outline.h"
#include "ir/verify.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

// x -> unary 0 -> softmax 1 -> binary 2, which adds x.
class Patching : public ::testing::Test {
 protected:
  Patching() { graph.add_output("y", last.output()); }

  std::vector<std::string> outline_after(const Patch& patch) {
    patch.apply_to(graph);
    verify(graph);
    return outline_of(graph);
  }

  Graph graph;
  ValueId x = float_input(graph);
  const Node& first = add_from(graph, 0, Unary{}, {x});
  const Node& middle = add_from(graph, 1, Softmax{}, {first.output()});
  const Node& last = add_from(graph, 2, Binary{}, {middle.output(), x});
};

TEST_F(Patching, LeavesTheGraphAloneUntilItIsApplied) {
  const size_t values = graph.value_count();
  Patch patch(graph);
  const ValueId half = patch.add_constant(Tensor::scalar(0.5F));
  EXPECT_EQ(patch.scalar(half), 0.5F);
  EXPECT_TRUE(patch.type(patch.add(Binary{}, {x, half})) == graph.type(x));
  EXPECT_EQ(graph.value_count(), values);
}

TEST_F(Patching, AFusedNodeInheritsEveryOriginAndTheDevice) {
  graph.annotate(middle.id).device = Device::npu;
  EXPECT_THAT(outline_after(Patch::replace(graph, middle, Softmax{.scale = 2}, {x})),
              ElementsAre("softmax 0 1", "binary 2"));
  EXPECT_EQ(graph.nodes()[0]->device, Device::npu);
}

TEST_F(Patching, ANodeThatIsStillNeededKeepsItsOrigin) {
  graph.add_output("also", first.output());
  EXPECT_THAT(outline_after(Patch::replace(graph, middle, Softmax{}, {x})),
              ElementsAre("unary 0", "softmax 1", "binary 2"));
}

TEST_F(Patching, OriginsFollowTheirOpsThroughAReordering) {
  Patch patch(graph);
  patch.redirect(middle.output(), patch.add(Unary{}, {patch.add(Softmax{}, {x})}));
  EXPECT_THAT(outline_after(patch), ElementsAre("softmax 1", "unary 0", "binary 2"));
}

TEST_F(Patching, LayoutChangesAndScaffoldingInheritNothing) {
  Patch patch(graph);
  patch.add(Softmax{}, {x});
  const ValueId flat = patch.add(Unary{}, {patch.reshape(first.output(), {6})});
  patch.redirect(middle.output(), patch.reshape(flat, {2, 3}));
  EXPECT_THAT(outline_after(patch), ElementsAre("unary 0", "reshape", "unary 1", "reshape", "binary 2"));
}

TEST_F(Patching, ABypassedNodeLeavesItsOriginWithItsProducer) {
  EXPECT_THAT(outline_after(Patch::bypass(graph, middle, first.output())),
              ElementsAre("unary 0 1", "binary 2"));
}

TEST_F(Patching, ABypassToAnInputLeavesTheOriginsWithItsUsers) {
  EXPECT_THAT(outline_after(Patch::bypass(graph, middle, x)), ElementsAre("binary 0 1 2"));
}

TEST_F(Patching, AnOutputKeepsItsName) {
  EXPECT_THAT(outline_after(Patch::replace(graph, last, Unary{}, {x})), ElementsAre("unary 0 1 2"));
  EXPECT_EQ(graph.outputs()[0].name, "y");
  EXPECT_EQ(graph.outputs()[0].value, graph.nodes()[0]->output());
}

TEST_F(Patching, AChangeOfTypeOrAStalePatchIsOurBug) {
  EXPECT_THAT([&] { Patch::replace(graph, middle, Reshape{{6}}, {x}); },
              is_our_bug("a rewrite turns float32[2,3] into float32[6]"));
  const Patch patch = Patch::replace(graph, middle, Unary{}, {x});
  float_input(graph);
  EXPECT_THAT([&] { patch.apply_to(graph); }, is_our_bug("a stale or empty patch"));
}

}  // namespace
}  // namespace headrace::testing
