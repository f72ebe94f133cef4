// The file is the size of its header as 8 bytes, the header in JSON, and the tensors' bytes.
#include "formats/checkpoint/safetensors.h"

#include <nlohmann/json.hpp>

#include <cstring>

#include "base/text_file.h"
#include "formats/checkpoint/json_file.h"

namespace headrace {
namespace {

Error damaged_safetensors(const std::string& path, std::string_view fault) {
  return {"safetensors-read", cat("cannot read ", ticked(path), ": ", fault), "download it again"};
}

std::optional<DType> safetensors_dtype(const std::string& name) {
  static const std::map<std::string_view, DType> kTypes = {
      {"F64", DType::float64}, {"F32", DType::float32}, {"F16", DType::float16}, {"BF16", DType::bfloat16},
      {"I64", DType::int64},   {"I32", DType::int32},   {"I16", DType::int16},   {"I8", DType::int8},
      {"U64", DType::uint64},  {"U32", DType::uint32},  {"U16", DType::uint16},  {"U8", DType::uint8},
      {"BOOL", DType::bool_}};
  const auto found = kTypes.find(name);
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

// Throws Error or an exception of the JSON library, for the caller to word.
Tensor safetensors_entry(const nlohmann::json& entry, const Bytes& data) {
  const auto name = entry.at("dtype").get<std::string>();
  const std::optional<DType> dtype = safetensors_dtype(name);
  if (!dtype) throw Error("safetensors-read", cat("headrace has no type ", ticked(name)));
  for (const char* key : {"shape", "data_offsets"}) {
    for (const nlohmann::json& number : entry.at(key)) {
      if (number.is_number_float()) throw Error("safetensors-read", cat("its ", key, " must be integers"));
    }
  }
  const Shape shape(entry.at("shape").get<std::vector<int64_t>>());
  const auto first = entry.at("data_offsets").at(0).get<uint64_t>();
  const auto size = entry.at("data_offsets").at(1).get<uint64_t>() - first;
  if (!data.contains(first, size)) throw Error("safetensors-read", "it lies beyond the end of the file");
  if (size != shape.elements() * size_of(*dtype))
    throw Error("safetensors-read", cat(size, " bytes are not ", *dtype, shape));
  return {*dtype, shape, data.slice(first, size)};
}

// The bytes of the file that tensors have taken so far.
class TakenBytes {
 public:
  // False if any of them is taken already.
  bool take(uint64_t first, uint64_t size) {
    if (size == 0) return true;
    const auto next = firsts_by_end_.upper_bound(first);
    if (next != firsts_by_end_.end() && next->second < first + size) return false;
    firsts_by_end_[first + size] = first;
    return true;
  }

 private:
  std::map<uint64_t, uint64_t> firsts_by_end_;
};

}  // namespace

TensorsByName parse_safetensors(const Bytes& file, const std::string& path) {
  if (const auto placeholder = placeholder_in(file.text()))
    throw Error("safetensors-read", cat("cannot read ", ticked(path), ": it is ", placeholder->what),
                placeholder->help);
  uint64_t header_size = 0;
  if (file.size() >= sizeof header_size) std::memcpy(&header_size, file.data(), sizeof header_size);
  if (!file.contains(sizeof header_size, header_size))
    throw damaged_safetensors(path, "it is cut short, or is no safetensors file");
  const nlohmann::json header = parse_shallow_json(file.text().substr(sizeof header_size, header_size));
  if (!header.is_object()) throw damaged_safetensors(path, "its header is no JSON object");

  const size_t start = sizeof header_size + header_size;
  const Bytes data = file.slice(start, file.size() - start);
  TensorsByName tensors;
  TakenBytes taken;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    try {
      tensors[name] = safetensors_entry(entry, data);
    } catch (const Error& error) {
      throw damaged_safetensors(path, cat("tensor ", ticked(name), ": ", error.diagnostic().message));
    } catch (const nlohmann::json::exception&) {
      throw damaged_safetensors(path, cat("tensor ", ticked(name), " lacks a type, a shape or offsets"));
    }
    // Each may be copied, so tensors that shared their bytes could take any amount of memory. The quantizer
    // also tells matrices apart by where they start.
    if (!taken.take(entry["data_offsets"][0].get<uint64_t>(), tensors[name].bytes().size()))
      throw damaged_safetensors(path, cat("its tensors overlap, at ", ticked(name)));
  }
  return tensors;
}

}  // namespace headrace
