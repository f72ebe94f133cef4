#include "base/held_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace headrace {
namespace {

size_t hash_of(const Bytes& bytes) { return std::hash<std::string_view>()(bytes.text()); }

}  // namespace

std::optional<HeldFile> HeldFile::open(const std::string& path) {
  HeldFile file;
  file.path_ = path;
  file.stream_.reset(std::fopen(path.c_str(), "re"));
  struct stat status{};
  if (!file.stream_ || ::fstat(::fileno(file.stream_.get()), &status) != 0) return std::nullopt;
  std::optional<Bytes> mapped = Bytes::map(::fileno(file.stream_.get()), status.st_size);
  if (!mapped) return std::nullopt;
  file.bytes_ = std::move(*mapped);
  file.hash_ = hash_of(file.bytes_);
  return file;
}

std::optional<Bytes> HeldFile::copy() const {
  const size_t size = bytes_.size();
  const auto buffer = std::make_shared<Buffer>(size);
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        ::pread(::fileno(stream_.get()), buffer->data() + done, size - done, static_cast<off_t>(done));
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    if (count > 0) done += count;
  }
  Bytes content(buffer, buffer->data(), size);
  if (hash_of(content) != hash_) return std::nullopt;
  return content;
}

}  // namespace headrace
