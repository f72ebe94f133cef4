#include "dfc/hef/wire.h"

namespace headrace {
namespace {

enum class WireType { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

std::string_view take_wire_bytes(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) throw WireMessage::Malformed("a field runs past the end of its message");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

uint64_t take_wire_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take_wire_bytes(rest, 1)[0]);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  throw WireMessage::Malformed("a number is too long");
}

template <class Number>
Number take_wire_number(std::string_view& rest) {
  Number value = 0;
  take_wire_bytes(rest, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

WireMessage::WireMessage(std::string_view bytes) {
  while (!bytes.empty()) {
    const uint64_t tag = take_wire_varint(bytes);
    Field& field = fields_.emplace_back(Field{tag >> 3U});
    switch (static_cast<WireType>(tag & 7U)) {
      case WireType::varint: field.integer = take_wire_varint(bytes); break;
      case WireType::fixed64: field.bytes = take_wire_bytes(bytes, 8); break;
      case WireType::fixed32: field.bytes = take_wire_bytes(bytes, 4); break;
      case WireType::delimited: field.bytes = take_wire_bytes(bytes, take_wire_varint(bytes)); break;
      default: throw Malformed("a field is of no known kind");
    }
  }
}

const WireMessage::Field* WireMessage::last(int field) const {
  const Field* found = nullptr;
  for (const Field& candidate : fields_) {
    if (candidate.number == static_cast<uint64_t>(field)) found = &candidate;
  }
  return found;
}

uint64_t WireMessage::integer(int field) const { return has(field) ? last(field)->integer : 0; }

std::string_view WireMessage::bytes(int field) const { return has(field) ? last(field)->bytes : ""; }

float WireMessage::single(int field) const {
  std::string_view rest = bytes(field);
  return rest.empty() ? 0 : take_wire_number<float>(rest);
}

std::vector<std::string_view> WireMessage::strings(int field) const {
  std::vector<std::string_view> list;
  for (const Field& candidate : fields_) {
    if (candidate.number == static_cast<uint64_t>(field)) list.push_back(candidate.bytes);
  }
  return list;
}

std::vector<WireMessage> WireMessage::messages(int field) const {
  std::vector<WireMessage> list;
  for (const std::string_view item : strings(field)) list.emplace_back(item);
  return list;
}

std::vector<double> WireMessage::doubles(int field) const {
  std::vector<double> list;
  for (std::string_view packed : strings(field)) {
    while (!packed.empty()) list.push_back(take_wire_number<double>(packed));
  }
  return list;
}

}  // namespace headrace
