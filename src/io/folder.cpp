#include "io/folder.h"

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <set>

#include "base/error.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

// What operating systems and file servers keep among a user's files: thumbnails, copies and deleted files.
constexpr std::array<std::string_view, 7> kSystemFolders = {
    "__MACOSX", "@eaDir", "#recycle", "@Recycle", "$RECYCLE.BIN", "System Volume Information", "lost+found"};

bool is_hidden_name(const std::string& name) {
  return name.starts_with('.') || std::ranges::count(kSystemFolders, name) > 0;
}

std::vector<fs::directory_entry> visible_entries(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code failure;
  for (fs::directory_iterator at(folder, failure); !failure && at != fs::end(at); at.increment(failure)) {
    if (!is_hidden_name(at->path().filename())) entries.push_back(*at);
  }
  if (failure)
    throw Error("file-read", cat("cannot list ", ticked(folder.string()), ": ", failure.message()));
  // The order decides which of a folder's names is used, so it must not depend on the file system.
  std::sort(entries.begin(), entries.end());
  return entries;
}

}  // namespace

std::vector<std::string> list_files(const std::string& folder) {
  std::vector<std::string> files;
  std::set<fs::path> visited;
  // Links wait at the back, so that a folder is listed under its own name if it can be.
  for (std::deque<fs::path> pending{folder}; !pending.empty();) {
    const fs::path current = pending.front();
    pending.pop_front();
    std::error_code dangling;  // such a link is neither a file nor a folder
    if (!visited.insert(fs::canonical(current, dangling)).second) continue;
    for (const fs::directory_entry& entry : visible_entries(current)) {
      if (entry.is_regular_file(dangling)) {
        files.push_back(entry.path());
      } else if (entry.is_directory(dangling)) {
        pending.insert(entry.is_symlink(dangling) ? pending.end() : pending.begin(), entry.path());
      }
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace headrace
