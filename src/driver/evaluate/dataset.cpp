#include "driver/evaluate/dataset.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include "base/file.h"
#include "driver/evaluate/readers.h"
#include "driver/options.h"
#include "driver/sample_files.h"
#include "io/image_file.h"

namespace headrace {
namespace {

// Folder names often have underscores for spaces.
std::string folded_name(std::string_view name) {
  std::string folded;
  for (const unsigned char letter : name) {
    if (letter != ' ' && letter != '_') folded += static_cast<char>(std::tolower(letter));
  }
  return folded;
}

bool is_data_yaml(const std::vector<std::string>& lines) {
  const auto is_key = [](const std::string& line) {
    std::string key = folded_name(line.substr(0, line.find(':')));
    std::erase_if(key, [](char letter) { return letter == '"' || letter == '\''; });
    return line.find(':') != std::string::npos && (key == "val" || key == "train" || key == "names");
  };
  return std::ranges::any_of(lines, is_key);
}

Dataset read_any_form(const DataRequest& request) {
  if (std::error_code unknown; std::filesystem::is_directory(request.path, unknown)) {
    if (!request.images.empty())
      throw Error("usage", "--images is for a file of labels, and --data is a folder", "leave it out");
    return read_class_folders(request);
  }
  const Bytes file = read_file(request.path);
  if (is_image(file)) return {.examples = {{request.path}}};
  const std::vector<std::string> lines = text_lines(file);
  if (lines.empty()) request.fail("is empty");
  if (lines[0].starts_with('{') || lines[0].starts_with('[')) return read_coco_json(request, utf8_text(file));
  return is_data_yaml(lines) ? read_data_yaml(request, utf8_text(file)) : read_label_list(request, lines);
}

}  // namespace

bool path_exists(const std::filesystem::path& path) {
  std::error_code unknown;
  return std::filesystem::exists(path, unknown);
}

std::optional<std::filesystem::path> DataRequest::locate(std::string name) const {
  if (name.empty()) return std::nullopt;
  if (images.empty()) return find_listed_file(name, path.parent_path());
  if (!path_exists(images / name)) std::ranges::replace(name, '\\', '/');
  if (path_exists(images / name)) return images / name;
  const std::filesystem::path other = images / std::filesystem::path(name).filename();
  return path_exists(other) ? std::optional(other) : std::nullopt;
}

void DataRequest::fail(const std::string& fault, std::string help) const {
  throw Error("eval-data", cat(ticked(path.string()), " ", fault),
              help.empty() ? "docs/evaluation.md has the forms that --data takes" : std::move(help));
}

void expect_detector(const DataRequest& request) {
  if (request.head.detects()) return;
  request.fail("is for detectors, and headrace has not recognised the model as one",
               "name its head with --postprocess; for a classifier, give --data its class folders");
}

std::optional<double> number_in(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [stop, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_whole_text = fault == std::errc() && stop == text.data() + text.size();
  return is_whole_text && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<int64_t> index_in(std::string_view text) {
  const std::optional<double> number = number_in(text);
  if (!number || *number < 0 || *number > 1e15 || *number != std::floor(*number)) return std::nullopt;
  return static_cast<int64_t>(*number);
}

std::optional<int64_t> class_named(const Postprocessing& head, std::string_view name) {
  const std::string wanted = folded_name(name);
  std::vector<int64_t> whole;
  std::vector<int64_t> partial;
  for (int64_t index = 0; index < std::ssize(head.labels); ++index) {
    const std::string label = folded_name(head.labels[index]);
    if (label == wanted) whole.push_back(index);
    if (cat(",", label, ",").find(cat(",", wanted, ",")) != std::string::npos) partial.push_back(index);
  }
  const std::vector<int64_t>& found = whole.empty() ? partial : whole;
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

std::vector<int64_t> match_classes(const DataRequest& request, const std::vector<std::string>& names) {
  const Postprocessing& head = request.head;
  std::vector<int64_t> classes;
  std::vector<std::string> strangers;
  for (const std::string& name : names) {
    const std::optional<int64_t> known = class_named(head, name);
    classes.push_back(known.value_or(head.classes + std::ssize(strangers)));
    if (!known) strangers.push_back(name);
  }
  if (strangers.empty()) return classes;
  if (head.classes == 0 || std::ssize(names) == head.classes) {
    if (!head.labels.empty()) {
      request.reporter.warn("eval-classes", cat("the model has no class ", ticked(strangers[0]),
                                                ", so the data's classes are matched by their order"));
    }
    std::iota(classes.begin(), classes.end(), 0);
    return classes;
  }
  if (std::ssize(names) - std::ssize(strangers) == head.classes) {
    request.reporter.note("eval-classes",
                          cat("the model lacks ", strangers.size(), " of the data's classes, such as ",
                              ticked(strangers[0]), ", and scores 0 on any that occur"));
    return classes;
  }
  throw Error("eval-classes",
              cat("the model has ", head.classes, " classes and ", ticked(request.path.string()), " has ",
                  names.size(), ", and the model has none named ", ticked(strangers[0])),
              "give the model's class names with --labels, spelt as the data spells them");
}

Dataset open_dataset(const std::string& path, const std::string& images, const Postprocessing& head,
                     Reporter& reporter) {
  const DataRequest request = {path, images, head, reporter};
  Dataset dataset = read_any_form(request);
  if (dataset.examples.empty()) request.fail("has no images");
  const auto has_object = [](const Example& example) {
    return std::ranges::count(example.boxes, false, &TrueBox::is_crowd) > 0;
  };
  if (dataset.task == Task::detection && !std::ranges::any_of(dataset.examples, has_object))
    request.fail("has no labelled objects", "to compare with float alone, give --data the folder of images");
  return dataset;
}

}  // namespace headrace
