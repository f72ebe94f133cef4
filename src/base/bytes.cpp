#include "base/bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/error.h"

namespace headrace {

Bytes::Bytes(std::string text) {
  auto owner = std::make_shared<const std::string>(std::move(text));
  *this = Bytes(owner, owner->data(), owner->size());
}

std::optional<Bytes> Bytes::map(int descriptor, size_t size) {
  void* data = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return std::nullopt;
  Bytes bytes(std::shared_ptr<void>(data, [size](void* mapped) { ::munmap(mapped, size); }), data, size);
  bytes.mapped_ = true;
  return bytes;
}

Bytes Bytes::slice(size_t offset, size_t size) const {
  ensure(contains(offset, size), "slice of ", size, " bytes at ", offset, " in ", size_);
  Bytes part = *this;
  part.data_ += offset;
  part.size_ = size;
  return part;
}

void Bytes::evict() const {
  if (!mapped_) return;
  // Whole pages, which is harmless to their other contents, and a mapping starts on one.
  const size_t before = reinterpret_cast<uintptr_t>(data_) % sysconf(_SC_PAGESIZE);
  ::madvise(const_cast<std::byte*>(data_) - before, before + size_, MADV_DONTNEED);
}

void Buffer::Free::operator()(void* block) const { std::free(block); }

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  block_ = std::move(other.block_);
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  return *this;
}

void Buffer::reserve(size_t size) {
  if (data_ != nullptr && size <= size_) return;
  // Overcommit would grant more than exists, and the kernel would kill us on first use.
  static const size_t machine_bytes = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  size_t space = size + kSlack + kAlignment;
  // calloc leaves large blocks untouched, so unused parts cost no memory.
  void* block = size <= machine_bytes ? std::calloc(space, 1) : nullptr;
  if (block == nullptr)
    throw Error("out-of-memory", cat("this machine cannot provide ", size >> 20U, " MiB"));
  block_.reset(block);
  data_ = static_cast<std::byte*>(std::align(kAlignment, size + kSlack, block, space));
  size_ = size;
}

}  // namespace headrace
