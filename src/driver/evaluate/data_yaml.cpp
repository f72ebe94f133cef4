// Ultralytics' data.yaml, with a text file of labels for each image.
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/file.h"
#include "base/text_file.h"
#include "driver/evaluate/readers.h"
#include "driver/options.h"
#include "driver/sample_files.h"

namespace headrace {
namespace {

// Tools that round or clip late leave coordinates a little beyond the image.
constexpr double kCoordinateSlack = 0.05;

class YoloData {
 public:
  YoloData(const DataRequest& request, const YAML::Node& file) : request_(request), file_(file) {}

  Dataset read() {
    if (!file_.IsMap() || !has("val")) request_.fail("has no `val` entry, which names the images to score");
    classes_ = class_numbers();
    const YAML::Node val = file_["val"];
    auto entries = val.IsSequence() ? val.as<std::vector<std::string>>() : std::vector{val.as<std::string>()};
    if (!request_.images.empty()) entries.resize(1);  // --images stands for them all
    Dataset dataset = {.task = Task::detection, .has_relative_boxes = true};
    std::vector<std::string> unlabelled;
    for (const std::string& entry : entries) {
      for (const std::string& image : images_of(entry)) {
        const std::optional<std::string> labels = labels_of(image);
        if (!labels) unlabelled.push_back(image);
        dataset.examples.push_back({image, 0, labels ? boxes_in(*labels) : std::vector<TrueBox>()});
      }
    }
    if (!unlabelled.empty()) {
      request_.reporter.note("eval-data",
                             cat("no objects are expected in ", count_of(std::ssize(unlabelled), "image"),
                                 " with no file of labels: ", first_names(unlabelled, 2)));
    }
    return dataset;
  }

 private:
  bool has(const char* key) const { return file_[key] && !file_[key].IsNull(); }

  // The model's class for each of the data's numbers.
  std::vector<int64_t> class_numbers() const {
    std::vector<std::string> names;
    if (has("names") && file_["names"].IsMap()) {
      for (const auto& [index, name] : file_["names"].as<std::map<int64_t, std::string>>()) {
        if (index != std::ssize(names)) request_.fail(cat("has no name for class ", names.size()));
        names.push_back(name);
      }
    } else if (has("names")) {
      names = file_["names"].as<std::vector<std::string>>();
    }
    const int64_t count = has("nc") ? file_["nc"].as<uint16_t>() : std::ssize(names);
    if (count == 0) request_.fail("has no `names` entry, which lists the classes");
    if (!names.empty() && count != std::ssize(names))
      request_.fail(cat("has `nc: ", count, "`, but ", count_of(std::ssize(names), "name")));
    while (std::ssize(names) < count) names.push_back(cat("class ", names.size()));
    return match_classes(request_, names);
  }

  // `path` is often of the machine that trained the model, and Roboflow begins its entries with a needless
  // "../".
  std::filesystem::path place_of(std::string entry) const {
    if (!request_.images.empty()) return request_.images;
    std::ranges::replace(entry, '\\', '/');
    const std::string root = has("path") ? file_["path"].as<std::string>() : ".";
    for (const std::string& name :
         {cat(root, "/", entry), entry, entry.starts_with("../") ? entry.substr(3) : entry}) {
      if (const auto found = request_.locate(name)) return *found;
    }
    request_.fail(
        cat("has `val: ", printable(entry), "`, which is neither under ", ticked(root), " nor beside it"),
        "correct `path`, or give the folder of images with --images");
  }

  std::vector<std::string> images_of(const std::string& entry) const {
    const std::filesystem::path place = place_of(entry);
    if (std::error_code unknown; std::filesystem::is_directory(place, unknown))
      return list_images(place, request_.reporter);
    std::vector<std::string> images;
    for (const Example& listed :
         read_label_list({place, {}, request_.head, request_.reporter}, text_lines(read_file(place)))
             .examples) {
      images.push_back(listed.image);
    }
    return images;
  }

  static std::optional<std::string> labels_of(const std::string& image) {
    const std::string beside = std::filesystem::absolute(image).lexically_normal().replace_extension();
    std::string apart = beside;
    if (const size_t at = apart.rfind("/images/"); at != std::string::npos) apart.replace(at, 8, "/labels/");
    for (const std::string& path : {apart + ".txt", apart + ".TXT", beside + ".txt", beside + ".TXT"}) {
      if (path_exists(path)) return path;
    }
    return std::nullopt;
  }

  std::vector<TrueBox> boxes_in(const std::string& labels) const {
    std::vector<TrueBox> boxes;
    for (const std::string& line : text_lines(read_file(labels))) {
      if (!line.starts_with('#'))
        boxes.push_back(parse_box({labels, {}, request_.head, request_.reporter}, line));
    }
    return boxes;
  }

  TrueBox parse_box(const DataRequest& labels, const std::string& line) const {
    const auto refuse = [&](const std::string& fault) {
      labels.fail(
          cat("has the line ", ticked(line.substr(0, 80)), ", ", fault),
          "write a class from 0, then the centre, width and height as fractions of the image, with spaces "
          "between them");
    };
    std::istringstream words(line);
    std::string word;
    words >> word;
    const int64_t index = index_in(word).value_or(std::ssize(classes_));
    if (index >= std::ssize(classes_)) refuse(cat("but the classes are 0 to ", classes_.size() - 1));
    std::vector<double> values;
    while (words >> word && !word.starts_with('#')) {
      const std::optional<double> value = number_in(word);
      if (!value) refuse(cat("in which ", ticked(word), " is no number"));
      values.push_back(value.value_or(0));
    }
    if (has("kpt_shape") && values.size() > 4) values.resize(4);
    if (values.size() < 4 || values.size() % 2 != 0) refuse("which is neither a box nor an outline");
    if (std::ranges::min(values) < -kCoordinateSlack || std::ranges::max(values) > 1 + kCoordinateSlack)
      refuse("which is not within 0..1");
    if (values.size() == 4)
      return {{values[0] - values[2] / 2, values[1] - values[3] / 2, values[2], values[3]}, classes_[index]};
    std::array<double, 2> low = {values[0], values[1]};
    std::array<double, 2> high = low;
    for (size_t at = 2; at < values.size(); ++at) {
      low[at % 2] = std::min(low[at % 2], values[at]);
      high[at % 2] = std::max(high[at % 2], values[at]);
    }
    return {{low[0], low[1], high[0] - low[0], high[1] - low[1]}, classes_[index]};
  }

  const DataRequest& request_;
  const YAML::Node& file_;
  std::vector<int64_t> classes_;
};

}  // namespace

Dataset read_data_yaml(const DataRequest& request, const std::string& text) {
  expect_detector(request);
  try {
    return YoloData(request, YAML::Load(plain_yaml(text))).read();
  } catch (const YAML::Exception& fault) {
    request.fail(cat("cannot be read at line ", fault.mark.line + 1, ": ", printable(fault.msg)),
                 "it needs `val`, a folder of images, and `names`, a list; indent with spaces");
  }
}

}  // namespace headrace
