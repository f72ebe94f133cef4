#include "runtime/session.h"

#include <fstream>
#include <thread>

#include "base/file.h"
#include "program/program_file.h"
#include "runtime/harness.h"
#include "support/temp_dir.h"

namespace headrace::testing {
namespace {

std::vector<float> first_output(Session& session, const std::vector<Tensor>& inputs,
                                std::string_view entry = {}) {
  return outputs_of(session, inputs, entry)[0].to_vector<float>();
}

Graph doubling_graph(const Shape& shape) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, shape});
  graph.add_output("y", graph.add(Binary{}, {x, x}));
  return graph;
}

// Writes up to two rows into a cache of three.
Graph cache_writer() {
  Graph graph;
  const ValueId cache = graph.add_value({{DType::float32, {3, 2}}, Storage::state, "cache"});
  const ValueId rows = graph.add_input("rows", {DType::float32, Shape{1, 2}.with(0, Dim::up_to(2))});
  graph.add_output("all", graph.add(UpdateState{}, {cache, rows, graph.add_input("at", {DType::int64, {}})}));
  return graph;
}

std::vector<Tensor> row_at(int64_t position, float value) {
  return {Tensor::of<float>({1, 2}, {value, value}), Tensor::scalar(position)};
}

TEST(Session, RefusesInputsThatDoNotFit) {
  Session session(executable_of(doubling_graph({2, 3})), 1);
  EXPECT_THAT([&] { outputs_of(session, {}); }, fails_with("input-shape", "takes 1 input, not 0"));
  EXPECT_THAT([&] { outputs_of(session, {counting({3, 2})}); },
              fails_with("input-shape", "input `x` must be float32[2,3], not float32[3,2]"));
  EXPECT_THAT([&] { outputs_of(session, {counting({2, 3}, DType::int32)}); },
              fails_with("input-shape", "not int32[2,3]"));
}

TEST(Session, GivesInputsAndConstantsAsOutputs) {
  Graph graph;
  graph.add_output("same", graph.add_input("x", {DType::float32, {2}}));
  graph.add_output("fixed", graph.add_constant(counting({3})));
  EXPECT_TRUE(run_everywhere(graph, {counting({2})}) == (std::vector{counting({2}), counting({3})}));
}

TEST(Session, ShowsAnObserverEachLayerAfterItHasRun) {
  Graph graph = doubling_graph({2});
  graph.add_output("z", graph.apply(Activation::of(Math::affine, 1, 5), graph.outputs()[0].value));
  Session session(executable_of(graph), 1);
  std::vector<std::string> seen;
  session.run(std::vector{counting({2})}, [&](int layer, const Frame& frame) {
    seen.push_back(cat(layer, ": ", frame.input_count(), " ", frame.input(0).as<float>()[1], " ",
                       frame.output(0).as<float>()[1]));
  });
  EXPECT_THAT(seen, ElementsAre("0: 2 1 2", "1: 1 2 7"));
}

TEST(Session, SharesItsExecutableWithOthersRunningAtOnce) {
  const auto executable = executable_of(doubling_graph({20000}));
  std::array<int, 2> wrong{};
  const auto serve = [&](int id) {
    Session session(executable, 1);
    const Tensor x = Tensor::of(std::vector<float>(20000, static_cast<float>(id)));
    const Tensor y = Tensor::of(std::vector<float>(20000, static_cast<float>(2 * id)));
    for (int run = 0; run < 100; ++run) wrong[id] += outputs_of(session, {x})[0] == y ? 0 : 1;
  };
  std::thread other(serve, 1);
  serve(0);
  other.join();
  EXPECT_THAT(wrong, ElementsAre(0, 0));
}

TEST(Session, NeedsNoWeightsFromAFileThatHasBeenOverwritten) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {2}});
  // Neither is only packed: one has a bias that varies, and the other is read by a second layer.
  const ValueId shared = graph.add_constant(counting({2, 2}));
  const ValueId first = graph.add(Dense{}, {x, graph.add_constant(counting({2, 2})), x});
  const ValueId second = graph.add(Dense{}, {first, shared, graph.add_constant(counting({2}))});
  graph.add_output("y", graph.add(Binary{}, {second, shared}));
  const TempDir folder;
  const std::string path = folder / "net.hrp";
  save_program(lower(graph), path);
  Session session(std::make_shared<const Executable>(parse_program(read_file(path), path)), 1);
  const std::string zeros(std::filesystem::file_size(path), '\0');
  std::ofstream(path) << zeros;
  EXPECT_THAT(first_output(session, {counting({2})}), ElementsAre(4, 16, 6, 18));
}

TEST(State, LastsFromRunToRunInItsOwnSession) {
  const auto executable = executable_of(cache_writer());
  Session session(executable, 1);
  EXPECT_THAT(first_output(session, row_at(2, 7)), ElementsAre(0, 0, 0, 0, 7, 7));
  EXPECT_THAT(first_output(session, {counting({2, 2}), Tensor::scalar<int64_t>(0)}),
              ElementsAre(0, 1, 2, 3, 7, 7));

  Session other(executable, 1);
  EXPECT_THAT(first_output(other, row_at(0, 4)), ElementsAre(4, 4, 0, 0, 0, 0));
  EXPECT_THAT(first_output(session, row_at(1, 5)), ElementsAre(0, 1, 5, 5, 7, 7));
}

TEST(State, RefusesRowsBeyondItsEnds) {
  Session session(executable_of(cache_writer()), 1);
  for (const int64_t position : {-1, 3}) {
    EXPECT_THAT(
        [&] { outputs_of(session, row_at(position, 1)); },
        fails_with("index-range", cat("1 row at position ", position, " would not fit in a state of 3")));
  }
}

TEST(EntryPoints, ShareStatesAndConstants) {
  const Tensor gains = Tensor::of<float>({10, 100});
  Graph write = cache_writer();
  write.add_output("gains", write.add_constant(gains));
  Graph read;
  const ValueId cache = read.add_value({{DType::float32, {3, 2}}, Storage::state, "cache"});
  read.add_output("scaled", read.add(Binary{Math::multiply}, {cache, read.add_constant(gains)}));
  const std::array<EntryPoint, 2> entries = {{{"write", &write}, {"read", &read}}};
  Session session(std::make_shared<const Executable>(lower(entries)), 1);

  EXPECT_EQ(session.program().constants.size(), 1);
  outputs_of(session, row_at(1, 3));
  EXPECT_THAT(first_output(session, {}, "read"), ElementsAre(0, 0, 30, 300, 0, 0));
  EXPECT_THAT([&] { outputs_of(session, {}, "erase"); },
              fails_with("entry-point", "no entry point `erase`\n  help: it has: `write`, `read`"));
}

TEST(Slot, HoldsZerosUntilASessionBindsItsOwnWeights) {
  Graph graph;
  const ValueId adapter = graph.add_value({{DType::float32, {2, 3}}, Storage::slot, "adapter"});
  graph.add_output("y", graph.add(Dense{}, {graph.add_input("x", {DType::float32, {3}}), adapter,
                                            graph.add_constant(counting({2}))}));
  const auto executable = executable_of(graph);
  Session adapted(executable, 1);
  Session plain(executable, 1);
  EXPECT_THAT(first_output(adapted, {counting({3})}), ElementsAre(0, 1));
  adapted.bind("adapter", counting({2, 3}));
  EXPECT_THAT(first_output(adapted, {counting({3})}), ElementsAre(5, 15));
  EXPECT_THAT(first_output(plain, {counting({3})}), ElementsAre(0, 1));

  EXPECT_THAT([&] { plain.bind("lora", counting({2, 3})); }, fails_with("slot", "no weight slot `lora`"));
  EXPECT_THAT([&] { plain.bind("adapter", counting({3, 2})); },
              fails_with("slot", "takes float32[2,3], not float32[3,2]"));
}

// Attention over a sequence, whose length is both rows and channels of the scores.
Graph attention_over(Dim length) {
  Numbers numbers;
  Graph graph;
  const auto floats = [&](const Shape& shape) {
    return graph.add_constant(random_sample(numbers, shape).tensor);
  };
  const ValueId x = graph.add_input("x", {DType::float32, Shape{1, 6}.with(0, length)});
  const ValueId keys = graph.add(Dense{}, {x, floats({6, 6}), floats({6})});
  const ValueId mixed = graph.add(MatMul{}, {graph.add(Softmax{}, {graph.add(MatMul{true}, {x, keys})}), x});
  graph.add_output(
      "y", graph.reshape(graph.transpose(graph.concat({mixed, graph.slice(x, 1, 2, 4)}, 1), {1, 0}), {-1}));
  return graph;
}

TEST(VaryingAxis, GivesWhatAFixedOneWould) {
  Numbers numbers;
  for (const Dim length : {Dim::up_to(50), Dim::unbounded()}) {
    Session session(executable_of(attention_over(length)), 1);
    for (const int64_t tokens : {3, 50, 0, 1, 17}) {
      const Tensor x = random_sample(numbers, Shape{tokens, 6}).tensor;
      EXPECT_TRUE(outputs_of(session, {x}) == run_everywhere(attention_over(tokens), {x})) << tokens;
    }
  }
}

TEST(VaryingAxis, IsCheckedAgainstItsBoundAndItsPartner) {
  Graph graph;
  const Type type = {DType::float32, Shape{1}.with(0, Dim::up_to(4))};
  const ValueId a = graph.add_input("a", type);
  graph.add_output("sum", graph.add(Binary{}, {a, graph.add_input("b", type)}));
  Session session(executable_of(graph), 1);
  EXPECT_THAT([&] { outputs_of(session, {counting({5}), counting({5})}); },
              fails_with("input-shape", "must be float32[<=4], not float32[5]"));
  EXPECT_THAT([&] { outputs_of(session, {counting({2}), counting({3})}); },
              fails_with("shape", "[2] and [3] do not broadcast\n  while running layer binary"));
  EXPECT_THAT(first_output(session, {counting({3}), counting({3})}), ElementsAre(0, 2, 4));
}

TEST(VaryingAxis, MayBeSizedByTheData) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {4}});
  const ValueId positive =
      graph.add(Compare{Comparison::less}, {graph.add_constant(Tensor::scalar(0.0F)), x});
  const ValueId kept = graph.add(Gather{}, {x, graph.reshape(graph.add(NonZero{}, {positive}), {-1})});
  graph.add_output("kept", kept);
  graph.add_output("count", graph.add(ShapeOf{}, {kept}));
  Session session(executable_of(graph), 1);
  EXPECT_THAT(first_output(session, {Tensor::of<float>({3, -1, 0, 8})}), ElementsAre(3, 8));
  EXPECT_THAT(outputs_of(session, {Tensor::zeros(DType::float32, {4})})[1].to_vector<int>(), ElementsAre(0));
}

}  // namespace
}  // namespace headrace::testing
