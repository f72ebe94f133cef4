#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "allocate/allocate.h"
#include "allocate/checker.h"
#include "allocate/network.h"
#include "program/validate.h"

namespace headrace::testing {
namespace {

int draw(int least, int most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

// Down to the least that a target file may hold.
Target draw_target() {
  const int subclusters = draw(1, 8);
  return {.name = "random",
          .clusters = draw(1, 4),
          .controllers_per_cluster = draw(1, 6),
          .subclusters_per_cluster = subclusters,
          .subclusters_per_node = draw(1, subclusters),
          .macs_per_subcluster = draw(1, 4),
          .clock_mhz = 100,
          .banks_per_cluster = draw(2, 16),
          .bank_bytes = int64_t{1} << draw(4, 14),
          .streams_in = draw(2, 5),
          .streams_out = draw(2, 5)};
}

// Every image is [1, side, side, some channels], so that any of them can be joined.
int draw_layer(Network& net, const std::vector<int>& images) {
  const auto any_image = [&] { return images[draw(0, static_cast<int>(images.size()) - 1)]; };
  const int x = draw(0, 1) == 0 ? images.back() : any_image();
  const Shape shape = net.shape(x);
  switch (draw(0, 10)) {
    case 0: return net.input(shape.with(3, draw(1, 32)));
    case 1: return net.relu(x, Device::host);
    case 2: return net.conv(x, draw(1, 96), 2 * draw(0, 2) + 1);
    case 3: return net.conv(x, shape.channels() * draw(1, 2), 3, 1, shape.channels());
    case 4: return net.dense(x, draw(1, 96));
    case 5: return net.add(x, net.dense(any_image(), shape.channels()));
    case 6: return net.layer(Transpose{{0, 2, 1, 3}}, {x});
    case 7: return net.layer(Reshape{shape.to_vector()}, {x});
    case 8: return net.layer(MatMul{.transpose_b = true}, {x, net.layer(Softmax{}, {x})});
    case 9: return net.layer(Pool{}, {x});
    default: {
      std::vector<int> inputs(draw(1, 9));
      for (int& input : inputs) input = any_image();
      return net.dense(net.layer(Concat{3}, inputs, draw(0, 3) == 0 ? Device::host : Device::npu), 16);
    }
  }
}

Network draw_network() {
  Network net;
  const int64_t side = draw(1, 48);
  std::vector<int> images = {net.input({1, side, side, draw(1, 32)})};
  for (int count = draw(1, 40); count > 0; --count) {
    images.push_back(draw_layer(net, images));
    if (count == 1 || draw(0, 5) == 0) net.output(images.back());
  }
  return net;
}

TEST(RandomGraphs, MapOnRandomTargets) {
  EXPECT_TRUE(rc::check([] {
    const Target target = draw_target();
    const Network net = draw_network();
    validate(net.program());
    RC_ASSERT(check_mapping(net.program(), target, allocate(net.program(), target)).empty());
  }));
}

}  // namespace
}  // namespace headrace::testing
