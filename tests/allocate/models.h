// The shapes of real networks.
#pragma once

#include "allocate/network.h"

namespace headrace::testing {

inline Network resnet50() {
  Network net;
  const Sweep halve = {2, 1, 1, 1};
  int x = net.conv(net.input({1, 224, 224, 3}), 64, 7, 2);
  x = net.layer(Pool{.kernel = {3, 3}, .sweeps = {halve, halve}}, {x});
  int64_t width = 64;
  for (const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const int64_t stride = block == 0 && width > 64 ? 2 : 1;
      const int skip = block == 0 ? net.conv(x, 4 * width, 1, stride) : x;
      x = net.add(net.conv(net.conv(net.conv(x, width, 1), width, 3, stride), 4 * width, 1), skip);
    }
    width *= 2;
  }
  net.output(net.dense(net.layer(Reduce{Reduction::mean, 1, 3}, {x}), 1000));
  return net;
}

struct TransformerShape {
  int64_t tokens = 516;
  int blocks = 6;
  int64_t width = 768;
  int64_t heads = 12;
  int64_t key_heads = 12;
  int64_t hidden = 3072;
  int64_t vocabulary = 0;  // with one, the MLP is gated, and the last token's logits are the output
};

inline constexpr TransformerShape kQwen2 = {96, 28, 1536, 12, 2, 8960, 151936};

// Its first three inputs are a mask and the two tables of RoPE, which every block reads.
inline Network transformer(const TransformerShape& size) {
  Network net;
  const int64_t depth = size.width / size.heads;
  const int mask = net.input({size.tokens, size.tokens});
  const int cosines = net.input({size.tokens, depth});
  const int sines = net.input({size.tokens, depth});
  const auto times = [&](int a, int b) { return net.layer(Binary{Math::multiply}, {a, b}); };
  const auto normalized = [&](int x) {
    return net.layer(LayerNorm{}, {x, net.weights({size.width}), net.weights({size.width})});
  };
  const auto heads = [&](int x, int64_t count) {
    return net.layer(Transpose{{0, 2, 1, 3}},
                     {net.layer(Reshape{{1, size.tokens, count, depth}}, {net.dense(x, count * depth)})});
  };
  const auto rotated = [&](int x) {
    const auto half = [&](int64_t first) { return net.layer(Slice{{{3, first, first + depth / 2}}}, {x}); };
    return net.add(times(x, cosines), times(net.layer(Concat{3}, {half(depth / 2), half(0)}), sines));
  };
  const auto for_each_head = [&](int x) {
    return size.key_heads == size.heads
               ? x
               : net.layer(Gather{1}, {x, net.constant(Tensor::zeros(DType::int64, {size.heads}))});
  };
  int x = net.input({1, size.tokens, size.width});
  for (int block = 0; block < size.blocks; ++block) {
    int normal = normalized(x);
    const int scores = net.layer(
        MatMul{.transpose_b = true},
        {rotated(heads(normal, size.heads)), for_each_head(rotated(heads(normal, size.key_heads)))});
    const int mixed = net.layer(
        MatMul{}, {net.layer(Softmax{}, {scores, mask}), for_each_head(heads(normal, size.key_heads))});
    const int merged =
        net.layer(Reshape{{1, size.tokens, size.width}}, {net.layer(Transpose{{0, 2, 1, 3}}, {mixed})});
    x = net.add(net.dense(merged, size.width), x);
    normal = normalized(x);
    const int hidden = net.dense(normal, size.hidden);
    x = net.add(
        net.dense(size.vocabulary > 0 ? times(hidden, net.dense(normal, size.hidden)) : hidden, size.width),
        x);
  }
  net.output(size.vocabulary > 0
                 ? net.dense(net.layer(Slice{{{1, size.tokens - 1, size.tokens}}}, {x}), size.vocabulary)
                 : x);
  return net;
}

}  // namespace headrace::testing
