#include "base/held_file.h"

#include <sys/stat.h>

#include <utility>

#include "base/error.h"
#include "base/file.h"

namespace headrace {

HeldFile::HeldFile(std::string path)
    : path_(std::move(path)),
      bytes_(read_file(path_)),
      hash_(std::hash<std::string_view>()(bytes_.text())),
      stream_(std::fopen(path_.c_str(), "re")) {
  if (!stream_) throw Error("file-read", cat("cannot keep ", ticked(path_), " open"));
}

bool HeldFile::is_unchanged() const {
  struct stat status{};
  return ::fstat(::fileno(stream_.get()), &status) == 0 && std::cmp_equal(status.st_size, bytes_.size()) &&
         std::hash<std::string_view>()(bytes_.text()) == hash_;
}

}  // namespace headrace
