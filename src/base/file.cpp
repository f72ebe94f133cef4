#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/ledger.h"
#include "base/litter.h"

namespace headrace {
namespace {

std::string system_reason() { return std::generic_category().message(errno); }

[[noreturn]] void fail_to_read(const std::string& path) {
  throw Error("file-read", cat("cannot read ", ticked(path), ": ", system_reason()),
              errno == ENOENT ? "check the path; a relative one starts from the current folder" : "");
}

Bytes read_stream(int descriptor, const std::string& path) {
  std::string text;
  std::array<char, 65536> block;
  while (true) {
    const ssize_t count = ::read(descriptor, block.data(), block.size());
    if (count == 0) return Bytes(std::move(text));
    if (count > 0) text.append(block.data(), count);
    if (count < 0 && errno != EINTR) fail_to_read(path);
  }
}

// False for a device or a pipe, and for a path that can name no file, which would fail only at the rename.
bool is_replaceable(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? S_ISREG(status.st_mode) : errno == ENOENT && !path.empty();
}

// The system would take the part before a NUL for the whole. Sets errno if it is false.
bool can_name_a_file(const std::string& path) {
  errno = EINVAL;
  return path.find('\0') == std::string::npos;
}

// The last link may lead to a file that does not exist yet.
std::string followed(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  std::error_code unknown;
  for (int links = 0; links < kMostLinks && is_symlink(path, unknown); ++links)
    path = path.parent_path() / read_symlink(path, unknown);
  return path;
}

// In a folder such as /tmp anyone may add a file, but not replace another user's.
bool is_kept_for_its_owner(const std::string& path, const std::string& folder) {
  struct stat file{};
  struct stat parent{};
  const uid_t user = ::geteuid();
  return user != 0 && ::stat(path.c_str(), &file) == 0 && ::stat((folder + ".").c_str(), &parent) == 0 &&
         (parent.st_mode & S_ISVTX) != 0 && file.st_uid != user && parent.st_uid != user;
}

std::string link_to(int descriptor) { return cat("/proc/self/fd/", descriptor); }

// A file with no name yet, so that not even a kill leaves it behind. -1 where the system has no such thing.
int open_unnamed(const std::string& folder) {
  const int descriptor =
      ::open(folder.empty() ? "." : folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0 || ::access(link_to(descriptor).c_str(), F_OK) == 0) return descriptor;
  ::close(descriptor);
  return -1;
}

}  // namespace

Bytes read_file(const std::string& path) {
  if (!can_name_a_file(path)) fail_to_read(path);
  if (std::optional<Bytes> earlier = FileLedger::piped(path)) return std::move(*earlier);
  FileLedger::add_input(path);
  int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to_read(path);
  const std::unique_ptr<int, void (*)(const int*)> closer(&descriptor,
                                                          [](const int* open) { ::close(*open); });
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) fail_to_read(path);
  const std::optional<Bytes> mapped =
      S_ISREG(status.st_mode) ? Bytes::map(descriptor, status.st_size) : std::nullopt;
  Bytes content = mapped ? *mapped : read_stream(descriptor, path);
  if (S_ISFIFO(status.st_mode)) FileLedger::add_piped(path, content);
  return content;
}

std::optional<Bytes> copy_of_small_file(const std::string& path) {
  constexpr off_t kLargest = off_t{256} << 20U;
  if (struct stat status{};
      ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kLargest)
    return std::nullopt;
  const Bytes file = read_file(path);
  const auto copy = std::make_shared<Buffer>(file.size());
  std::copy_n(file.data(), file.size(), copy->data());
  return Bytes(copy, copy->data(), file.size());
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)), destination_(followed(path_)) {
  if (!can_name_a_file(path_)) fail();
  FileLedger::add_output(path_);
  if (!is_replaceable(path_)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    static std::atomic<int> serial;
    const std::string folder = destination_.substr(0, destination_.rfind('/') + 1);
    if (is_kept_for_its_owner(destination_, folder)) {
      errno = EPERM;
      fail();
    }
    temporary_ = cat(folder, ".headrace-", ::getpid(), "-", serial++, ".tmp");
    descriptor_ = open_unnamed(folder);
    if (descriptor_ < 0)
      descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
  if (descriptor_ < 0) fail();
  if (!temporary_.empty()) remember_litter(temporary_);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (temporary_.empty()) return;
  ::unlink(temporary_.c_str());
  forget_litter(temporary_);
}

void OutputFile::write(std::string_view bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail();
    if (count > 0) bytes.remove_prefix(count);
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) return;
  struct stat earlier{};
  if (::stat(destination_.c_str(), &earlier) == 0) ::fchmod(descriptor_, earlier.st_mode & 0777U);
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail();
  // A link cannot replace a file, so an unnamed one goes by way of the temporary name.
  if (struct stat own{};
      ::fstat(descriptor_, &own) == 0 && own.st_nlink == 0 &&
      ::linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0)
    fail();
  if (::close(std::exchange(descriptor_, -1)) != 0) fail();
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) fail();
  forget_litter(std::exchange(temporary_, {}));
}

void OutputFile::fail() const {
  throw Error("file-write", cat("cannot write ", ticked(path_), ": ", system_reason()),
              errno == ENOENT                                        ? "create its folder first"
              : errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? "make room, or write to another disk"
              : errno == EACCES || errno == EROFS                    ? "write to another folder"
                                                                     : "");
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void check_writable(const std::string& path) {
  struct stat status{};
  // Opening and closing a pipe would end it for its reader.
  if (::stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) return;
  const OutputFile probe(path);
}

}  // namespace headrace
