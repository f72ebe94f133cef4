// Through the shared library and its public header alone; the engine's own headers only make the programs.
#include <gmock/gmock.h>

#include <future>

#include "headrace/runtime.h"
#include "lower/lower.h"
#include "program/program_file.h"
#include "support/numbers.h"
#include "support/temp_dir.h"

namespace headrace::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

auto refused_as(const char* code, const std::string& text) {
  return ::testing::Throws<Error>(
      ::testing::AllOf(::testing::Property(&Error::code, ::testing::StrEq(code)),
                       ::testing::Property(&Error::what, ::testing::HasSubstr(text))));
}

// y = x + x
headrace::Program doubling(const Shape& shape) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, shape});
  graph.add_output("y", graph.add(Binary{}, {x, x}));
  return lower(graph);
}

headrace::Program image_doubling(int64_t width, int64_t height) {
  headrace::Program program = doubling({1, height, width, 3});
  program.preprocessing = {.mean = {0, 0, 0}, .std = {1, 1, 1}, .channels_last = true};
  return program;
}

// The file is gone by the time that this returns.
Program loaded(const headrace::Program& program) {
  const testing::TempDir folder;
  save_program(program, folder / "program.hrp");
  return Program(folder / "program.hrp");
}

std::vector<float> floats_in(const Array& array) {
  const auto* data = static_cast<const float*>(array.data);
  return {data, data + Shape(array.shape).elements()};
}

TEST(Library, DescribesPortsAndRunsArrays) {
  const Program program = loaded(doubling(Shape{1, 2}.with(0, Dim::up_to(3))));
  EXPECT_THAT(program.inputs(), ElementsAre(FieldsAre("x", ElementType::float32, ElementsAre(-1, 2))));
  EXPECT_THAT(program.outputs(), ElementsAre(FieldsAre("y", ElementType::float32, ElementsAre(-1, 2))));
  Session session(program, 3);
  EXPECT_EQ(session.threads(), 3);
  const std::vector<float> x = {1, 2, 3, 4};
  const std::vector<Array> outputs = session.run({{ElementType::float32, {2, 2}, x.data()}});
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_THAT(outputs[0].shape, ElementsAre(2, 2));
  EXPECT_THAT(floats_in(outputs[0]), ElementsAre(2, 4, 6, 8));
}

TEST(Library, NamesEveryElementTypeAsTheEngineDoes) {
  using enum ElementType;
  const std::vector<std::pair<DType, ElementType>> pairs = {
      {DType::float32, float32}, {DType::float16, float16}, {DType::bfloat16, bfloat16},
      {DType::float64, float64}, {DType::int8, int8},       {DType::uint8, uint8},
      {DType::int16, int16},     {DType::uint16, uint16},   {DType::int32, int32},
      {DType::uint32, uint32},   {DType::int64, int64},     {DType::uint64, uint64},
      {DType::bool_, boolean}};
  for (const auto& [dtype, type] : pairs) {
    Graph graph;
    graph.add_output("y", graph.add_input("x", {dtype, {1}}));
    EXPECT_EQ(loaded(lower(graph)).inputs()[0].type, type) << to_string(dtype);
  }
}

TEST(Library, SkipsTheGapsBetweenRows) {
  Session session(loaded(image_doubling(1, 2)));
  const std::vector<uint8_t> pixels = {1, 2, 3, 99, 99, 4, 5, 6};
  EXPECT_THAT(floats_in(session.run(Image{pixels.data(), 1, 2, 5})[0]), ElementsAre(2, 4, 6, 8, 10, 12));
  EXPECT_THAT(floats_in(session.run(Image{pixels.data(), 1, 2})[0]), ElementsAre(2, 4, 6, 198, 198, 8));
}

TEST(Library, ClassifiesAndLabels) {
  headrace::Program classifier = image_doubling(1, 1);
  classifier.postprocessing = {
      .head = Head::classifier, .classes = 3, .labels = {"red", "green", "blue"}, .groups = {{.count = 1}}};
  const Program program = loaded(classifier);
  const std::vector<uint8_t> pixel = {20, 10, 30};
  EXPECT_THAT(Session(program).classify({pixel.data(), 1, 1}, 2),
              ElementsAre(FieldsAre(60, 2), FieldsAre(40, 0)));
  EXPECT_EQ(program.label(2), "blue");
  EXPECT_EQ(program.label(3), "3");
}

TEST(Library, DetectsAboveTheProgramsThresholdOrTheCallers) {
  headrace::Program detector = image_doubling(2, 1);
  // One anchor, whose box and score are the first five values: the pixels over 64.
  detector.preprocessing->std = {128, 128, 128};
  detector.postprocessing = {.head = Head::yolov8,
                             .classes = 1,
                             .groups = {{.count = 1, .scores = {.offset = 4}}},
                             .coding = BoxCoding::corners};
  Session session(loaded(detector));
  const std::vector<uint8_t> pixels = {16, 32, 96, 64, 32, 0};
  const Image image = {pixels.data(), 2, 1};
  EXPECT_THAT(session.detect(image, 0.75F), ElementsAre());
  EXPECT_THAT(session.detect(image), ElementsAre(FieldsAre(0.25F, 0.5F, 1.5F, 1, 0.5F, 0)));
}

TEST(Library, RunsSessionsOfOneProgramAtOnce) {
  constexpr int kSide = 96;
  const Program program = loaded(image_doubling(kSide, kSide));
  const auto right_runs = [&](int seed) {
    Session session(program, 2);
    testing::Numbers numbers(seed);
    int right = 0;
    for (int run = 0; run < 10; ++run) {
      const auto pixels = numbers.integers<uint8_t>(int64_t{kSide} * kSide * 3, 0, 255);
      right += std::ranges::equal(floats_in(session.run(Image{pixels.data(), kSide, kSide})[0]), pixels,
                                  [](float y, uint8_t x) { return y == 2 * x; });
    }
    return right;
  };
  std::vector<std::future<int>> cameras;
  for (int seed = 0; seed < 4; ++seed) cameras.push_back(std::async(std::launch::async, right_runs, seed));
  for (std::future<int>& camera : cameras) EXPECT_EQ(camera.get(), 10);
}

TEST(Library, RefusesBadFilesAndArrays) {
  EXPECT_THAT([] { Program("no-such.hrp"); }, refused_as("file-read", "no-such.hrp"));
  const Program program = loaded(doubling({2}));
  EXPECT_THAT([&] { Session(program, -1); }, refused_as("usage", "-1 threads"));
  Session session(program);
  const std::vector<float> x = {1, 2, 3};
  const auto running = [&](const Array& array) { return [&session, array] { session.run({array}); }; };
  EXPECT_THAT(running({ElementType::float32, {3}, x.data()}),
              refused_as("input-shape", "must be float32[2]"));
  EXPECT_THAT(running({ElementType::float32, {-1}, x.data()}), refused_as("input-shape", "negative size"));
  EXPECT_THAT(running({ElementType::float32, {2}}), refused_as("input-shape", "has no data"));
  const std::vector<uint8_t> pixel(3);
  EXPECT_THAT([&] { session.run(Image{pixel.data(), 1, 1}); },
              refused_as("usage", "how to prepare an image"));
}

TEST(Library, RefusesBadImagesAndRequests) {
  Session session(loaded(image_doubling(1, 1)));
  const std::vector<uint8_t> pixels(6);
  const Image image = {pixels.data(), 2, 1};
  EXPECT_THAT([&] { session.run(Image{nullptr, 2, 1}); }, refused_as("usage", "no pixels"));
  EXPECT_THAT([&] { session.run(Image{pixels.data(), 2, 0}); }, refused_as("usage", "no pixels"));
  EXPECT_THAT([&] { session.run(Image{pixels.data(), 2, 1, 5}); }, refused_as("usage", "takes 6 bytes"));
  EXPECT_THAT([&] { session.detect(image, 25); }, refused_as("usage", "threshold is 25"));
  EXPECT_THAT([&] { session.detect(image); }, refused_as("postprocess", "no detector"));
  EXPECT_THAT([&] { session.classify(image, 0); }, refused_as("usage", "at least 1"));
}

}  // namespace
}  // namespace headrace::runtime
