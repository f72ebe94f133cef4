// A reader for each form of labelled data, and what they share.
#pragma once

#include <filesystem>

#include "driver/evaluate/dataset.h"

namespace headrace {

struct DataRequest {
  std::filesystem::path path;
  std::filesystem::path images;
  const Postprocessing& head;
  Reporter& reporter;

  // The file or folder that the data calls `name`: under --images if that is given, and otherwise beside
  // the data or in the working folder.
  std::optional<std::filesystem::path> locate(std::string name) const;
  [[noreturn]] void fail(const std::string& fault, std::string help = {}) const;
};

Dataset read_coco_json(const DataRequest& request, const std::string& text);
Dataset read_data_yaml(const DataRequest& request, const std::string& text);
Dataset read_label_list(const DataRequest& request, const std::vector<std::string>& lines);
Dataset read_class_folders(const DataRequest& request);

// Throws Error `eval-data` unless the model is one.
void expect_detector(const DataRequest& request);

// The model's class with this name, or with this among its comma-separated names, whatever the case.
std::optional<int64_t> class_named(const Postprocessing& head, std::string_view name);

// The model's class for each of the data's: by name if all are the model's, and otherwise by order.
// Throws Error `eval-classes` if neither works.
std::vector<int64_t> match_classes(const DataRequest& request, const std::vector<std::string>& names);

// Nothing unless the whole text is a finite number, or for the second a whole one that is not negative.
std::optional<double> number_in(std::string_view text);
std::optional<int64_t> index_in(std::string_view text);

bool path_exists(const std::filesystem::path& path);

}  // namespace headrace
