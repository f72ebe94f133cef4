#include "program/encoding.h"

#include <algorithm>

namespace headrace {
namespace {

bool fits_nibbles(const Tensor& tensor) {
  return tensor.dtype() == DType::int8 &&
         std::ranges::all_of(tensor.values<int8_t>(), [](int8_t value) { return value >= -8 && value < 8; });
}

// Each value plus 8, and the first of a pair in the low half.
Tensor pack_nibbles(std::span<const int8_t> values) {
  std::vector<uint8_t> pairs(ceil_div(std::ssize(values), 2));
  for (size_t at = 0; at < values.size(); ++at) pairs[at / 2] |= (values[at] + 8) << (at % 2 * 4);
  return Tensor::of(std::move(pairs));
}

Tensor unpack_nibbles(const Bytes& pairs, const Shape& shape) {
  return Tensor::build(DType::int8, shape, [&](std::byte* values) {
    for (int64_t at = 0, count = shape.elements(); at < count; ++at) {
      values[at] =
          static_cast<std::byte>((std::to_integer<int>(pairs.data()[at / 2]) >> (at % 2 * 4) & 15) - 8);
    }
  });
}

}  // namespace

// LEB128, with the sign moved to the lowest bit so that small negative numbers stay short.
void Encoder::put_integer(int64_t value) {
  uint64_t bits = static_cast<uint64_t>(value) << 1U ^ (value < 0 ? ~uint64_t{0} : 0);
  for (; bits >= 0x80; bits >>= 7U) description_ += static_cast<char>(bits | 0x80U);
  description_ += static_cast<char>(bits);
}

void Encoder::put(const Shape& shape) {
  put(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    put(shape.dim(axis).fixed);
    put(shape[axis]);
  }
}

void Encoder::put(const Type& type) {
  put(type.dtype);
  put(type.shape);
  put(type.quantization);
}

void Encoder::put(const Tensor& tensor) {
  put(tensor.dtype());
  put(tensor.shape());
  const bool halved = fits_nibbles(tensor);
  put(halved);
  put(tensor_bytes_);
  tensors_.push_back(halved ? pack_nibbles(tensor.values<int8_t>()) : tensor);
  tensor_bytes_ += round_up(static_cast<int64_t>(tensors_.back().bytes().size()), kTensorAlignment);
}

void Decoder::fail(const std::string& reason) {
  throw Error("program-invalid", cat("the program is not valid: ", reason), "compile it again");
}

void Decoder::finish() const {
  if (!rest_.empty()) fail("its description goes on after its end");
}

std::string_view Decoder::take(size_t size) {
  if (size > rest_.size()) fail("its description ends early");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

int64_t Decoder::get_integer(int64_t lowest, int64_t highest) {
  uint64_t bits = 0;
  for (unsigned shift = 0;; shift += 7) {
    if (shift >= 64) fail("a number is too long");
    const auto byte = static_cast<uint8_t>(take(1)[0]);
    bits |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) break;
  }
  const auto value = static_cast<int64_t>(bits >> 1U ^ (0 - (bits & 1U)));
  if (value < lowest || value > highest) fail(cat("the number ", value, " is out of range"));
  return value;
}

void Decoder::get(Shape& shape) {
  shape = {};
  for (int64_t rank = get_integer(0, kMaxRank); rank > 0; --rank) {
    Dim dim;
    get(dim.fixed);
    dim.size = get_integer(dim.fixed ? 0 : Dim::kNoBound, kMaxElements);
    shape.push_back(dim);
  }
}

void Decoder::get(Type& type) {
  std::optional<Quantization> quantization;
  get(type.dtype);
  get(type.shape);
  get(quantization);
  if (quantization) type.quantization = std::make_shared<const Quantization>(std::move(*quantization));
}

void Decoder::get(Tensor& tensor) {
  Type type;
  get(type.dtype);
  get(type.shape);
  const bool halved = get_integer(0, type.dtype == DType::int8 ? 1 : 0) == 1;
  const int64_t offset = get_integer(0, static_cast<int64_t>(tensors_.size()));
  int64_t size = 0;
  try {
    if (type.shape.is_fixed()) size = ceil_div(type.bytes(), halved ? 2 : 1);
  } catch (const Error& too_large) {
    fail(too_large.diagnostic().message);
  }
  if (!type.shape.is_fixed() || offset % kTensorAlignment != 0 || !tensors_.contains(offset, size)) {
    fail("a constant lies outside the file");
  }
  // Constants that shared their bytes could unpack to any size.
  if (offset < tensors_end_) fail("its constants overlap");
  tensors_end_ = offset + size;
  const Bytes stored = tensors_.slice(offset, size);
  tensor = halved ? unpack_nibbles(stored, type.shape) : Tensor(type.dtype, type.shape, stored);
}

}  // namespace headrace
