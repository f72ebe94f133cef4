#pragma once

#include <filesystem>

#include "formats/onnx/source.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace headrace {

// Whether its type is one of the 4-bit integers.
bool holds_nibbles(const onnx::TensorProto& tensor);

// Turns ONNX's many ways to store a tensor into one.
class TensorReader {
 public:
  // `model` must own every message that is passed in, since tensors are views of them.
  TensorReader(std::shared_ptr<const void> model, std::filesystem::path path, size_t file_size);

  // Counts what is made of the files, which calls and sparse tensors can multiply. Throws Error `limit`.
  void count_bytes(size_t size);

  std::variant<Unreadable, Tensor> read(const onnx::TensorProto& tensor);
  std::variant<Unreadable, Tensor> read(const onnx::SparseTensorProto& tensor);

 private:
  Bytes external_bytes(const onnx::TensorProto& tensor, int64_t size);

  std::shared_ptr<const void> model_;
  std::filesystem::path path_;
  std::map<std::string, Bytes> files_;  // by real path
  size_t stored_bytes_;
  size_t made_bytes_ = 0;
};

}  // namespace headrace
