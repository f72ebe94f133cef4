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
  if (has_extension(path, {".txt", ".json", ".xml", ".npy", ".npz"})) return false;
  const FileLedger apart;  // a glance does not make it an input
  try {
    return is_image(read_file(path));
  } catch (const Error&) {
    return false;  // a stray file may be another user's
  }
}

std::vector<std::string> images_among(const std::vector<std::string>& files, Reporter& reporter) {
  std::vector<std::string> images;
  std::vector<std::string> unread;
  for (const std::string& path : files) {
    if (is_image_path(path)) {
      images.push_back(path);
    } else if (has_extension(path, {".avif", ".dng", ".gif", ".heic", ".heif", ".jp2", ".jxl", ".pfm", ".pgm",
                                    ".ppm", ".tif", ".tiff"})) {
      unread.push_back(path);
    }
  }
  if (!unread.empty()) {
    reporter.warn("files-left-out",
                  cat("left out ", count_of(std::ssize(unread), "image"),
                      " of a format that headrace does not read: ", first_names(unread, 2)),
                  "convert them to JPEG, PNG, BMP or WebP");
  }
  return images;
}

}  // namespace

bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions) {
  const std::string extension = lower_case(std::filesystem::path(path).extension().string());
  return std::ranges::count(extensions, extension) > 0;
}

bool is_array_path(const std::string& path) { return has_extension(path, {".npy", ".npz"}); }

std::vector<std::string> list_images(const std::string& folder, Reporter& reporter) {
  return images_among(list_files(folder), reporter);
}

std::vector<std::string> list_samples(const std::string& folder, Reporter& reporter) {
  std::vector<std::string> arrays = list_files(folder);
  std::vector<std::string> images = images_among(arrays, reporter);
  std::erase_if(arrays, [](const std::string& path) { return !is_array_path(path); });
  // Ultralytics' cache puts an array beside each image, so images win a tie.
  const bool takes_arrays = arrays.size() > images.size();
  if (const std::vector<std::string>& others = takes_arrays ? images : arrays; !others.empty()) {
    reporter.note("files-left-out", cat("the ", takes_arrays ? "arrays" : "images", " of ", ticked(folder),
                                        " are taken, and not ", first_names(others, 2)));
  }
  return takes_arrays ? arrays : images;
}

std::optional<std::string> find_listed_file(const std::string& name, const std::string& folder) {
  std::string with_slashes = name;
  std::ranges::replace(with_slashes, '\\', '/');
  const std::filesystem::path own = folder;
  for (const std::filesystem::path& path : {own / name, own / with_slashes, {name}, {with_slashes}}) {
    if (std::error_code unknown; exists(path, unknown)) return path;
  }
  return std::nullopt;
}

void skip_damaged_image(const std::string& path, const Error& error, Reporter& reporter) {
  if (error.code() != "image-read" || !is_image_path(path)) throw error;
  reporter.warn("image-skipped", cat(error.diagnostic().message, "; it is skipped"), error.diagnostic().help);
}

}  // namespace headrace
