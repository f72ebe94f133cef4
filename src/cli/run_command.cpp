#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/file.h"
#include "base/ledger.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "driver/heads.h"
#include "driver/model.h"
#include "driver/open.h"
#include "driver/sample_files.h"
#include "driver/shell.h"
#include "driver/stages.h"
#include "io/draw.h"
#include "io/image_file.h"
#include "io/npy.h"
#include "program/attachments.h"
#include "report/table.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> with_folders_opened(const std::vector<std::string>& inputs, Reporter& reporter) {
  std::vector<std::string> paths;
  for (const std::string& input : inputs) {
    std::error_code unknown;
    const std::vector<std::string> found =
        fs::is_directory(input, unknown) ? list_samples(input, reporter) : std::vector{input};
    if (found.empty()) throw Error("file-read", cat("there are no images or arrays in ", ticked(input)));
    paths.insert(paths.end(), found.begin(), found.end());
  }
  for (const std::string& path : paths) FileLedger::add_input(path);
  return paths;
}

// The outputs of several runs, along a new first axis.
std::vector<NamedTensor> stacked_outputs(const std::vector<std::vector<NamedTensor>>& runs) {
  std::vector<NamedTensor> stacked = runs[0];
  for (size_t index = 0; index < stacked.size() && runs.size() > 1; ++index) {
    const Tensor first = stacked[index].tensor;
    stacked[index].tensor = Tensor::build(
        first.dtype(), Shape{std::ssize(runs)}.followed_by(first.shape()), [&](std::byte* data) {
          for (const std::vector<NamedTensor>& run : runs) {
            const Tensor& tensor = run[index].tensor;
            if (tensor.shape() != first.shape())
              throw Error(
                  "usage",
                  cat("output ", ticked(run[index].name), " changes its shape, so runs cannot be stacked"),
                  "give -o one input at a time");
            data = std::copy_n(tensor.bytes().data(), tensor.bytes().size(), data);
          }
        });
  }
  return stacked;
}

Program load_to_run(const Arguments& arguments, Terminal& terminal) {
  if (!arguments.output.empty()) check_output_path(arguments.output);
  Program program = load(arguments.model, arguments.options, terminal);
  if (is_language_model(program)) {
    throw Error("file-kind", cat(ticked(arguments.model.path), " is a language model, which takes text"),
                cat("talk to it with: ", shell_line({"headrace", "chat", arguments.model.path})));
  }
  return program;
}

void note_emulation(const Model& model, Terminal& terminal) {
  const std::optional<double> cycles = model.emulated_cycles();
  if (!cycles) return;
  const Mapping& mapping = *model.program().mapping;
  terminal.note(
      "emulated",
      fmt::format("emulating {} on {}: one frame takes {:.0f} cycles, an estimated {:.3g} ms",
                  count_of(std::ssize(mapping.contexts), "context"), printable(mapping.hardware.name),
                  *cycles, mapping.hardware.milliseconds(*cycles)));
}

class RunCommand {
 public:
  RunCommand(const Arguments& arguments, Terminal& terminal)
      : arguments_(arguments),
        terminal_(terminal),
        paths_(with_folders_opened(arguments.inputs, terminal)),
        model_(load_to_run(arguments, terminal), arguments.options.threads,
               arguments.engine.value_or(Engine::cpu)),
        how_(with_thresholds(model_.program().postprocessing, arguments.score_threshold,
                             arguments.iou_threshold, terminal)) {
    if (!arguments.draw.empty() && !how_.detects()) {
      throw Error("postprocess", "--draw is for detectors, and headrace has not recognised this model as one",
                  "name its head with --postprocess");
    }
    if (arguments.top_k && how_.head != Head::classifier) {
      throw Error("postprocess",
                  "--top-k is for classifiers, and headrace has not recognised this model as one",
                  "if it is one, say so with --postprocess classifier");
    }
    note_head_limits(how_, terminal);
    note_emulation(model_, terminal);
    if (!arguments.draw.empty()) plan_pictures();
    const auto is_output = [&](const fs::path& picture) {
      return fs::absolute(picture).lexically_normal() == fs::absolute(arguments.output).lexically_normal();
    };
    if (!arguments.output.empty() && std::ranges::any_of(pictures_, is_output))
      throw Error("usage", "-o and --draw name the same file", "give -o an .npz file");
  }

  void run() {
    // One .npy file for each input of a model that has several is one run.
    const bool joins =
        input_types(model_.program()).size() > 1 &&
        std::ranges::all_of(paths_, [](const std::string& path) { return is_npy(read_file(path)); });
    std::vector<NamedTensor> joined;
    for (size_t index = 0; index < paths_.size(); ++index) {
      const Bytes file = read_file(paths_[index]);
      if (joins) {
        joined.push_back({"", parse_npy(file, paths_[index])});
      } else if (is_npy(file) || is_npz(file)) {
        run_arrays(paths_[index], read_arrays(paths_[index]));
      } else {
        run_image(index);
      }
    }
    if (shows_progress()) terminal_.progress("running", std::ssize(paths_), std::ssize(paths_));
    if (joins) run_arrays(join(paths_), joined);
    if (!arguments_.output.empty()) write_npz(arguments_.output, stacked_outputs(kept_));
    if (arguments_.json) print_json({{"results", results_}});
  }

 private:
  bool shows_progress() const { return arguments_.json && paths_.size() > 1; }

  void plan_pictures() {
    std::error_code unknown;
    const fs::path place = arguments_.draw;
    if (!fs::is_directory(place, unknown) && place.has_extension()) {
      if (paths_.size() > 1)
        throw Error("usage", cat("--draw names one picture, but there are ", paths_.size(), " images"),
                    "give it a folder");
      check_image_path(place);
      check_output_path(pictures_.emplace_back(place));
      return;
    }
    fs::create_directories(place, unknown);
    std::set<std::string> taken;
    std::map<std::string, int> copies;
    for (const std::string& path : paths_) {
      const std::string stem = fs::path(path).stem();
      std::string name = stem + ".jpg";
      while (!taken.insert(name).second) name = cat(stem, "-", 2 + copies[stem]++, ".jpg");
      check_output_path(pictures_.emplace_back(place / name));
    }
  }

  void run_arrays(const std::string& name, std::vector<NamedTensor> arrays) {
    if (!arguments_.draw.empty() || arguments_.score_threshold || arguments_.iou_threshold ||
        arguments_.options.image != ImageOptions{}) {
      throw Error("usage",
                  cat("--draw and the thresholds are for images, as is preprocessing, and ", ticked(name),
                      " is an array"),
                  "an array goes to the model as it is");
    }
    if (arrays.size() == 1 && input_types(model_.program()).size() == 1) arrays[0].name.clear();
    show_outputs(name, keep(model_.run(arrays)));
  }

  void run_image(size_t index) {
    if (shows_progress()) terminal_.progress("running", static_cast<int64_t>(index), std::ssize(paths_));
    Image image;
    try {
      image = read_image(paths_[index]);
    } catch (const Error& error) {
      if (++skipped_ == paths_.size()) throw;
      return skip_damaged_image(paths_[index], error, terminal_);
    }
    const ImageResult result = model_.run(image);
    keep(result.outputs);
    if (!how_.detects()) {
      show_outputs(paths_[index], result.outputs);
    } else {
      const std::vector<Detection> detections = detections_in(result, how_);
      show_detections(paths_[index], detections);
      if (!pictures_.empty()) draw(image, detections, pictures_[index]);
    }
  }

  std::vector<NamedTensor> keep(std::vector<NamedTensor> outputs) {
    if (!arguments_.output.empty()) kept_.push_back(outputs);
    return outputs;
  }

  void show_outputs(const std::string& input, const std::vector<NamedTensor>& outputs) {
    Document list = Document::array();
    std::vector<std::vector<std::string>> rows;
    for (const auto& [name, tensor] : outputs) {
      list.push_back(
          {{"name", name}, {"dtype", to_string(tensor.dtype())}, {"shape", shape_json(tensor.shape())}});
      rows.push_back({printable(name), to_string(Type::of(tensor))});
      if (tensor.size() == 0) continue;
      const std::vector<float> values = tensor.to_vector<float>();
      const auto highest = std::ranges::max_element(values);
      const float lowest = std::ranges::min(values);
      list.back().update({{"min", json_number(lowest)},
                          {"max", json_number(*highest)},
                          {"argmax", highest - values.begin()}});
      rows.back().push_back(values.size() <= 8 ? join(values, " ")
                                               : cat("from ", lowest, " to ", *highest, ", which is at ",
                                                     highest - values.begin()));
    }
    results_.push_back({{"input", input}, {"outputs", list}});
    if (!arguments_.json) print(printable(input) + "\n" + table_text(rows));
    if (how_.head == Head::classifier) show_guesses(outputs);
  }

  void show_guesses(const std::vector<NamedTensor>& outputs) {
    Document& list = results_.back()["classes"] = Document::array();
    std::vector<std::vector<std::string>> rows = {{"label", "score"}};
    for (const Guess& guess : guesses_in(outputs, how_, arguments_.top_k.value_or(5))) {
      const std::string label = label_of(how_, guess.class_index);
      list.push_back({{"class", guess.class_index}, {"label", label}, {"score", json_number(guess.score)}});
      rows.push_back({printable(label), fmt::format("{:.3f}", guess.score)});
    }
    if (!arguments_.json) print(table_text(rows, "lr"));
  }

  void show_detections(const std::string& input, const std::vector<Detection>& detections) {
    Document list = Document::array();
    std::vector<std::vector<std::string>> rows = {{"label", "score", "left", "top", "right", "bottom"}};
    for (const Detection& detection : detections) {
      const std::string label = label_of(how_, detection.class_index);
      list.push_back({{"class", detection.class_index},
                      {"label", label},
                      {"score", json_number(detection.score)},
                      {"box", Document::array()}});
      rows.push_back({printable(label), fmt::format("{:.2f}", detection.score)});
      for (const float edge : {detection.box.x0, detection.box.y0, detection.box.x1, detection.box.y1}) {
        list.back()["box"].push_back(json_number(edge));
        rows.back().push_back(fmt::format("{:.0f}", edge));
      }
    }
    if (!arguments_.json)
      return print(cat(printable(input), ": ", count_of(std::ssize(detections), "object"), "\n",
                       detections.empty() ? "" : table_text(rows, "lrrrrr")));
    results_.push_back({{"input", input}, {"detections", list}});
  }

  void draw(Image& image, const std::vector<Detection>& detections, const std::string& path) const {
    std::vector<LabelledBox> boxes;
    for (const Detection& found : detections) {
      boxes.push_back({found.box.x0, found.box.y0, found.box.x1, found.box.y1,
                       fmt::format("{} {:.2f}", label_of(how_, found.class_index), found.score),
                       static_cast<int>(found.class_index)});
    }
    draw_boxes(image, boxes);
    write_image(path, image);
  }

  const Arguments& arguments_;
  Terminal& terminal_;
  std::vector<std::string> paths_;
  Model model_;
  Postprocessing how_;
  std::vector<std::string> pictures_;  // by path
  std::vector<std::vector<NamedTensor>> kept_;
  size_t skipped_ = 0;
  Document results_ = Document::array();
};

}  // namespace

void run_command(const Arguments& arguments, Terminal& terminal) { RunCommand(arguments, terminal).run(); }

}  // namespace headrace
