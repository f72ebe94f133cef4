// Records as bytes: the description inside a program file. docs/formats.md has the rules.
#pragma once

#include <bit>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/one_of.h"
#include "base/type.h"

namespace headrace {

static_assert(std::endian::native == std::endian::little);

// Tensors start on a cache line, so that a mapped file can be used in place.
inline constexpr int64_t kTensorAlignment = 64;

class Encoder {
 public:
  const std::string& description() const { return description_; }
  // In the order of their offsets, each of which is the next aligned one.
  const std::vector<Tensor>& tensors() const { return tensors_; }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      description_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      put_integer(static_cast<int64_t>(value));
    } else if constexpr (Record<T>) {
      put(field_count(value));
      for_each_field(value, [&](std::string_view, const auto& field) { put(field); });
    } else if constexpr (kIsA<T, OneOf>) {
      value.visit([&](const auto& held) { put(held.kName), put(held); });
    } else if constexpr (kIsA<T, std::optional> || kIsA<T, std::shared_ptr>) {
      put(static_cast<bool>(value));
      if (value) put(*value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      put(value.size());
      description_ += value;
    } else {
      put(value.size());
      for (const auto& item : value) put(item);
    }
  }
  void put(const Shape& shape);
  void put(const Type& type);
  void put(const Tensor& tensor);

 private:
  void put_integer(int64_t value);

  std::string description_;
  std::vector<Tensor> tensors_;
  int64_t tensor_bytes_ = 0;
};

// Throws Error `program-invalid` for anything that an Encoder could not have written.
class Decoder {
 public:
  Decoder(std::string_view description, Bytes tensors) : rest_(description), tensors_(std::move(tensors)) {}

  template <class T>
  void get(T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    } else if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(get_integer(0, enum_count<T>() - 1));
    } else if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(get_integer(std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
    } else if constexpr (Record<T>) {
      // An older file has fewer fields, and the others keep their defaults.
      int64_t stored = get_integer(0, field_count(value));
      for_each_field(value, [&](std::string_view, auto& field) {
        if (stored-- > 0) get(field);
      });
    } else if constexpr (kIsA<T, OneOf>) {
      get_alternative(value);
    } else if constexpr (kIsA<T, std::optional>) {
      if (get_integer(0, 1) == 1) get(value.emplace());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = take(get_count());
    } else if constexpr (kIsA<T, std::vector>) {
      for (int64_t count = get_count(); count > 0; --count) get(value.emplace_back());
    } else {
      get_integer(std::ssize(value), std::ssize(value));
      for (auto& item : value) get(item);
    }
  }
  void get(Shape& shape);
  void get(Type& type);
  void get(Tensor& tensor);

  // Checks that the whole description has been read.
  void finish() const;

 private:
  template <class... Alternatives>
  void get_alternative(OneOf<Alternatives...>& value) {
    const std::string_view name = take(get_count());
    const auto read = [&](auto alternative) {
      get(alternative);
      value = std::move(alternative);
      return true;
    };
    if (!((name == Alternatives::kName && read(Alternatives{})) || ...)) {
      fail(cat("it has the unknown op ", ticked(name)));
    }
  }

  [[noreturn]] static void fail(const std::string& reason);
  std::string_view take(size_t size);
  int64_t get_integer(int64_t lowest, int64_t highest);
  // Every item takes at least a byte.
  int64_t get_count() { return get_integer(0, std::ssize(rest_)); }

  std::string_view rest_;
  Bytes tensors_;
  int64_t tensors_end_ = 0;  // of those read so far
};

}  // namespace headrace
