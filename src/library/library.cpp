// The public header, in terms of the engine. The engine's types of the same names are written in full.
#include <algorithm>
#include <cmath>

#include "base/file.h"
#include "headrace/runtime.h"
#include "program/program_file.h"
#include "runtime/postprocess.h"
#include "runtime/session.h"

namespace headrace::runtime {
namespace {

static_assert(static_cast<size_t>(ElementType::boolean) + 1 == enum_count<DType>(),
              "ElementType repeats DType, in its order");

template <class Action>
auto with_public_errors(Action action) {
  try {
    return action();
  } catch (const headrace::Error& error) {
    throw Error(error.code(), error.what());
  }
}

std::vector<int64_t> sizes_of(const Shape& shape) {
  std::vector<int64_t> sizes(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) sizes[axis] = shape.dim(axis).fixed ? shape[axis] : -1;
  return sizes;
}

std::vector<Port> ports_of(const Function& function, const std::vector<headrace::Port>& ports) {
  std::vector<Port> described;
  for (const auto& [name, value] : ports) {
    const Type& type = function.type(value);
    described.push_back({name, static_cast<ElementType>(type.dtype), sizes_of(type.shape)});
  }
  return described;
}

std::vector<Array> arrays_of(std::span<const View> views) {
  std::vector<Array> arrays;
  for (const View& view : views)
    arrays.push_back({static_cast<ElementType>(view.dtype), sizes_of(view.shape), view.data});
  return arrays;
}

View view_of(const Array& array, size_t index) {
  if (array.shape.size() > kMaxRank ||
      std::ranges::any_of(array.shape, [](int64_t size) { return size < 0; }))
    throw headrace::Error("input-shape", cat("input ", index, " has a negative size or too many axes"));
  const View view = View::dense(static_cast<DType>(array.type), Shape(array.shape), array.data);
  if (array.data == nullptr && view.shape.elements() > 0)
    throw headrace::Error("input-shape", cat("input ", index, " has no data"));
  return view;
}

ImageView view_of(const Image& image) {
  if (image.pixels == nullptr || image.width < 1 || image.height < 1) {
    throw headrace::Error("usage", cat("the image of ", image.width, " by ", image.height, " has no pixels"));
  }
  const int64_t row_bytes = int64_t{image.width} * 3;
  if (image.stride != 0 && image.stride < row_bytes) {
    throw headrace::Error("usage", cat("the image's stride is ", image.stride, ", but a row of ", image.width,
                                       " pixels takes ", row_bytes, " bytes"));
  }
  return {image.pixels, image.width, image.height, std::max(image.stride, row_bytes)};
}

}  // namespace

struct Program::Loaded {
  explicit Loaded(const std::string& path)
      : executable(parse_program(read_file(path), path)),
        inputs(ports_of(executable.program().main(), executable.program().main().inputs)),
        outputs(ports_of(executable.program().main(), executable.program().main().outputs)) {}

  Executable executable;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

Program::Program(const std::string& path)
    : loaded_(with_public_errors([&] { return std::make_shared<const Loaded>(path); })) {}

const std::vector<Port>& Program::inputs() const { return loaded_->inputs; }
const std::vector<Port>& Program::outputs() const { return loaded_->outputs; }
std::string Program::instruction_set() const { return cat(loaded_->executable.isa()); }

std::string Program::label(int class_index) const {
  const std::vector<std::string>& labels = loaded_->executable.program().postprocessing.labels;
  return class_index >= 0 && class_index < std::ssize(labels) ? labels[class_index] : cat(class_index);
}

class Session::State {
 public:
  State(std::shared_ptr<const Executable> executable, int threads)
      : engine(std::move(executable), threads), postprocessing(engine.program().postprocessing) {}

  std::span<const View> run(const Image& image) {
    const headrace::Program& program = engine.program();
    if (!program.preprocessing) {
      throw headrace::Error("usage", "the program does not say how to prepare an image",
                            "compile it with --preprocess, or run it on arrays");
    }
    const Function& main = program.main();
    prepared = prepare_image(view_of(image), *program.preprocessing, main.type(main.inputs[0].value));
    return engine.run(std::span(&prepared.input, 1));
  }

  headrace::Session engine;
  Postprocessing postprocessing;  // the program's, with the last call's threshold
  PreparedImage prepared;         // kept, since an output may be a view of it
};

Session::Session(const Program& program, int threads)
    : state_(with_public_errors([&] {
        if (threads < 0) throw headrace::Error("usage", cat("a session cannot have ", threads, " threads"));
        return std::make_unique<State>(
            std::shared_ptr<const Executable>(program.loaded_, &program.loaded_->executable), threads);
      })) {}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

int Session::threads() const { return state_->engine.threads(); }

std::vector<Array> Session::run(const std::vector<Array>& inputs) {
  return with_public_errors([&] {
    std::vector<View> views;
    for (const Array& input : inputs) views.push_back(view_of(input, views.size()));
    return arrays_of(state_->engine.run(views));
  });
}

std::vector<Array> Session::run(const Image& image) {
  return with_public_errors([&] { return arrays_of(state_->run(image)); });
}

std::vector<Detection> Session::detect(const Image& image, std::optional<float> score_threshold) {
  return with_public_errors([&] {
    const float threshold = score_threshold.value_or(state_->engine.program().postprocessing.score_threshold);
    if (std::isnan(threshold) || threshold < 0 || threshold > 1)
      throw headrace::Error("usage", cat("the score threshold is ", threshold, ", but scores span 0..1"));
    state_->postprocessing.score_threshold = threshold;
    const std::span<const View> outputs = state_->run(image);
    std::vector<Detection> detections;
    for (const auto& found : headrace::detect(state_->postprocessing, outputs, state_->prepared.framing)) {
      const Box& box = found.box;
      detections.push_back(
          {box.x0, box.y0, box.x1, box.y1, found.score, static_cast<int>(found.class_index)});
    }
    return detections;
  });
}

std::vector<Guess> Session::classify(const Image& image, int count) {
  return with_public_errors([&] {
    if (count < 1)
      throw headrace::Error("usage", cat("the number of classes is ", count, ", but must be at least 1"));
    std::vector<Guess> guesses;
    for (const auto& guess : headrace::classify(state_->postprocessing, state_->run(image), count))
      guesses.push_back({guess.score, static_cast<int>(guess.class_index)});
    return guesses;
  });
}

}  // namespace headrace::runtime
