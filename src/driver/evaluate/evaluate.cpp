#include "driver/evaluate/evaluate.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <utility>

#include "base/file.h"
#include "driver/calibration.h"
#include "driver/evaluate/bootstrap.h"
#include "driver/evaluate/comparison.h"
#include "driver/evaluate/contenders.h"
#include "driver/heads.h"
#include "driver/input_range.h"
#include "driver/model.h"
#include "driver/preprocessing.h"
#include "driver/sample_files.h"
#include "io/image_file.h"
#include "io/npy.h"

namespace headrace {
namespace {

// Average precision rewards even the faintest detections.
constexpr float kScoringThreshold = 0.001F;
constexpr int64_t kSamplesEachRound = 8;  // for each thread, between reports of progress

// Images, or else arrays.
struct Exam {
  Dataset dataset;
  Samples arrays;

  int64_t size() const { return dataset.examples.empty() ? arrays.count : std::ssize(dataset.examples); }
};

bool holds_arrays(const std::string& path) {
  if (std::error_code unknown; std::filesystem::is_directory(path, unknown)) {
    Reporter silent;
    const std::vector<std::string> samples = list_samples(path, silent);
    return !samples.empty() && is_array_path(samples[0]);
  }
  const Bytes file = read_file(path);
  return is_npy(file) || is_npz(file);
}

// Data in other units than the model's would make quantization look ruinous.
void check_range(const Samples& arrays, const Preprocessing& how, Reporter& reporter) {
  const ValueRange seen = first_input_range(arrays);
  const ValueRange expected = pixel_range(how);
  if (!is_far_from(expected, seen)) return;
  reporter.warn(
      "eval-data",
      cat("the array of --data spans ", range_text(seen), ", but this model expects ", range_text(expected)),
      "scale the array, or give pixels as uint8, which are normalized as images are");
}

Exam open_exam(const EvaluationOptions& how, const Contenders& contenders, Reporter& reporter) {
  const Program& program = contenders.either();
  const std::vector<PortType> inputs = input_types(program);
  const int64_t limit = how.limit.value_or(kMaxElements);
  if (limit < 1) throw Error("usage", cat("--limit is ", limit, ", but must be at least 1"));
  if (holds_arrays(how.data)) {
    if (!how.images.empty()) throw Error("usage", "--images is for a file of labels, and --data is an array");
    if (std::error_code unknown; std::filesystem::is_directory(how.data, unknown))
      list_samples(how.data, reporter);  // to tell of the files that are left out
    Reporter silent;                     // its messages speak of calibration
    const CalibrationData data =
        open_calibration({.path = how.data, .size = limit}, inputs, program.preprocessing,
                         contenders.user_normalizes(), silent);
    if (data.is_normalized_by_us) {
      reporter.note("calib-pixels",
                    "the array of --data is taken as pixels, and is normalized as images are");
    } else if (program.preprocessing && is_float(inputs[0].type.dtype)) {
      check_range(data.samples, *program.preprocessing, reporter);
    }
    return {.arrays = data.samples};
  }
  Dataset dataset = open_dataset(how.data, how.images, program.postprocessing, reporter);
  if (!program.preprocessing && !inputs.empty())
    throw preprocessing_needed(inputs[0].name, inputs[0].type.shape);
  const std::vector<Example> all = std::exchange(dataset.examples, {});
  for (const int64_t index : evenly_spaced(std::min(limit, std::ssize(all)), std::ssize(all)))
    dataset.examples.push_back(all[index]);
  return {std::move(dataset)};
}

template <class Item>
void keep_only(std::vector<Item>& items, std::span<const int64_t> indices) {
  std::vector<Item> kept;
  kept.reserve(indices.size());
  for (const int64_t index : indices) kept.push_back(std::move(items[index]));
  items = std::move(kept);
}

// A model, and how it has done on each sample.
class Candidate {
 public:
  struct Answer {
    ImageResult result;
    std::vector<Detection> detections;
    std::vector<Guess> guesses;
  };

  Candidate(Program program, const Exam& exam, const Postprocessing& head)
      : model_(std::move(program), 1), exam_(exam), head_(head), ranks_(exam.size()), judged_(exam.size()) {}

  // Threads may call this at once, for different samples.
  Answer answer(int64_t index, const Image& image, std::span<const NamedTensor> arrays) {
    Answer answer = {arrays.empty() ? model_.run(image) : ImageResult{model_.run(arrays), kUnframed}};
    if (head_.detects()) answer.detections = detections_in(answer.result, head_);
    if (head_.head == Head::classifier) answer.guesses = guesses_in(answer.result.outputs, head_, 5);
    if (exam_.dataset.task == Task::classification) {
      const auto found =
          std::ranges::find(answer.guesses, exam_.dataset.examples[index].class_index, &Guess::class_index);
      ranks_[index] = found == answer.guesses.end() ? kMaxElements : found - answer.guesses.begin();
    } else if (exam_.dataset.task == Task::detection) {
      judged_[index] = judge_image(answer.detections, truth_in_pixels(index, image));
    }
    return answer;
  }

  void finish(std::span<const int64_t> answered) {
    keep_only(ranks_, answered);
    keep_only(judged_, answered);
    table_.emplace(judged_);
  }

  // In percent, and in the order of metrics_of.
  std::vector<double> scores(std::span<const int> weights) const {
    if (exam_.dataset.task == Task::detection) {
      const auto precisions = table_->average_precisions(weights);
      return {100 * std::accumulate(precisions.begin(), precisions.end(), 0.0) / kOverlapLevels,
              100 * precisions[0]};
    }
    const auto within = [&](int64_t top) {
      double right = 0;
      for (size_t index = 0; index < weights.size(); ++index)
        right += ranks_[index] < top ? weights[index] : 0;
      return 100 * right / static_cast<double>(weights.size());
    };
    return {within(1), within(5)};
  }

 private:
  // Boxes stay in the input's pixels, unclipped in effect.
  static constexpr Framing kUnframed = {1 << 20, 1 << 20, 1 << 20, 1 << 20};

  std::vector<TrueBox> truth_in_pixels(int64_t index, const Image& image) const {
    std::vector<TrueBox> truth = exam_.dataset.examples[index].boxes;
    if (!exam_.dataset.has_relative_boxes) return truth;
    for (TrueBox& object : truth) {
      for (int at = 0; at < 4; ++at) object.box[at] *= at % 2 == 0 ? image.width : image.height;
    }
    return truth;
  }

  Model model_;
  const Exam& exam_;
  const Postprocessing& head_;
  std::vector<int64_t> ranks_;  // of the true class among the guesses
  std::vector<JudgedImage> judged_;
  std::optional<PrecisionTable> table_;
};

std::vector<Metric> metrics_of(Task task) {
  if (task == Task::detection) return {{"map", "mAP"}, {"ap50", "AP50"}};
  if (task == Task::classification) return {{"top1", "top-1"}, {"top5", "top-5"}};
  return {};
}

class Examination {
 public:
  Examination(const Contenders& contenders, const Exam& exam, const Postprocessing& head, int threads)
      : exam_(exam),
        head_(head),
        inputs_(input_types(contenders.either())),
        pool_(threads),
        differences_(exam.size()),
        faults_(exam.size()) {
    if (auto quantized = contenders.quantized()) quantized_.emplace(std::move(*quantized), exam, head);
    if (contenders.in_float()) in_float_.emplace(*contenders.in_float(), exam, head);
  }

  void run(Reporter& reporter) {
    const int64_t round = kSamplesEachRound * pool_.threads();
    std::vector<int64_t> answered;
    for (int64_t first = 0; first < exam_.size(); first += round) {
      reporter.progress("evaluating", first, exam_.size());
      pool_.for_each(std::min(round, exam_.size() - first),
                     [&](int64_t index, int /*thread*/) { ask(first + index); });
      for (int64_t index = first; index < std::min(first + round, exam_.size()); ++index) {
        const std::optional<Error>& fault = faults_[index];
        if (!fault) {
          answered.push_back(index);
        } else if (answered.empty() && index + 1 == exam_.size()) {
          throw Error(*fault);
        } else {
          skip_damaged_image(exam_.dataset.examples[index].image, *fault, reporter);
        }
      }
    }
    reporter.progress("evaluating", exam_.size(), exam_.size());
    keep_only(differences_, answered);
    if (in_float_) in_float_->finish(answered);
    if (quantized_) quantized_->finish(answered);
  }

  int64_t samples() const { return std::ssize(differences_); }

  std::vector<Metric> metrics() {
    std::vector<Metric> metrics = metrics_of(exam_.dataset.task);
    const std::vector<int> once(samples(), 1);
    for (size_t index = 0; index < metrics.size(); ++index) {
      if (in_float_) metrics[index].in_float = in_float_->scores(once)[index];
      if (quantized_) metrics[index].quantized = quantized_->scores(once)[index];
    }
    if (metrics.empty() || !in_float_ || !quantized_) return metrics;
    const auto losses = [&](std::span<const int> weights) {
      std::vector<double> scores = in_float_->scores(weights);
      std::ranges::transform(scores, quantized_->scores(weights), scores.begin(), std::minus());
      return scores;
    };
    const auto intervals = bootstrap_intervals(samples(), losses, pool_);
    for (size_t index = 0; index < metrics.size(); ++index) {
      metrics[index].loss = losses(once)[index];
      metrics[index].loss_interval = intervals[index];
    }
    return metrics;
  }

  std::optional<double> agreement() const {
    Agreement all;
    for (const Difference& difference : differences_) {
      all.agreeing += difference.agreement.agreeing;
      all.total += difference.agreement.total;
    }
    if (all.total == 0) return std::nullopt;
    return 100 * static_cast<double>(all.agreeing) / static_cast<double>(all.total);
  }

  std::vector<OutputNoise> noise() const {
    std::vector<OutputNoise> noise;
    for (const NamedPowers& output : differences_[0].outputs) {
      Powers sum;
      for (const Difference& difference : differences_) sum.add(difference.outputs[noise.size()].powers);
      noise.push_back({output.name, decibels(sum.ratio())});
    }
    return noise;
  }

 private:
  struct Difference {
    Agreement agreement;
    std::vector<NamedPowers> outputs;
  };

  void ask(int64_t index) {
    Image image;
    std::vector<NamedTensor> arrays;
    if (exam_.dataset.examples.empty()) {
      for (const Tensor& array : exam_.arrays.load(index))
        arrays.push_back({inputs_[arrays.size()].name, array});
    } else {
      try {
        image = read_image(exam_.dataset.examples[index].image);
      } catch (const Error& error) {
        faults_[index] = error;
        return;
      }
    }
    const Candidate::Answer wanted =
        in_float_ ? in_float_->answer(index, image, arrays) : Candidate::Answer();
    const Candidate::Answer got = quantized_ ? quantized_->answer(index, image, arrays) : Candidate::Answer();
    if (!in_float_ || !quantized_) return;
    Difference& difference = differences_[index];
    difference.outputs = output_powers(wanted.result.outputs, got.result.outputs, head_);
    difference.agreement =
        head_.head == Head::classifier
            ? Agreement{wanted.guesses[0].class_index == got.guesses[0].class_index ? 1 : 0, 1}
            : box_agreement(wanted.detections, got.detections, Postprocessing().score_threshold);
  }

  const Exam& exam_;
  const Postprocessing& head_;
  std::vector<PortType> inputs_;
  ThreadPool pool_;
  std::optional<Candidate> in_float_;
  std::optional<Candidate> quantized_;
  std::vector<Difference> differences_;  // by sample, so that sums have one order
  std::vector<std::optional<Error>> faults_;
};

}  // namespace

Evaluation evaluate_model(const ModelSource& source, const Options& options, const EvaluationOptions& how,
                          Reporter& reporter) {
  if (how.window_length) throw Error("usage", "--window-length is only for a language model", "leave it out");
  const Contenders contenders(source, how.float_model, options, reporter);
  const Program& program = contenders.either();
  Postprocessing head =
      with_thresholds(program.postprocessing, how.score_threshold, how.iou_threshold, reporter);
  if (!how.score_threshold) head.score_threshold = kScoringThreshold;
  const Exam exam = open_exam(how, contenders, reporter);
  if (options.image.resize_mode && exam.dataset.examples.empty())
    reporter.warn("eval-data", "--resize-mode has no effect on --data, since arrays are not resized");
  note_head_limits(head, reporter);
  if (!contenders.has_both()) {
    const std::string help =
        contenders.in_float()
            ? "pass --calib with a folder of images, to quantize the model and compare"
            : "pass --float with the ONNX file that the program was compiled from, to compare";
    if (exam.dataset.task == Task::unlabelled) {
      throw Error("eval-model",
                  cat(ticked(how.data),
                      " has no labels, and there is only one model, so there is nothing to measure"),
                  help);
    }
    reporter.note("eval-alone",
                  cat("only the ", contenders.in_float() ? "float" : "quantized", " model is scored"), help);
  }
  Examination examination(contenders, exam, head, options.threads);
  examination.run(reporter);
  return {program.name,          exam.dataset.task,     head,
          examination.samples(), examination.metrics(), examination.agreement(),
          examination.noise()};
}

}  // namespace headrace
