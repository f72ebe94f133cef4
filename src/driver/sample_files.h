// Telling images and arrays from the other files that lie among them.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"

namespace headrace {

// In any case of letters. The extensions are in lower case, with their dots.
bool has_extension(const std::string& path, std::initializer_list<std::string_view> extensions);

bool is_array_path(const std::string& path);

// The images in and below a folder, sorted. A file that is named as an image counts even if it is damaged.
// Warns of any in formats that headrace does not read.
std::vector<std::string> list_images(const std::string& folder, Reporter& reporter);

// The same, or its files of arrays if there are more of those. Says so if it has both.
std::vector<std::string> list_samples(const std::string& folder, Reporter& reporter);

// A list names files from its own `folder`, as Ultralytics' do, or from the working one, and perhaps with
// Windows' backslashes.
std::optional<std::string> find_listed_file(const std::string& name, const std::string& folder);

// Warns that one image of several is left out because of `error`. Throws that instead, unless it says that
// an image is damaged.
void skip_damaged_image(const std::string& path, const Error& error, Reporter& reporter);

}  // namespace headrace
