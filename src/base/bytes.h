#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace headrace {

// Read-only bytes that keep their owner alive: a mapped file, a parsed message or a heap block.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, const void* data, size_t size)
      : owner_(std::move(owner)), data_(static_cast<const std::byte*>(data)), size_(size) {}
  explicit Bytes(std::string text);
  // Nothing if the file cannot be mapped.
  static std::optional<Bytes> map(int descriptor, size_t size);

  const std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_), size_}; }

  bool contains(uint64_t offset, uint64_t size) const { return offset <= size_ && size <= size_ - offset; }
  // A view of the same memory. The caller checks `contains` first where the numbers come from a file.
  Bytes slice(size_t offset, size_t size) const;
  bool is_mapped() const { return mapped_; }
  // If the bytes are in a mapped file, gives up their memory until they are next read.
  void evict() const;

 private:
  std::shared_ptr<const void> owner_;
  const std::byte* data_ = nullptr;
  size_t size_ = 0;
  bool mapped_ = false;
};

// Zeroed, cache-line-aligned memory that grows on request. Kernels may read up to kSlack bytes past its end.
class Buffer {
 public:
  static constexpr size_t kAlignment = 64;
  static constexpr size_t kSlack = 64;

  Buffer() = default;
  explicit Buffer(size_t size) { reserve(size); }
  // Both leave `other` empty, so that it can be reserved again.
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept;

  // Growing discards the contents. Throws Error when the machine cannot give that much.
  void reserve(size_t size);

  size_t size() const { return size_; }
  std::byte* data() const { return data_; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  struct Free {
    void operator()(void* block) const;
  };
  std::unique_ptr<void, Free> block_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace headrace
