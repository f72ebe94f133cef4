#include "driver/sample_files.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/file.h"
#include "base/ledger.h"
#include "io/folder.h"
#include "io/image_file.h"

namespace headrace {
namespace {

bool is_image_path(const std::string& path) {
  if (has_extension(path, {".jpg", ".jpeg", ".png", ".bmp", ".webp"})) return true;
  const FileLedger apart;  // a glance does not make it an input
  return !has_extension(path, {".txt", ".json", ".xml", ".npy", ".npz"}) && is_image(read_file(path));
}

}  // namespace

bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  return std::ranges::count(extensions, extension) > 0;
}

bool is_array_path(const std::string& path) { return has_extension(path, {".npy", ".npz"}); }

std::vector<std::string> list_images(const std::string& folder) {
  std::vector<std::string> paths = list_files(folder);
  std::erase_if(paths, [](const std::string& path) { return !is_image_path(path); });
  return paths;
}

std::vector<std::string> list_samples(const std::string& folder) {
  std::vector<std::string> paths = list_images(folder);
  if (paths.empty()) std::ranges::copy_if(list_files(folder), std::back_inserter(paths), is_array_path);
  return paths;
}

void skip_damaged_image(const std::string& path, const Error& error, Reporter& reporter) {
  if (error.code() != "image-read" || !is_image_path(path)) throw error;
  reporter.warn("image-skipped", cat(error.diagnostic().message, "; it is skipped"), error.diagnostic().help);
}

}  // namespace headrace
