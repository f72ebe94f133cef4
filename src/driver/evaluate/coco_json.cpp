#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/json_depth.h"
#include "driver/evaluate/readers.h"

namespace headrace {
namespace {

using CocoJson = nlohmann::json;

// Where the list or object that opens at `at` ends.
size_t end_of_brackets(std::string_view text, size_t at) {
  bool is_quoted = false;
  for (int64_t depth = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') is_quoted = !is_quoted;
    if (is_quoted && letter == '\\') ++at;
    if (!is_quoted && (letter == '[' || letter == '{')) ++depth;
    if (!is_quoted && (letter == ']' || letter == '}')) --depth;
    if (depth == 0) return at;
  }
  return text.size();
}

// Outlines are most of a COCO file, and boxes do not need them. They become blanks, so that a fault keeps its
// place. The parser's callback could drop them, but takes quadratic time on a list of objects.
std::string without_outlines(std::string text) {
  constexpr std::string_view kKey = "\"segmentation\"";
  for (size_t at = text.find(kKey); at < text.size(); at = text.find(kKey, at)) {
    at = text.find_first_not_of(": \t\r\n", at + kKey.size());
    if (at >= text.size() || (text[at] != '[' && text[at] != '{')) continue;
    for (const size_t end = end_of_brackets(text, at++); at < end; ++at)
      if (text[at] != '\n') text[at] = ' ';
  }
  return text;
}

// The model's class for each category's id.
std::map<int64_t, int64_t> coco_classes(const DataRequest& request, const CocoJson& file) {
  std::map<int64_t, std::string> categories;
  for (const CocoJson& category : file.at("categories"))
    categories[category.at("id").get<int64_t>()] = category.value("name", "");
  // Labelling tools begin with a category for the background or the project, which nothing belongs to.
  const auto is_of_first = [&](const CocoJson& object) {
    return object.at("category_id") == categories.begin()->first;
  };
  if (request.head.classes > 0 && std::ssize(categories) == request.head.classes + 1 &&
      std::none_of(file.at("annotations").begin(), file.at("annotations").end(), is_of_first)) {
    categories.erase(categories.begin());
  }
  std::map<int64_t, int64_t> classes;
  // SSD's scores, the background's included, are indexed by the ids themselves, gaps and all.
  if (request.head.has_background && request.head.labels.empty() && !categories.empty() &&
      categories.begin()->first > 0 && categories.rbegin()->first == request.head.classes) {
    for (const auto& [id, name] : categories) classes[id] = id - 1;
    return classes;
  }
  std::vector<std::string> names;
  for (const auto& [id, name] : categories) names.push_back(name);
  const std::vector<int64_t> matched = match_classes(request, names);
  for (const auto& [id, name] : categories) classes.emplace(id, matched[classes.size()]);
  return classes;
}

// With no --images, the places where COCO and the labelling tools put them.
std::filesystem::path coco_image_folder(const DataRequest& request, const std::string& first_image) {
  if (!request.images.empty()) return request.images;
  std::filesystem::path beside = request.path.parent_path();
  const std::string stem = request.path.stem();
  const std::string split = stem.substr(stem.rfind('_') + 1);
  for (const std::filesystem::path& folder :
       {beside, beside / split, beside / "images", beside / ".." / split, beside / ".." / "images" / split,
        beside / ".." / "images"}) {
    if (path_exists(folder / first_image)) return folder;
  }
  return beside;
}

Dataset coco_dataset(DataRequest request, const CocoJson& file) {
  const std::map<int64_t, int64_t> classes = coco_classes(request, file);
  // In the order of their ids, which is how pycocotools breaks ties.
  std::map<CocoJson, Example> examples;
  for (const CocoJson& image : file.at("images")) {
    const std::string name = image.at("file_name");
    if (examples.empty()) request.images = coco_image_folder(request, name);
    const auto found = request.locate(name);
    if (!found) {
      request.fail(cat("names ", ticked(name), ", which is not in ",
                       ticked(request.images.empty() ? "." : request.images.string())),
                   "give the folder of its images with --images");
    }
    examples[image.at("id")].image = *found;
  }
  for (const CocoJson& object : file.at("annotations")) {
    const auto example = examples.find(object.at("image_id"));
    const auto category = classes.find(object.at("category_id").get<int64_t>());
    // As in pycocotools, a subset is made by shortening the lists of images and categories.
    if (example == examples.end() || category == classes.end()) continue;
    const CocoJson& box = object.at("bbox");
    const CocoJson crowd = object.value("iscrowd", CocoJson());
    example->second.boxes.push_back(
        {{box.at(0), box.at(1), box.at(2), box.at(3)}, category->second, crowd == 1 || crowd == true});
  }
  Dataset dataset = {Task::detection};
  for (auto& [id, example] : examples) dataset.examples.push_back(std::move(example));
  return dataset;
}

}  // namespace

Dataset read_coco_json(const DataRequest& request, const std::string& text) {
  constexpr int kDeepest = 100;
  expect_detector(request);
  if (json_is_deeper_than(kDeepest, text)) request.fail(cat("is nested more than ", kDeepest, " deep"));
  try {
    return coco_dataset(request, CocoJson::parse(without_outlines(text)));
  } catch (const CocoJson::exception& fault) {
    const std::string_view reason = fault.what();
    request.fail(cat("is no COCO annotation file: ", printable(reason.substr(reason.find("] ") + 2, 200))),
                 "it needs `images`, `categories`, and `annotations` that each have a `bbox`");
  }
}

}  // namespace headrace
