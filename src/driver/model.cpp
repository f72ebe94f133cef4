#include "driver/model.h"

#include "driver/preprocessing.h"
#include "emulator/emulator.h"

namespace headrace {
namespace {

std::vector<View> views_of_outputs(std::span<const NamedTensor> outputs) {
  std::vector<View> views;
  for (const NamedTensor& output : outputs) views.push_back(View::of(output.tensor));
  return views;
}

std::vector<NamedTensor> named_copies(const Function& function, std::span<const View> results) {
  std::vector<NamedTensor> outputs;
  for (const View& view : results)
    outputs.push_back({function.outputs[outputs.size()].name, view.to_tensor()});
  return outputs;
}

}  // namespace

Model::Model(Program program, int threads, Engine engine) : threads_(threads), inputs_(input_types(program)) {
  if (engine == Engine::dataflow) {
    emulator_ = std::make_unique<Emulator>(std::move(program), threads);
  } else {
    executable_ = std::make_shared<const Executable>(std::move(program));
  }
}

Model::~Model() = default;

const Program& Model::program() const { return emulator_ ? emulator_->program() : executable_->program(); }

std::optional<double> Model::emulated_cycles() const {
  return emulator_ ? std::optional(emulator_->cycles()) : std::nullopt;
}

std::vector<NamedTensor> Model::run(std::span<const NamedTensor> arrays) {
  std::vector<Tensor> inputs = by_input(inputs_, arrays);
  for (size_t index = 0; index < inputs.size(); ++index)
    inputs[index] = fit_input(inputs_[index], inputs[index]);

  if (emulator_) {
    const std::scoped_lock lock(mutex_);
    return named_copies(program().main(), emulator_->run(inputs));
  }
  std::unique_ptr<Session> session;
  if (const std::scoped_lock lock(mutex_); !idle_sessions_.empty()) {
    session = std::move(idle_sessions_.back());
    idle_sessions_.pop_back();
  }
  if (!session) session = std::make_unique<Session>(executable_, threads_);
  std::vector<NamedTensor> outputs = named_copies(program().main(), session->run(inputs));
  const std::scoped_lock lock(mutex_);
  idle_sessions_.push_back(std::move(session));
  return outputs;
}

ImageResult Model::run(const Image& image) {
  if (inputs_.size() != 1)
    throw Error(
        "input-name",
        cat("the model has ", count_of(std::ssize(inputs_), "input"), ", so it cannot run on an image alone"),
        "give an .npz file with an array for each input");
  const std::optional<Preprocessing>& preprocessing = program().preprocessing;
  if (!preprocessing) throw preprocessing_needed(inputs_[0].name, inputs_[0].type.shape);
  const PreparedImage prepared = prepare_image(image, *preprocessing, inputs_[0].type);
  return {run(std::array{NamedTensor{"", prepared.input}}), prepared.framing};
}

std::vector<Detection> detections_in(const ImageResult& result, const Postprocessing& postprocessing) {
  return detect(postprocessing, views_of_outputs(result.outputs), result.framing);
}

std::vector<Guess> guesses_in(std::span<const NamedTensor> outputs, const Postprocessing& postprocessing,
                              int64_t count) {
  if (count < 1)
    throw Error("usage", cat("the number of classes to show is ", count, ", but must be at least 1"));
  return classify(postprocessing, views_of_outputs(outputs), count);
}

std::string label_of(const Postprocessing& postprocessing, int64_t class_index) {
  return class_index < std::ssize(postprocessing.labels) ? postprocessing.labels[class_index]
                                                         : cat("class ", class_index);
}

}  // namespace headrace
