#pragma once

#include <filesystem>

#include "formats/onnx/source.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace headrace {

// Turns ONNX's many ways to store a tensor into one.
class TensorReader {
 public:
  // `model` must own every message that is passed in, since tensors are views of them.
  TensorReader(std::shared_ptr<const void> model, std::filesystem::path folder)
      : model_(std::move(model)), folder_(std::move(folder)) {}

  std::variant<Unreadable, Tensor> read(const onnx::TensorProto& tensor);
  std::variant<Unreadable, Tensor> read(const onnx::SparseTensorProto& tensor);

 private:
  Bytes external_bytes(const onnx::TensorProto& tensor, int64_t size);

  std::shared_ptr<const void> model_;
  std::filesystem::path folder_;
  std::map<std::string, Bytes> files_;
};

}  // namespace headrace
