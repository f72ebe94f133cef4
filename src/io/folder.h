#pragma once

#include <string>
#include <vector>

namespace headrace {

// The paths of the files in and below `folder`, each beginning with it, sorted bytewise. Hidden files and
// folders, and a system's own such as `__MACOSX`, are passed over. Links are followed, but no folder is
// listed twice. Throws Error `file-read`.
std::vector<std::string> list_files(const std::string& folder);

}  // namespace headrace
