#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace headrace {

// A protobuf message, read by field number with no schema. It views the bytes that it was made of.
// As in proto3, a field that is absent is zero or empty.
class WireMessage {
 public:
  struct Malformed : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  explicit WireMessage(std::string_view bytes);

  bool has(int field) const { return last(field) != nullptr; }
  uint64_t integer(int field) const;
  float single(int field) const;
  std::string_view bytes(int field) const;
  WireMessage message(int field) const { return WireMessage(bytes(field)); }

  // Repeated fields.
  std::vector<std::string_view> strings(int field) const;
  std::vector<WireMessage> messages(int field) const;
  std::vector<double> doubles(int field) const;

 private:
  struct Field {
    uint64_t number = 0;
    uint64_t integer = 0;
    std::string_view bytes;  // of any field but a varint
  };

  const Field* last(int field) const;

  std::vector<Field> fields_;
};

}  // namespace headrace
