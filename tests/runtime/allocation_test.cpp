// This file counts the allocations of the whole test program: `new` is replaced, and the linker sends
// Buffer's calls to calloc here.
#include <atomic>
#include <cstdlib>

#include "runtime/harness.h"

namespace {
std::atomic<int64_t> allocation_count = 0;
}

void* library_calloc(size_t count, size_t size) asm("__real_calloc");
void* counted_calloc(size_t count, size_t size) asm("__wrap_calloc");
void* counted_calloc(size_t count, size_t size) {
  ++allocation_count;
  return library_calloc(count, size);
}

void* operator new(size_t size) {
  ++allocation_count;
  if (void* block = std::malloc(size)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }

namespace headrace::testing {
namespace {

int64_t allocations_in(const std::function<void()>& action) {
  const int64_t before = allocation_count;
  action();
  return allocation_count - before;
}

// Every kind of layer that a detector has, between a quantizing head and a float tail.
Graph detector_in_miniature() {
  Numbers numbers;
  Graph graph;
  const auto quantized = [&](const Op& op, const std::vector<ValueId>& inputs) {
    const Shape shape = infer(op, Operands(graph.operands(inputs)))[0].shape;
    return graph.insert({.op = op, .inputs = inputs}, {activation_type(numbers, shape, {8})}).output();
  };
  const auto floats = [&](const Shape& shape) {
    return graph.add_constant(random_sample(numbers, shape).tensor);
  };
  const auto conv = [&](ValueId x, int64_t groups, Math activation) {
    const Shape shape = {16, graph.shape(x)[3] / groups, 3, 3};
    const Sample weights = random_sample(
        numbers, Type::quantized(shape, {Scaling::per_weight_row, 8, 0, numbers.reals(16, 1e-5F, 2e-5F)}));
    const Sweep same = {1, 1, 1, 1};
    return quantized(
        Conv{{same, same}, groups, {Activation::of(activation)}},
        {x, graph.add_value({weights.type, Storage::constant, "", weights.tensor}), floats({16})});
  };
  const ValueId image =
      graph.transpose(graph.add_input("image", {DType::float32, {1, 3, 48, 48}}), {0, 2, 3, 1});
  const ValueId stem = conv(quantized(Unary{}, {image}), 1, Math::silu);
  ValueId x = quantized(Concat{3}, {stem, quantized(Binary{}, {stem, conv(stem, 16, Math::tanh)})});
  x = quantized(Pool{Pooling::average, {2, 2}}, {quantized(Pool{Pooling::max, {2, 2}}, {x})});
  x = quantized(Resize{{{{1, {0, 0, 9, 9}}, {2, {0, 1, 8, 9}, {0.5F, 0.5F, 0.5F, 0.5F}}}}}, {x});
  x = quantized(Slice{{{1, 0, 32, 2}}}, {quantized(Reshape{{8, 32}}, {x})});
  x = graph.add(MatMul{}, {quantized(Softmax{}, {quantized(MatMul{true}, {x, x})}), x});
  x = graph.add(Dense{},
                {graph.add(LayerNorm{}, {x, floats({16}), floats({16})}), floats({4, 16}), floats({4})});
  x = graph.add(Gather{}, {x, graph.add_constant(Tensor::of<int64_t>({2, 1}))});
  graph.add_output("y",
                   graph.cast(graph.add(Reduce{}, {graph.add(Pad{{1, 0}, {0, 1}}, {x})}), DType::float16));
  return graph;
}

TEST(Allocations, AreSeenByTheCounter) {
  EXPECT_EQ(allocations_in([] { const Buffer buffer(8); }), 1);
  EXPECT_GE(allocations_in([] { counting({4}); }), 1);
}

TEST(Allocations, EndWithTheFirstRun) {
  const Graph graph = detector_in_miniature();
  const std::vector<Tensor> inputs = {counting({1, 3, 48, 48})};
  const std::array<EntryPoint, 2> entries = {{{"the main entry point", &graph}, {"another", &graph}}};
  for (const Kernels* kernels : available_kernels()) {
    for (const int threads : {1, 2}) {
      Session session(std::make_shared<const Executable>(lower(entries), *kernels), threads);
      for (const EntryPoint& entry : entries) {
        const std::vector<Tensor> first = outputs_of(session, inputs, entry.name);
        EXPECT_EQ(allocations_in([&] { session.run(inputs, {}, entry.name); }), 0) << entry.name;
        EXPECT_TRUE(outputs_of(session, inputs, entry.name) == first);
      }
    }
  }
}

}  // namespace
}  // namespace headrace::testing
