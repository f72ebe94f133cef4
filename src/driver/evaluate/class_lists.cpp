// Images that have one class each, or none: in folders, or in a list.
#include <algorithm>
#include <array>
#include <set>

#include "driver/evaluate/readers.h"
#include "driver/sample_files.h"

namespace headrace {
namespace {

constexpr std::string_view kColumnSeparators = "\t,; ";

std::string bare_cell(std::string_view cell) {
  const size_t first = cell.find_first_not_of("\t,; \"");
  if (first == std::string_view::npos) return {};
  return std::string(cell.substr(first, cell.find_last_not_of("\t,; \"") + 1 - first));
}

struct ListedImage {
  std::string image;
  std::string label;
};

// Both columns may hold spaces and commas, so the first ends wherever it has named a file.
std::optional<ListedImage> split_listed(const DataRequest& request, const std::string& line) {
  for (size_t end = 0; end != std::string::npos;) {
    end = line.find_first_of(kColumnSeparators, end + 1);
    const auto image = request.locate(bare_cell(line.substr(0, end)));
    if (std::error_code unknown; image && !std::filesystem::is_directory(*image, unknown))
      return ListedImage{*image, end == std::string::npos ? "" : bare_cell(line.substr(end))};
  }
  return std::nullopt;
}

// A title or a row of headings names no image file.
bool is_heading(std::string_view text) {
  const std::string line = lower_case(text);
  return std::ranges::none_of(std::array{".jp", ".png", ".bmp", ".webp"}, [&](const char* extension) {
    return line.find(extension) != std::string::npos;
  });
}

void expect_classifier(const DataRequest& request) {
  if (request.head.head == Head::classifier) return;
  request.fail("gives each image a class, but headrace has not recognised the model as a classifier",
               "if it is one, say so with --postprocess classifier");
}

int64_t listed_class(const DataRequest& request, const ListedImage& listed) {
  const std::optional<int64_t> number = index_in(listed.label);
  const std::optional<int64_t> index = number ? number : class_named(request.head, listed.label);
  if (index && *index < request.head.classes) return *index;
  throw Error("eval-classes",
              cat(ticked(request.path.string()), " gives ", ticked(listed.image), " the class ",
                  ticked(listed.label), ", but the model's are 0 to ", request.head.classes - 1),
              "write a file and a class on each line: its number from 0, or its name in --labels");
}

// Folders that are all numbers are the classes of those numbers, unless the model has such names.
std::vector<int64_t> folder_classes(const DataRequest& request, const std::vector<std::string>& folders) {
  std::vector<int64_t> numbers;
  for (const std::string& folder : folders) {
    const std::optional<int64_t> number = index_in(folder);
    if (!number || *number >= request.head.classes || class_named(request.head, folder))
      return match_classes(request, folders);
    numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

Dataset read_label_list(const DataRequest& request, const std::vector<std::string>& lines) {
  std::vector<ListedImage> rows;
  for (const std::string& line : lines) {
    if (line.starts_with('#') || bare_cell(line).empty()) continue;
    if (const std::optional<ListedImage> row = split_listed(request, line)) {
      rows.push_back(*row);
    } else if (!rows.empty() || !is_heading(line)) {
      request.fail(
          cat("has the line ", ticked(line.substr(0, 80)), ", which does not begin with an existing file"),
          "write a file and a class on each line; --images names the files' folder");
    }
  }
  Dataset dataset;
  if (std::ranges::any_of(rows, [](const ListedImage& row) { return !row.label.empty(); })) {
    expect_classifier(request);
    dataset.task = Task::classification;
  }
  for (const ListedImage& row : rows)
    dataset.examples.push_back(
        {row.image, dataset.task == Task::classification ? listed_class(request, row) : 0});
  return dataset;
}

Dataset read_class_folders(const DataRequest& request) {
  Dataset dataset;
  std::vector<std::string> folders;  // by example; empty for an image that is in none
  for (const std::string& image : list_images(request.path, request.reporter)) {
    dataset.examples.push_back({image});
    const std::filesystem::path inside = std::filesystem::path(image).lexically_relative(request.path);
    folders.push_back(inside.has_parent_path() ? inside.begin()->string() : "");
  }
  const std::set<std::string> distinct(folders.begin(), folders.end());
  if (request.head.head != Head::classifier || distinct.empty() || distinct.contains("")) return dataset;

  dataset.task = Task::classification;
  const std::vector<std::string> names(distinct.begin(), distinct.end());
  const std::vector<int64_t> classes = folder_classes(request, names);
  for (size_t index = 0; index < folders.size(); ++index)
    dataset.examples[index].class_index =
        classes[std::ranges::lower_bound(names, folders[index]) - names.begin()];
  return dataset;
}

}  // namespace headrace
