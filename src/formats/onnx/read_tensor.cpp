#include "formats/onnx/read_tensor.h"

#include <onnx.pb.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

#include "base/file.h"
#include "base/text_file.h"

namespace headrace {
namespace {

constexpr int kOnnxUint4 = 21;
constexpr int kOnnxInt4 = 22;

[[noreturn]] void reject_tensor(const onnx::TensorProto& tensor, const std::string& fault) {
  throw Error("onnx-invalid", cat("the tensor ", ticked(tensor.name()), " ", fault),
              "export the model again");
}

template <class Repeated>
Shape shape_of_dims(const Repeated& dims) {
  return Shape(std::vector<int64_t>(dims.begin(), dims.end()));
}

// Narrow types are stored one to an entry of a wider field, 16-bit floats as their bits.
template <class Repeated>
Tensor from_typed_field(const onnx::TensorProto& tensor, const Repeated& field, DType dtype,
                        const Shape& shape) {
  if (field.size() != shape.elements())
    reject_tensor(tensor, cat("has ", field.size(), " values for the shape ", shape));
  return Tensor::build(dtype, shape, [&](std::byte* data) {
    const bool as_bits = dtype == DType::float16 || dtype == DType::bfloat16;
    convert_elements(kDTypeOf<typename Repeated::value_type>, field.data(), as_bits ? DType::uint16 : dtype,
                     data, field.size());
  });
}

Tensor from_typed_fields(const onnx::TensorProto& tensor, DType dtype, const Shape& shape) {
  switch (dtype) {
    case DType::float32: return from_typed_field(tensor, tensor.float_data(), dtype, shape);
    case DType::float64: return from_typed_field(tensor, tensor.double_data(), dtype, shape);
    case DType::int64: return from_typed_field(tensor, tensor.int64_data(), dtype, shape);
    case DType::uint32:
    case DType::uint64: return from_typed_field(tensor, tensor.uint64_data(), dtype, shape);
    default: return from_typed_field(tensor, tensor.int32_data(), dtype, shape);
  }
}

// Two to a byte, the first in the low half.
Tensor widen_nibbles(const Tensor& packed, bool is_signed, const Shape& shape) {
  return Tensor::build(is_signed ? DType::int8 : DType::uint8, shape, [&](std::byte* data) {
    const std::span<const uint8_t> bytes = packed.values<uint8_t>();
    for (int64_t i = 0, count = shape.elements(); i < count; ++i) {
      const int nibble = bytes[i / 2] >> (i % 2 * 4) & 15;
      data[i] = static_cast<std::byte>(is_signed && nibble > 7 ? nibble - 16 : nibble);
    }
  });
}

uint64_t external_number(const onnx::TensorProto& tensor, std::string_view key, const std::string& text) {
  uint64_t number = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (status != std::errc() || end != text.data() + text.size())
    reject_tensor(tensor, cat("has the ", key, " ", ticked(text), " for its external data"));
  return number;
}

// `file` has no links left. Hugging Face's cache links a model and its data to files that lie side by side.
bool belongs_to_model(const std::filesystem::path& file, const std::filesystem::path& model) {
  std::error_code unknown;
  const std::filesystem::path folder = canonical(absolute(model, unknown).parent_path(), unknown);
  return (!folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end()) ||
         canonical(model, unknown).parent_path() == file.parent_path();
}

}  // namespace

bool holds_nibbles(const onnx::TensorProto& tensor) {
  return tensor.data_type() == kOnnxUint4 || tensor.data_type() == kOnnxInt4;
}

TensorReader::TensorReader(std::shared_ptr<const void> model, std::filesystem::path path, size_t file_size)
    : model_(std::move(model)), path_(std::move(path)), stored_bytes_(file_size) {}

void TensorReader::count_bytes(size_t size) {
  made_bytes_ += size;
  const size_t limit = (size_t{64} << 20U) + 64 * stored_bytes_;
  if (made_bytes_ <= limit) return;
  throw Error("limit", cat("the model's ", stored_bytes_, " bytes expand to more than ", limit),
              "export it with dense tensors, and without functions");
}

Bytes TensorReader::external_bytes(const onnx::TensorProto& tensor, int64_t size) {
  std::map<std::string, std::string> entries = {{"offset", "0"}, {"length", "0"}};
  for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  const std::string& location = entries["location"];
  const auto fail = [&](const std::string& fault, const std::string& help) {
    return Error("external-data",
                 cat("the weights ", ticked(tensor.name()), " are in ", ticked(location), ", which ", fault),
                 help);
  };
  const std::filesystem::path relative = std::filesystem::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") {
    throw fail("is outside the model's folder", "save the model with its data file beside it");
  }
  std::error_code unknown;
  const std::filesystem::path real = canonical(path_.parent_path() / relative, unknown);
  if (!files_.contains(real)) {
    if (!is_regular_file(real, unknown))
      throw fail("is missing", "copy that file too, into the model's folder");
    if (!belongs_to_model(real, path_))
      throw fail("is a link to outside the model's folder", "put the file itself beside the model");
    files_[real] = read_file(real);
    stored_bytes_ += files_[real].size();
    if (const auto placeholder = placeholder_in(files_[real].text()))
      throw fail(cat("is ", placeholder->what), placeholder->help);
  }
  const uint64_t offset = external_number(tensor, "offset", entries["offset"]);
  // A length of 0 is as good as none.
  if (const uint64_t length = external_number(tensor, "length", entries["length"]);
      length != 0 && std::cmp_not_equal(length, size))
    reject_tensor(tensor, cat("has ", length, " bytes of external data, but its type and shape need ", size));
  if (!files_[real].contains(offset, size)) throw fail("is too short", "copy or export it again");
  return files_[real].slice(offset, size);
}

std::variant<Unreadable, Tensor> TensorReader::read(const onnx::TensorProto& tensor) {
  const bool nibbles = holds_nibbles(tensor);
  const std::optional<DType> dtype = nibbles ? DType::uint8 : dtype_from_onnx(tensor.data_type());
  if (!dtype) return Unreadable{onnx_type_name(tensor.data_type())};
  const Shape shape = shape_of_dims(tensor.dims());
  const Shape stored_shape = nibbles ? Shape{ceil_div(shape.elements(), 2)} : shape;
  const int64_t size = stored_shape.elements() * size_of(*dtype);

  Tensor stored;
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    stored = {*dtype, stored_shape, external_bytes(tensor, size)};
  } else if (tensor.has_raw_data()) {
    const std::string& raw = tensor.raw_data();
    if (std::ssize(raw) != size) reject_tensor(tensor, cat("has ", raw.size(), " bytes for ", *dtype, shape));
    stored = {*dtype, stored_shape, Bytes(model_, raw.data(), raw.size())};
  } else {
    stored = from_typed_fields(tensor, *dtype, stored_shape);
  }
  count_bytes(size);
  if (nibbles) return widen_nibbles(stored, tensor.data_type() == kOnnxInt4, shape);
  // Any byte but zero is true in a file, and only one is in memory.
  return *dtype == DType::bool_ ? Tensor(DType::uint8, shape, stored.bytes()).cast(DType::bool_) : stored;
}

std::variant<Unreadable, Tensor> TensorReader::read(const onnx::SparseTensorProto& tensor) {
  const auto stored_values = read(tensor.values());
  const auto stored_indices = read(tensor.indices());
  const Tensor* values = std::get_if<Tensor>(&stored_values);
  const Tensor* indices = std::get_if<Tensor>(&stored_indices);
  if (values == nullptr || indices == nullptr) return Unreadable{"sparse"};

  // An index is a flat position, or a row of coordinates.
  const Shape shape = shape_of_dims(tensor.dims());
  const Shape axes = indices->shape().rank() == 2 ? shape : Shape{shape.elements()};
  const std::vector<int64_t> coordinates = indices->to_vector<int64_t>();
  if (std::ssize(coordinates) != values->size() * axes.rank())
    reject_tensor(tensor.values(), "has the wrong number of indices");
  const int64_t bytes = size_of(values->dtype());
  count_bytes(shape.elements() * bytes);
  return Tensor::build(values->dtype(), shape, [&](std::byte* data) {
    for (int64_t item = 0; item < values->size(); ++item) {
      int64_t position = 0;
      for (int axis = 0; axis < axes.rank(); ++axis) {
        const int64_t coordinate = coordinates[item * axes.rank() + axis];
        if (coordinate < 0 || coordinate >= axes[axis])
          reject_tensor(tensor.values(), "has an index outside its shape");
        position = position * axes[axis] + coordinate;
      }
      std::memcpy(data + position * bytes, values->bytes().data() + item * bytes, bytes);
    }
  });
}

}  // namespace headrace
